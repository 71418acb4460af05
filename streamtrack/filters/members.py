"""The candidate models that a learning filter weighs against each other.

Each is a level with a slope. Its sizes are ratios to a scale that it learns itself, and its times count readings, so
none has units. Some scale with the age of the stream, so that they suit a life of 100 readings and one of a million.
The values were searched on simulated walks and wear curves of many lengths, then rounded and checked on recordings.
"""

from typing import NamedTuple

# The chance, at each reading, that another member becomes the right one: a floor, and a part that falls with age.
SWITCHING, YOUNG_SWITCHING = 1.5e-4, 0.05
# A forecast leaves out members lighter than this, to save time.
LEAST_WEIGHT = 0.002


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
    # A steady level.
    Member(2.0, 0.0, slope=0.0),
    # A steady drift, from a straight line under noise to a random walk that is read exactly.
    Member(0.6, 0.0, slope=0.02),
    Member(2.8, 0.0014, slope=0.02),
    Member(1.6, 0.01),
    Member(0.9, 0.05, slope=0.3),
    Member(0.7, 0.22, slope=0.3),
    Member(0.4, 0.72, slope=0.7),
    Member(0.35, 0.97, slope=1.0),
    # A drift that changes.
    Member(0.5, 0.0, bends=7.5),
    Member(0.6, 0.0, wander=1e-5),
    Member(0.05, 0.1, wander=2e-3, slope=1.0),
    Member(0.01, 0.5, wander=3.0, slope=10.0),
    # Wear that feeds on itself.
    Member(0.45, 0.0, bends=3.2, power=1.4, slope=2e-3),
    Member(1.6, 0.0, bends=1.8, power=3.6, slope=1e-4),
    Member(0.3, 0.0, wander=4e-8, growth=0.02, slope=1e-4),
    # A sensor whose errors linger.
    Member(0.2, 0.001, bends=3.0, echo=0.45),
    Member(0.04, 0.003, bends=3.0, echo=0.87),
    Member(0.2, 0.06, bends=5.0, echo=0.62),
)

# With a given drift, only the split between the two kinds of randomness is open.
GIVEN_DRIFT_MEMBERS = (
    Member(1.0, 0.0, slope=0.0),
    *(Member(1.0, 1 / (1 + 3.1 ** (11.5 - step)), slope=0.0) for step in range(len(MEMBERS) - 1)),
)
