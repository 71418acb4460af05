"""Up to four readings that wait to be understood: the first of a stream, or wild ones."""

from cython.cimports.libc.math import fabs

INFINITY = float("inf")
RUN = 4  # the arrays in the .pxd are this long


class Held:
    STATE = ("count", "values", "ages", "waited")

    def __init__(self) -> None:
        self.count, self.values, self.ages = 0, [0.0] * 4, [0.0] * 4
        self.waited = 0  # readings that were pushed out because the four did not agree

    def add(self, y: float, age: float) -> None:
        self.values[self.count], self.ages[self.count] = y, age
        self.count += 1

    def is_full(self) -> bool:
        return self.count == RUN

    def clear(self) -> None:
        self.count = self.waited = 0

    def drop_oldest(self) -> None:
        self.count, self.waited = self.count - 1, self.waited + 1
        for i in range(self.count):
            self.values[i], self.ages[i] = self.values[i + 1], self.ages[i + 1]

    def span(self, but: int) -> float:
        """The range of the values, without the one at `but`."""
        low, high = INFINITY, -INFINITY
        for i in range(self.count):
            if i != but:
                low, high = min(low, self.values[i]), max(high, self.values[i])
        return high - low

    def spike(self) -> int:
        """The reading, if any, that is far outside the range of the others; else -1."""
        for i in range(self.count if self.count > 2 else 0):
            if self.span(-1) > 9 * self.span(i):
                return i
        return -1

    def middle_gap(self) -> float:
        """The median time between the four."""
        a, b, c = self.ages[1] - self.ages[0], self.ages[2] - self.ages[1], self.ages[3] - self.ages[2]
        return max(min(a, b), min(max(a, b), c))

    def denies(self, start: float, age: float) -> bool:
        """Whether the readings plainly do not go on from this start."""
        if self.count < 3 or not self.ages[self.count - 1] > self.ages[0]:
            return False
        reach = 1 + (self.ages[0] - age) / (self.ages[self.count - 1] - self.ages[0])
        return min(fabs(self.values[0] - start), fabs(self.values[1] - start)) > 4 * reach * self.span(self.spike())

    def line(self, value: float, age: float, first: int, but: int) -> tuple[float, float]:
        """Rough sizes of a point and the readings from `first` on: a variance, and a slope if they plainly have one."""
        count, sum_t, sum_y, tt, ty, yy = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(first, self.count):
            if i != but:
                t, y = self.ages[i] - age, self.values[i] - value
                count, sum_t, sum_y, tt, ty, yy = count + 1, sum_t + t, sum_y + y, tt + t * t, ty + t * y, yy + y * y
        tt, ty, yy = tt - sum_t * sum_t / count, ty - sum_t * sum_y / count, yy - sum_y * sum_y / count
        if count > 2 and ty * ty > 0.95 * tt * yy > 0:
            return max((yy - ty * ty / tt) / (count - 2), 1e-8 * yy), ty / tt
        return yy / max(count - 1, 1.0), 0.0
