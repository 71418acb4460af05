"""The modes of the learning filter: the candidate models that its bank weighs against each other.

Each is a level with a slope. Its sizes are ratios to a scale that it learns itself, and its times count readings, so
none has units. Some scale with the age of the stream, so that they suit a life of 100 readings and one of a million.
`benchmarks/tune_modes.py` searches the values on simulated walks and wear curves of many lengths.
"""

from typing import NamedTuple


class Mode(NamedTuple):
    prior: float
    process_share: float  # the share of the scale that is process noise; the rest is reading noise
    first_slope: float = 0.1  # the variance of its first slope; 0 for a level that has none
    slope_noise: float = 0.0  # the variance that the slope gains at each reading
    bends: float = 0.0  # more of that: enough for the slope to change this many times in the stream's age
    growth: float = 0.0  # the slope's relative growth at each reading
    power: float = 0.0  # more of that: the slope grows as this power of the age
    autocorrelation: float = 0.0  # of one reading's error with the next


# The chance, at each reading, that the mode is drawn anew: a floor, and a part that falls with age.
SWITCHING, YOUNG_SWITCHING = 1.5e-4, 0.05

# A saved bank names its table by a checksum, so a change to these needs a migration.
MODES = (
    # A steady level.
    Mode(2.0, 0.0, first_slope=0.0),
    # A steady drift, from a straight line under noise to a random walk that is read exactly.
    Mode(0.6, 0.0, first_slope=0.02),
    Mode(2.8, 0.0014, first_slope=0.02),
    Mode(1.6, 0.01),
    Mode(1.2, 0.075, first_slope=0.3),
    Mode(0.7, 0.42, first_slope=0.5),
    Mode(0.45, 0.95, first_slope=1.0),
    # A drift that changes. Without the fast ones, a daily cycle of hourly readings would pass for lingering errors.
    Mode(0.5, 0.0, bends=7.5),
    Mode(0.3, 0.0, slope_noise=2e-4),
    Mode(0.05, 0.02, slope_noise=0.2, first_slope=1.0),
    Mode(0.01, 0.5, slope_noise=3.0, first_slope=10.0),
    # Wear that feeds on itself.
    Mode(0.45, 0.0, bends=3.2, power=1.4, first_slope=2e-3),
    Mode(1.6, 0.0, bends=1.8, power=3.6, first_slope=1e-4),
    Mode(0.3, 0.0, slope_noise=4e-8, growth=0.02, first_slope=1e-4),
    # A sensor whose errors linger.
    Mode(0.2, 0.001, bends=3.0, autocorrelation=0.45),
    Mode(0.04, 0.003, bends=3.0, autocorrelation=0.87),
)

# With a given drift, or a belief about it, only the split between the two kinds of randomness is open.
STEADY_DRIFT_MODES = (
    Mode(1.0, 0.0, first_slope=0.0),
    *(Mode(1.0, 1 / (1 + 3.6 ** (10.2 - step)), first_slope=0.0) for step in range(15)),
)
