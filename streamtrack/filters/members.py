"""The candidate models that a learning filter weighs against each other.

Each is a level with a slope. Its sizes are ratios to a scale that it learns itself, and its times count readings, so
none has units. Some scale with the age of the stream, so that they suit a life of 100 readings and one of a million.
"""

from typing import NamedTuple


class Member(NamedTuple):
    prior: float
    roughness: float  # the share of the scale that is volatility; the rest is reading noise
    slope: float = 0.1  # the variance of its first slope; 0 for a level that has none
    wander: float = 0.0  # the variance that the slope gains at each reading
    bends: float = 0.0  # more of that: enough for the slope to change this many times in the stream's age
    growth: float = 0.0  # the slope's relative growth at each reading
    power: float = 0.0  # more of that: the slope grows as this power of the age
    echo: float = 0.0  # the correlation of one reading's error with the next


MEMBERS = (
    # A steady level, and one that walks.
    Member(3.0, 0.0, slope=0.0),
    Member(1.0, 0.03, slope=0.0),
    # A steady drift, from a straight line under noise to a random walk that is read exactly.
    Member(1.0, 0.0),
    Member(1.0, 0.0003),
    Member(1.0, 0.003),
    Member(1.0, 0.02),
    Member(1.0, 0.1),
    Member(1.0, 0.35),
    Member(1.0, 0.75, slope=1.0),
    Member(1.0, 0.995, slope=1.0),
    # A drift that changes.
    Member(0.3, 0.0, bends=5.0),
    Member(0.3, 0.0, wander=1e-5),
    Member(0.3, 0.1, wander=1e-3),
    Member(0.3, 0.5, wander=0.05, slope=1.0),
    Member(0.3, 0.5, wander=10.0, slope=10.0),
    # Wear that feeds on itself.
    Member(0.3, 0.0, bends=2.0, power=1.0),
    Member(0.3, 0.0, bends=2.0, power=2.5),
    Member(0.3, 0.0, bends=2.0, power=5.0),
    Member(0.3, 0.0, wander=1e-8, growth=0.018, slope=1e-3),
    Member(0.3, 0.0, wander=1e-6, growth=0.05, slope=1e-3),
)

# With a given drift, only the split between the two kinds of randomness is open.
GIVEN_DRIFT_MEMBERS = (
    Member(1.0, 0.0, slope=0.0),
    *(Member(1.0, 1 / (1 + 2.8 ** (13 - step)), slope=0.0) for step in range(len(MEMBERS) - 1)),
)
