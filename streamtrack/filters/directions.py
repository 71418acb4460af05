"""A bounded past of a unit with many sensors: block means of its few directions of wear."""

from array import array
from collections.abc import Sequence

import numpy as np

from streamtrack.clock import Floats
from streamtrack.filters import sizes

MOST_BLOCKS = 64


class Directions:
    """A row is (weight, weight * age, weight * each direction).

    The latest rows stand beside the screen's window, and go into a block only as they leave it, so that its last word
    on each counts. `rejected` is that word, with a bit for each from the latest back.
    """

    STATE = ("per_block", "filled", "blocks", "latest")

    def __init__(self, directions: int) -> None:
        self.width = 2 + directions
        self.per_block = self.filled = 1  # rows in a block, and in the last
        self.blocks, self.latest = array("d"), array("d")

    def check_state(self) -> None:
        if len(self.blocks) % self.width or len(self.latest) % self.width or (not self.blocks and self.filled != 1):
            raise ValueError("the rows do not fit")

    def add(self, age: float, values: Sequence[float], weight: float, rejected: int) -> None:
        """Call it before the screen's step."""
        if len(self.latest) == sizes.WINDOW * self.width:
            if not rejected >> (sizes.WINDOW - 1) & 1:
                self.keep(self.latest[: self.width])
            del self.latest[: self.width]
        self.latest.extend([weight, weight * age, *(weight * value for value in values)])

    def keep(self, row: Sequence[float]) -> None:
        if self.filled < self.per_block:
            self.filled += 1
            for at, value in enumerate(row, -self.width):
                self.blocks[at] += value
            return
        if len(self.blocks) == MOST_BLOCKS * self.width:
            self.blocks = array("d", np.reshape(self.blocks, (-1, 2, self.width)).sum(axis=1).ravel())
            self.per_block *= 2
        self.blocks.extend(row)
        self.filled = 1

    def means(self, rejected: int) -> tuple[Floats, Floats, Floats]:
        """The mean age, the mean directions and the weight of each block."""
        latest = np.array(self.latest).reshape(-1, self.width)
        believed = (rejected >> np.arange(len(latest))[::-1] & 1) == 0
        rows = np.vstack([np.array(self.blocks).reshape(-1, self.width), latest[believed]])
        return rows[:, 1] / rows[:, 0], rows[:, 2:] / rows[:, :1], rows[:, 0]
