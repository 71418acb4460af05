"""The count of rows read, missing and set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamtrack.ordering import Verdict

PLACES = 5  # stretches of lines that are named for each reason
LATE, WILD, UNREADABLE = "time steps back", "time far from its neighbours'", "unreadable"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass
class Tally:
    read: int = 0  # rows passed on, those with a missing reading included
    missing: int = 0
    set_aside: dict[str, int] = field(default_factory=dict)  # by reason
    places: dict[str, list[list[int]]] = field(default_factory=dict)  # the first and last line of some stretches

    def note(self, reason: str, lines: Sequence[int] | NDArray[Any]) -> None:
        """Count lines as set aside."""
        if not len(lines):
            return
        self.set_aside[reason] = self.set_aside.get(reason, 0) + len(lines)
        places = self.places.setdefault(reason, [])
        ordered = np.unique(lines)  # a wide row is set aside once for each of its readings
        breaks = np.flatnonzero(np.diff(ordered) != 1)[: PLACES + 1]
        for first, last in zip([0, *(breaks + 1)], [*breaks, -1], strict=True):
            if places and places[-1][1] + 1 == ordered[first]:
                places[-1][1] = int(ordered[last])
            elif len(places) < PLACES:
                places.append([int(ordered[first]), int(ordered[last])])

    def count(self, verdict: Verdict) -> None:
        """Count what a gate has decided."""
        self.read += len(verdict.kept)
        self.missing += int(np.count_nonzero(np.isnan(verdict.kept.readings)))
        for reason, batch in ((LATE, verdict.late), (WILD, verdict.wild)):
            self.note(reason, [] if batch.rows is None else batch.rows)

    def lines(self, word: str = "line", wide: bool = False) -> list[str]:
        total = sum(self.set_aside.values())
        lines = [
            f"{counted(self.read, 'value' if wide else 'row')} read, {self.missing:,} missing, {total:,} set aside"
        ]
        for reason, count in self.set_aside.items():
            places = sorted(self.places[reason])
            where = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in places)
            named = sum(last - first + 1 for first, last in places)
            more = " and more" if named < count and len(places) == PLACES else ""
            lines.append(f"  {count:,} set aside ({reason}): {word}{'s' * (named != 1)} {where}{more}")
        return lines
