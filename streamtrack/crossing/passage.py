"""The probability that the hidden value has crossed by now: its whole path counts, not just where it is."""

from array import array
from typing import Any

from cython.cimports.libc.math import isnan, sqrt

from streamtrack.crossing.grid import Grid
from streamtrack.filters.base import Belief, Filter
from streamtrack.model import Model

# Cells of the grid. A learned model is itself too rough for a fine one to pay, and so in part is that of two noises.
LEARNED_CELLS, TWO_NOISES_CELLS, EXACT_CELLS = 28, 144, 256
FAR = 5.0  # standard deviations from the level: the grid's own span
# A path between two readings crosses with the chance exp(-2 room_before room / gain), under 1e-6 from this ratio on.
SAFE_BRIDGE = 7.0
LEAST_BRIDGED = 0.16  # of a cell's squared width: a move with less variance only shifts the cut
NO_PAST = 1e6  # times the variance: a first step so wide that nothing before it counts

BELIEF_FIELDS = ("mean", "variance", "error", "error_covariance", "error_residual")


class Passage:
    """Follows a filter's beliefs. Far from the level it keeps one number, and near it a `Grid`."""

    STATE = ("alive", "saved_grid", "saved_belief")

    def __init__(self, above: float, below: float, model: Model) -> None:
        self.above, self.below, self.wiener, self.exact = above, below, model.wiener, model.given
        two_noises = model.noise and model.walk_noise
        self.cells = LEARNED_CELLS if not self.exact else TWO_NOISES_CELLS if two_noises else EXACT_CELLS
        self.belief, self.before = Belief(), Belief()
        self.restart()

    def restart(self) -> None:
        self.alive = 1.0  # the chance of no crossing
        self.grid: Grid | None = None

    @property
    def saved_belief(self) -> list[float]:
        """A learning filter says nothing of the sensor's error."""
        return [getattr(self.belief, name) for name in BELIEF_FIELDS[: 5 if self.exact else 2]]

    @saved_belief.setter
    def saved_belief(self, numbers: list[float]) -> None:
        for name, value in zip(BELIEF_FIELDS, numbers, strict=False):
            setattr(self.belief, name, value)

    @property
    def saved_grid(self) -> Any:
        return array("d") if self.grid is None else self.grid.dump()

    @saved_grid.setter
    def saved_grid(self, numbers: Any) -> None:
        self.grid = None
        if numbers:
            self.grid = Grid(self.cells, 0.0)
            self.grid.load(numbers)

    def step(self, source: Filter, dt: float) -> int:
        """Take in the step of `dt` that the filter has just made."""
        self.before, self.belief = self.belief, self.before
        old, new = self.before, self.belief
        source.describe(new)
        if isnan(new.mean) or self.alive == 0:
            return 0
        if not self.exact and (new.mean == self.above or new.mean == self.below):
            self.alive, self.grid = 0.0, None  # the readings sit on the level itself, as those of a full disk do
            return 0
        unseen = source.hidden_rate() * dt if self.wiener and not isnan(old.mean) else 0.0
        far = self.is_far(self.above - old.mean, self.above - new.mean, unseen) and self.is_far(
            old.mean - self.below, new.mean - self.below, unseen
        )
        if far and not self.exact and self.alive > 0.5:
            self.restart()  # that chance of a crossing came from knowing less of the model than we do now
        if self.grid is None:
            if far:
                return 0
            self.grid = Grid(self.cells, self.alive)
        grid = self.grid
        if isnan(old.mean):
            grid.carry(new, new, 0.0, new.variance * NO_PAST, 0.0)
        else:
            grid.carry(old, new, source.drift_now() * dt, source.hidden_rate() * dt, source.error_rate() * dt)
        if unseen > LEAST_BRIDGED * grid.width * grid.width * new.variance:
            grid.bridge(old, new, self.above, 1, unseen)
            grid.bridge(old, new, self.below, -1, unseen)
            unseen = 0.0
        grid.cut(new, self.above, 1, sqrt(unseen))
        grid.cut(new, self.below, -1, sqrt(unseen))
        self.alive = grid.mass()
        if self.alive == 0 or (far and grid.is_flat()):
            self.grid = None
        return 0

    def is_far(self, room_before: float, room: float, gain: float) -> bool:
        """Whether a crossing in this step is out of reach of the grid, and of the path between the readings."""
        if not (room > 0 and room * room > FAR * FAR * self.belief.variance):
            return False
        if gain == 0:
            return True
        room, room_before = room - FAR * sqrt(self.belief.variance), room_before - FAR * sqrt(self.before.variance)
        return room * room_before > SAFE_BRIDGE * gain
