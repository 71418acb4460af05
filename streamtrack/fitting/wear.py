"""Learn what wear looks like from several units, with no level and no shape given.

Units that stopped short of the others have not failed yet, and leaving them out would leave out the long lives. So
each is completed by a draw from its own posterior, a few times over: stochastic EM.
"""

import numpy as np

from streamtrack.clock import Floats
from streamtrack.fitting.blocks import Readings
from streamtrack.fitting.curves import PATHS, Recipe
from streamtrack.fitting.health import as_health
from streamtrack.fitting.population import Lives
from streamtrack.fitting.sensors import Projection
from streamtrack.fitting.smoothing import POINTS, smooth, without_spikes

MOST_UNITS = 400  # more add little, and every forecast would pay for them
FAR_SHARE, FAR_UNITS = 0.1, 3  # the furthest level that is known was reached by this share of the units, and so many
YOUNG = 0.5  # under this share of both the age and the wear of the most worn unit
AGREEMENT = 0.8  # of all movement, that must be one way for it to be wear
CLEAR_WEAR = 3.0  # standard deviations of a reading
ROUNDS = 6
FAILURE_STRIDE = 5  # curves of several directions keep only every so many points
ON_TIME, MOSTLY = 0.02, 0.6  # times are ages if this share of the units starts within that share of a life
NEARLY = 0.9  # of the way to the far level: a unit that got there just goes on along its slope


def with_ages(units: list[Readings], starts: Floats) -> tuple[list[Readings], float | None]:
    """If the times are ages, add to each unit's the age at its first reading. Also the time at which age is 0.

    They are if most units start together, and those that start later are by then as worn as the others.
    """
    origin, life = float(starts.min()), np.median([unit.ages[-1] for unit in units])
    late = starts - origin > ON_TIME * life
    if late.mean() > 1 - MOSTLY or starts.max() - origin > life:
        return units, None
    on_time = [unit for unit, is_late in zip(units, late, strict=True) if not is_late][:MOST_UNITS]
    as_worn = 0.0
    for at in np.flatnonzero(late)[:MOST_UNITS]:
        new, aged = np.median([np.interp([0, starts[at] - origin], u.ages, u.values[:, 0]) for u in on_time], axis=0)
        as_worn += abs(units[at].values[0, 0] - new) - abs(units[at].values[0, 0] - aged)
    if as_worn < 0:
        return units, None
    return [unit._replace(ages=unit.ages + start - origin) for unit, start in zip(units, starts, strict=True)], origin


def usable(units: list[Readings]) -> list[Readings]:
    """Those that can show a bend, and not too many, without their spikes."""
    units = [unit for unit in units if len(np.unique(unit.ages)) >= 3]
    chosen = np.linspace(0, len(units) - 1, min(len(units), MOST_UNITS)).round().astype(int)
    return [units[at]._replace(values=without_spikes(units[at].values)) for at in chosen]


def failures_of(units: list[Readings], projection: Projection) -> tuple[Lives, list[Readings], Projection]:
    """The curves of units that ran until they failed, their readings and the projection, all in terms of health."""
    curves, noise = smooth(units, keep_bend=True)
    projection, factors, offsets = as_health(projection, curves)
    curves, spans = curves[:, ::FAILURE_STRIDE] * factors + offsets, np.array([unit.ages[-1] for unit in units])
    units = [unit._replace(values=unit.values * factors + offsets) for unit in units]
    return Lives(curves, spans, noise * np.abs(factors), -1.0, 1.0, None), units, projection


def lives_of(units: list[Readings]) -> Lives | None:
    """The completed curves of one sensor, or None if the units do not wear one way."""
    if len(units) < 2:
        return None
    curves, noise = smooth(units)
    changes = curves[:, -1, 0] - curves[:, 0, 0]
    side, start = float(np.sign(changes.sum())), float(np.median(curves[:, 0, 0]))
    furthest = (side * curves[..., 0]).max(axis=1)
    enough = min(max(round(FAR_SHARE * len(units)), FAR_UNITS), len(units))
    spans, leaders = np.array([unit.ages[-1] for unit in units]), np.argsort(-furthest)[:enough]
    # Where hardly any unit is old, those few are all that is known of the end.
    gone = furthest[leaders] - side * start
    far = float(furthest[leaders[(spans[leaders] >= YOUNG * spans[leaders[0]]) | (gone >= YOUNG * gone[0])]].min())
    if abs(changes.sum()) <= AGREEMENT * np.abs(changes).sum() or far - side * start < CLEAR_WEAR * noise[0]:
        return None
    lives = Lives(curves, spans, noise, side, start, side * far)
    return completed(lives, units, furthest < side * lives.level_at(NEARLY))


def completed(seen: Lives, units: list[Readings], short: np.ndarray) -> Lives:
    """These lives, with the `short` ones continued to the far level."""
    assert seen.far is not None
    lives, rng = seen.only(~short), np.random.default_rng(0)
    for _ in range(ROUNDS if short.any() else 0):
        distribution = lives.distribution(Recipe(likeness=0.0))
        curves, spans = seen.curves.copy(), seen.spans.copy()
        for unit in np.flatnonzero(short):
            age = seen.spans[unit]
            paths = distribution.posterior(units[unit], age)
            left = paths.times_to(seen.far, seen.side, age)
            likely = np.flatnonzero((left > 0) & (left < 10 * lives.spans.max()))
            if len(likely) > PATHS // 4:
                path = rng.choice(likely)
                spans[unit] = age + left[path]
                ages, past = np.linspace(0, spans[unit], POINTS), seen.curves[unit, :, 0]
                future = paths.at(np.maximum(ages, age))[path]
                curves[unit, :, 0] = np.interp(ages, np.linspace(0, age, POINTS), past) + future - future[0]
        lives = seen._replace(curves=curves, spans=spans)
    return lives
