"""The units that wore out before, as a model keeps them: their smooth curves, and how to forecast from those."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from streamtrack.clock import Floats
from streamtrack.errors import number
from streamtrack.fitting.blocks import Readings
from streamtrack.fitting.curves import BLOCKS, NARROWING, PATHS, TABLE, Curves, Paths, Recipe, fixed_normals
from streamtrack.fitting.saved import Learned, array_from_json, array_to_json

KNOTS = 41  # of a curve up to a level. One up to a failure has a knot at each of its points
LAST_STRETCH = 0.06  # of a curve, whose slope it goes on with
LEAST_SLOPE = 0.3  # of its mean slope, so that a curve which ends in a lull still gets there


class Lives(NamedTuple):
    """Smooth curves, by unit, point and direction. The points of each are even, from age 0 to its span."""

    curves: Floats
    spans: Floats
    noise: Floats  # of one reading, in each direction
    side: float  # 1 if wear raises the first direction, and -1 if it lowers it
    start: float  # of a usual new unit, in the first direction
    far: float | None  # the furthest level that enough units reached; None if each curve ends in a failure

    def only(self, units: np.ndarray) -> Self:
        return self._replace(curves=self.curves[units], spans=self.spans[units])

    def level_at(self, depth: float) -> float:
        assert self.far is not None
        return self.start + depth * (self.far - self.start)

    def continued(self) -> tuple[Floats, Floats]:
        """Shares of the span, and each unit's rising curve at them, with one more point far along its last slope."""
        rising, points = self.side * self.curves[..., 0], self.curves.shape[1]
        back = max(round(LAST_STRETCH * points), 1)
        slopes = (rising[:, -1] - rising[:, -1 - back]) * (points - 1) / back
        slopes = np.maximum(slopes, LEAST_SLOPE * np.ptp(rising, axis=1))
        return np.append(np.linspace(0, 1, points), 100.0), np.column_stack([rising, rising[:, -1] + 99 * slopes])

    def ages_at(self, level: float) -> Floats:
        """When each unit first reached this level, or would have."""
        shares, rising = self.continued()
        reached = [np.interp(self.side * level, curve, shares) for curve in np.maximum.accumulate(rising, axis=1)]
        return np.asarray(np.maximum(reached, shares[1]) * self.spans)

    def registered(self, depth: float) -> tuple[Floats, Floats, float]:
        """The curves at even knots of age over life, those lives, and the last knot."""
        if self.far is None:
            return self.curves, self.spans, 1.0
        lives = self.ages_at(self.level_at(depth))
        reach = max(float(np.quantile(self.ages_at(self.far) / lives, 0.75)), 1.1)
        (shares, rising), knots = self.continued(), np.linspace(0, reach, KNOTS)
        curves = [
            np.interp(knots * life, shares, curve) for life, curve in zip(lives / self.spans, rising, strict=True)
        ]
        return self.side * np.array(curves)[..., None], lives, reach

    def distribution(self, recipe: Recipe) -> Curves:
        return Curves(*self.registered(recipe.depth), self.noise, recipe, self.far is None)


class Straight(NamedTuple):
    """A Wiener process whose drift varies from unit to unit, as `Model` has it, followed for up to `horizon`."""

    drift: float
    drift_std: float
    volatility: float
    noise: float
    horizon: float

    def posterior(self, readings: Readings, age: float) -> Paths:
        """y(t) = x(now) - drift (now - t) + a walk back from now + noise, by generalised least squares."""
        ages, values, counts = readings.in_blocks(BLOCKS, NARROWING)
        ago = (age - ages) / self.horizon
        walk = self.volatility**2 * self.horizon
        drift, spread = self.drift * self.horizon, max(self.drift_std, 1e-6 * abs(self.drift)) * self.horizon
        errors = walk * np.minimum.outer(ago, ago) + np.diag(
            self.noise**2 / counts + (1e-5 * spread) ** 2 + 1e-9 * walk
        )
        design = np.column_stack([np.ones(len(ago)), -ago])
        weighted = np.linalg.solve(errors, design)
        covariance = np.linalg.inv(design.T @ weighted + np.diag([0, spread**-2]))
        mean = covariance @ (weighted.T @ values[:, 0] + [0, drift / spread**2])
        normals = fixed_normals()
        now, slope = (mean + normals[:, :2] @ np.linalg.cholesky(covariance).T).T
        shares = np.linspace(0, 1 + age / self.horizon, TABLE)
        ahead = shares - age / self.horizon
        walked = np.cumsum(normals[:, -TABLE:] * np.sqrt(walk * np.diff(ahead.clip(0), prepend=0)), axis=1)
        return Paths(np.full(PATHS, self.horizon), shares, now[:, None] + slope[:, None] * ahead + walked, 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class Population(Learned):
    """What `fit` learned of wear. The straight drift, if there is one, gives half of the futures."""

    lives: Lives
    recipe: Recipe
    straight: Straight | None
    pace_spread: float  # each future runs faster or slower by a factor whose log is logistic with this scale
    usual_misfit: float  # a unit whose readings fit worse is leaving the population's range
    origin: float | None = None  # the time at which every unit is new, where times are ages

    @property
    def to_failure(self) -> bool:
        """Whether the units ran until they failed, so that the first direction is a health."""
        return self.lives.far is None

    @cached_property
    def members(self) -> list[Curves | Straight]:
        return [self.lives.distribution(self.recipe), *([self.straight] if self.straight else [])]

    def first_age(self, time: float) -> float:
        """The age of a unit that is first read at this time."""
        age = 0.0 if self.origin is None else time - self.origin
        return age if 0 < age < np.median(self.lives.spans) else 0.0

    def rescale_time(self, factor: float) -> Self:
        if factor == 1:
            return self
        straight = self.straight and Straight(*(np.multiply(self.straight, factor ** np.array([-1, -1, -0.5, 0, 1]))))
        lives, origin = self.lives._replace(spans=self.lives.spans * factor), self.origin and self.origin * factor
        return replace(self, lives=lives, straight=straight, origin=origin)

    def describe(self) -> dict[str, Any]:
        lives = {k: array_to_json(v) if isinstance(v, np.ndarray) else v for k, v in self.lives._asdict().items()}
        return {
            "recipe": self.recipe._asdict(),
            "straight": self.straight and self.straight._asdict(),
            **{name: getattr(self, name) for name in ("pace_spread", "usual_misfit", "origin")},
            "lives": lives,
        }

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> Self:
        fields: Any = {k: array_from_json(v) if isinstance(v, dict) else v for k, v in saved["lives"].items()}
        lives = Lives(**fields)
        straight = saved["straight"] and Straight(**saved["straight"])
        sizes = [number(name, saved[name], positive=True) for name in ("pace_spread", "usual_misfit")]
        origin = None if saved["origin"] is None else number("origin", saved["origin"])
        found = cls(lives, Recipe(**saved["recipe"]), straight, sizes[0], sizes[1], origin)
        with np.errstate(invalid="raise", divide="raise"):
            for member in found.members:
                member.posterior(Readings.of(np.zeros(1), lives.curves[0, :1]), 0.0)
        return found

    def __repr__(self) -> str:
        return f"<Population of {len(self.lives.spans)} units>"
