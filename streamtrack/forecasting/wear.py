"""Futures from the units that wore out before: their curves, given this unit's history."""

from collections.abc import Callable
from math import inf

import numpy as np
from cython.cimports.libc.math import exp, log

from streamtrack.clock import Floats
from streamtrack.filters.base import Filter
from streamtrack.filters.screen import Screen
from streamtrack.fitting.blocks import Readings
from streamtrack.fitting.curves import Paths
from streamtrack.fitting.population import Population
from streamtrack.forecasting.futures import Futures
from streamtrack.forecasting.history import History, history_from
from streamtrack.rule import Rule

# Readings in doubt count if they raise the misfit by at most this factor, or leave it under this size.
WORSE_FIT, GOOD_FIT = 1.5, 2.0
FEWEST_ALIVE = 4  # paths. If fewer are short of the level, it is as good as reached:
IMMINENT = 1e-3  # within this share of a life
GOLDEN = (5**0.5 - 1) / 2  # the fractions of its multiples are spread evenly, in no order


class Wear(Futures):
    """Each path reaches the level at its own time, spread by the population's calibrated doubt about the pace.

    A health of 0 stands for the failure, so its time is the path's life, and no level comes later than that.
    """

    def __init__(self, population: Population, members: list[Paths], age: float, rule: Rule) -> None:
        self.members, self.age, self.spread = members, age, population.pace_spread
        self.of_health = is_health(rule)
        levels = [(level, side) for level, side in ((rule.above, 1.0), (rule.below, -1.0)) if abs(level) < inf]
        times = []
        for paths in members:
            ends = [paths.times_to(*each, age) for each in levels if not (population.to_failure and each == (0, -1))]
            times.append(np.min(ends + [paths.lives - age] * population.to_failure, axis=0))
        left = np.concatenate(times)
        left = left[left > 0] if np.sum(left > 0) >= FEWEST_ALIVE else np.full(1, IMMINENT * members[0].lives[0])
        logs = np.log(left[left < inf])
        self.each, self.logs = 1.0 / len(left), logs
        self.pace = float(np.exp(logs.mean())) if len(logs) else float(members[0].lives[0])
        # The weight falls to none as the misfit goes from the usual to twice that.
        self.weight = min(max(2 - members[0].misfit / population.usual_misfit, 0.0), 1.0)

    def outlives_level(self) -> bool:
        """A health under 0 has failed only if the unit no longer reads like those that ran on."""
        return self.of_health

    def is_out_of_range(self) -> bool:
        return self.weight < 1

    def crossed_by(self, duration: float) -> float:
        if duration <= 0:
            return 0.0
        total, place = 0.0, log(duration)
        for i in range(len(self.logs)):
            total += 1 / (1 + exp(min((self.logs[i] - place) / self.spread, 700.0)))
        return self.each * total

    def paths(self, durations: Floats) -> tuple[Floats, Floats]:
        count = len(self.members[0].lives)
        chances = (0.5 + GOLDEN * np.arange(count)) % 1
        paces = (chances / (1 - chances))[:, None] ** self.spread
        values = np.concatenate([paths.at(self.age + paces * durations) for paths in self.members])
        return np.full(len(values), 1 / len(values)), values


def is_health(rule: Rule) -> bool:
    return rule.directions > 0 and rule.below == 0


def wear_of(rule: Rule, source: Filter, screen: Screen | None, history: History | None) -> Wear | None:
    """None without a model of wear, and until a reading is believed."""
    population = rule.wear
    if population is None or screen is None:
        return None
    first = 0.0 if source.timed else 1.0  # a count starts at 1, and a life at 0
    age, past = max(source.age - first, 0.0), _past(source, screen, history)

    def posterior(doubted: int) -> list[Paths]:
        ages, values, counts = past(doubted)
        readings = Readings((ages - first).clip(0), values, counts)
        return [member.posterior(readings, age) for member in population.members] if len(ages) else []

    members = posterior(0)
    if screen.run:  # the screen knows nothing of knees, and the population does
        bolder = posterior(min(screen.run, screen.window.count))
        if not members or bolder[0].misfit <= max(WORSE_FIT * members[0].misfit, GOOD_FIT):
            members = bolder
    return Wear(population, members, age, rule) if members else None


def _past(source: Filter, screen: Screen, history: History | None) -> Callable[[int], tuple[Floats, Floats, Floats]]:
    """The block means, as a function of how many of the readings in doubt are added."""
    window, directions = screen.window, source.wear_directions()
    if directions is not None:
        return lambda doubted: directions.means(window.rejected >> doubted << doubted)
    ages, values, counts = (history or history_from(window, source, False, ())).life.means()

    def with_doubted(doubted: int) -> tuple[Floats, Floats, Floats]:
        more_ages, more_values = (column[:doubted][::-1] for column in (window.ages, window.values))
        return np.append(ages, more_ages), np.append(values, more_values)[:, None], np.append(counts, [1] * doubted)

    return with_doubted
