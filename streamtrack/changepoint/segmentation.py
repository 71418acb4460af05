"""What `segment` returns."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamtrack.changepoint.placement import Placer
from streamtrack.changepoint.position import Position, reading_columns
from streamtrack.changepoint.selection import Partition
from streamtrack.changepoint.spread import SpreadChange
from streamtrack.clock import Floats, Time, Timeline
from streamtrack.errors import chance

TOGETHER = 0.999  # a change of spread belongs to a change of level or slope that lies in this interval of it
NEAR = 3  # or within so many readings of that


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChangePoint(Position):
    """One of the changes in a recording. Its posterior is for the stretch between its neighbours."""

    kind: Literal["level", "slope", "spread"]  # the first of these that changes here
    size: float  # the new level minus the old, the same of the slopes per unit of time, or the ratio of the spreads
    p_value: float  # about the chance of so much evidence anywhere between its neighbours, if nothing changed there
    before: Floats  # the level at the change and, if that side has one, the slope
    after: Floats
    sigmas: tuple[float, float]  # the noise's standard deviation before and after

    def __repr__(self) -> str:
        where = f"position={self.position}, interval={self.interval()}"
        return f"ChangePoint({self.kind}, {where}, size={self.size:.4g}, p_value={self.p_value:.2g})"

    @property
    def position(self) -> int:
        """The whole position nearest to `bayes`."""
        return round(self.bayes)

    def interval(self, level: float = 0.9) -> tuple[int, int]:
        """The first and last position of the central interval, each tail being as near as it can to its share.

        Whole positions are coarse, so an interval that always held at least `level` would mostly hold far more.
        """
        middles = np.cumsum(self.posterior) - self.posterior / 2
        first, stop = self.first + np.searchsorted(middles, 0.5 + np.array([-0.5, 0.5]) * chance("level", level))
        return min(int(first), self.position), max(int(stop) - 1, self.position)

    @property
    def change_time(self) -> Time:
        """The time or date of the last reading before `position`."""
        return self.time_of(self.position)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation:
    """Every change in a recording. A position is the number of readings before a change, missing ones included."""

    readings: Floats
    times: Timeline
    spikes: NDArray[np.intp]  # the indices of the readings that were set aside
    correlation: float  # the noise's lag-one correlation that the posteriors allow for
    seasons: tuple[float, ...]  # the periods of the cycles that were taken out
    seasonal: Floats  # their sum at each time. The levels and slopes of the changes are without it
    _asked: tuple[float, ...] | None
    _signal: Partition
    _placer: Placer
    _spreads: list[SpreadChange]

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self.positions[:10])) + ", ..." * (len(self.positions) > 10)
        return f"Segmentation(positions=[{shown}])"

    def __reduce__(self) -> tuple[Any, ...]:
        from streamtrack.changepoint.multiple import segment

        # Its compiled parts cannot be pickled, and are soon found again.
        return partial(segment, seasons=self._asked), (self.readings, self.times)

    @cached_property
    def positions(self) -> list[int]:
        """The `position` of each change, in order."""
        return sorted([*self._signal_positions, *(change.position for change in self._spread_changes)])

    @cached_property
    def changes(self) -> list[ChangePoint]:
        found = [*map(self._signal_change, range(len(self._signal_positions))), *self._spread_changes]
        return sorted(found, key=lambda change: change.position)

    @property
    def trend(self) -> bool:
        """Whether the recording is one sloping line throughout."""
        return self._signal.shape == (1, 1)

    @cached_property
    def fitted(self) -> Floats:
        """The least-squares level or line of each segment at each time, with the seasons."""
        fitted, seconds = np.empty(len(self.times)), self.times.seconds
        for part in self._signal.segments:
            rows = slice(part.start, part.stop)
            fitted[rows] = part.mean + self._signal.cost.slope(part) * (seconds[rows] - part.time)
        return fitted + self.seasonal

    @cached_property
    def sigma(self) -> Floats:
        """The noise's standard deviation at each time."""
        edges = [0, *sorted(place.mle for place in self._spreads), len(self.times)]
        squares = np.square(self.readings - self.fitted)
        squares[self.spikes] = np.nan
        sigma = np.zeros(len(squares))
        for rows in map(slice, edges, edges[1:]):
            sigma[rows] = math.sqrt(np.nansum(squares[rows]) / max(np.count_nonzero(squares[rows] >= 0) - 1, 1))
        return sigma

    def columns(self) -> dict[str, Any]:
        """A row for each reading, for `pandas.DataFrame` or `polars.DataFrame`."""
        segment = np.searchsorted(self.positions, np.arange(len(self.times)), side="right")
        more = {"fitted": self.fitted, "sigma": self.sigma, "segment": segment}
        return reading_columns(self.times, self.readings, self.spikes, **more)

    @cached_property
    def _signal_positions(self) -> list[int]:
        return list(map(round, self._placer.means(self._signal.segments)))

    def _signal_change(self, i: int) -> ChangePoint:
        placer, (left, right) = self._placer, self._signal.segments[i : i + 2]
        placer.place(left, right)
        weights = np.array(placer.posterior())
        before, after = self._line(i, left.stop), self._line(i + 1, left.stop)
        return ChangePoint(
            mle=placer.best,
            posterior=weights / weights.sum(),
            first=placer.first,
            times=self.times,
            kind="slope" if placer.bend else "level",
            size=float(after[1:].sum() - before[1:].sum() if placer.bend else after[0] - before[0]),
            p_value=placer.p_value(left, right, self._signal.freedom),
            before=before,
            after=after,
            sigmas=(
                float(self.sigma[(left.start + left.stop) // 2]),
                float(self.sigma[(right.start + right.stop) // 2]),
            ),
        )

    @cached_property
    def _spread_changes(self) -> list[ChangePoint]:
        """Those that stand alone."""
        if not self._spreads:
            return []
        changes = []
        others, starts = sorted(self._signal_positions), [part.start for part in self._signal.segments]
        for place in self._spreads:
            first, last = place.interval(TOGETHER)
            if bisect_left(others, first - NEAR) < bisect_right(others, last + NEAR):
                continue
            line = self._line(bisect_right(starts, place.mle) - 1, place.mle)
            before, after = self.sigma[place.mle - 1 : place.mle + 1].tolist()
            change = ChangePoint(
                mle=place.mle,
                posterior=place.posterior,
                first=place.first,
                times=self.times,
                kind="spread",
                size=after / before if after and before else place.ratio,
                p_value=place.p_value,
                before=line,
                after=line,
                sigmas=(before, after),
            )
            changes.append(change)
        return changes

    def _line(self, i: int, position: int) -> Floats:
        """Segment i's level at the last reading before a position, and its slope if it has one."""
        part = self._signal.segments[i]
        slope = self._signal.cost.slope(part)
        return np.array([part.at(self.times.seconds[position - 1], slope), slope][: 1 + (slope != 0)])
