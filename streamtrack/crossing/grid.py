"""The chance of no crossing so far, as a function of where the hidden value is now.

h(z) = P(no crossing yet | X = mean + z * std, readings) lives on a fixed grid of z. Given the present, the previous
value is normal and owes nothing to the new reading, so a step is a blur of h, a change of coordinates and a cut at the
level. The grid moves and stretches with the belief, so the cost does not grow with time. Once a step is much smaller
than a cell, the cut acts as an absorbing wall inside its cell.

With both noises, h also depends on the part xi of the sensor's error that X does not explain. That is kept to first
order, h(z, xi) = alive(z) + tilt(z) * xi, and the second order is inferred from those two.
"""

from array import array
from typing import Any

from cython.cimports.libc.math import exp, fabs, sqrt

from streamtrack.filters.base import Belief

INFINITY = float("inf")
SPAN = 5.0  # standard deviations on each side
MOST_CELLS = 256  # the arrays in the .pxd are this long
# A blur is measured in cells. Under NARROW, three weights stand for it; under STILL, a cut is a wall within its cell.
NARROW, STILL = 0.7, 0.4
TAIL = 4.2  # deviations of a blur, beyond which its weight is under 1 in 5,000 of that at its centre
BLUR_A_NODE = 1.8  # a blur of so many nodes leaves a function that a cubic through those nodes follows
MOST_STRIDE, MOST_REACH = 16, 112  # cells between nodes, and on each side of a blur: what `padded` has room for
MOST_LEAN = 2.5  # a chance cannot lean further on a normal variable than this times its distance from 0 or 1
LEAST_VARIANCE = 1e-3  # added to that of a chance, so that its curvature stays finite at 0 and 1
# The bridge is skipped where its exponent says that it is negligible, or that the shift has left the blur's range.
LEAST_EXPONENT, MOST_EXPONENT, MOST_SHIFT = -9.0, 6.0, 3.5
FLAT = 1e-9  # the most probability that a cell may gain or lose when one number replaces the grid
OVERSHOOT = 0.5826  # a walk seen only at steps behaves as if the level were this many steps' deviations further


def whole(value: float, least: int, most: int) -> int:
    """Round down to a safe index, whatever a damaged state has made of the value."""
    if not value > least:
        return least
    index = int(min(value, 1.0 * most))  # through a typed name, this is a C cast
    return index  # noqa: RET504


def cubic(a: float, b: float, c: float, d: float, f: float) -> float:
    """The Catmull-Rom curve through four even points, a share `f` of the way from b to c."""
    g = 1 - f
    return b + (c - b) * (f * f * (3 - 2 * f)) + (c - a) * (0.5 * f * g * g) - (d - b) * (0.5 * f * f * g)


class Grid:
    def __init__(self, size: int, value: float) -> None:
        if not 16 <= size <= MOST_CELLS:
            raise ValueError("no such grid size")
        self.size = size
        self.width = 2 * SPAN / size
        self.alive, self.tilt, self.normal = [0.0] * 256, [0.0] * 256, [0.0] * 256
        self.padded = [0.0] * 576
        self.smooth, self.smooth_tilt = [0.0] * 264, [0.0] * 264
        self.smooth_curve, self.mixed, self.mixed_tilt = [0.0] * 264, [0.0] * 264, [0.0] * 264
        self.next_alive, self.next_tilt = [0.0] * 264, [0.0] * 264
        total = 0.0
        for i in range(self.size):
            self.normal[i] = exp(-0.5 * self.centre(i) * self.centre(i))
            total += self.normal[i]
        for i in range(self.size):
            self.normal[i] /= total
        self.fill(value)

    def fill(self, value: float) -> None:
        self.tilted = False
        for i in range(self.size):
            self.alive[i] = value
            self.tilt[i] = 0.0

    def dump(self) -> Any:
        numbers = array("d", [self.alive[i] for i in range(self.size)])
        if self.tilted:
            numbers.extend([self.tilt[i] for i in range(self.size)])
        return numbers

    def load(self, numbers: Any) -> None:
        if len(numbers) not in (self.size, 2 * self.size):
            raise ValueError("the grid has the wrong size")
        self.tilted = len(numbers) > self.size
        for i in range(self.size):
            self.alive[i] = numbers[i]
            self.tilt[i] = numbers[self.size + i] if self.tilted else 0.0

    def centre(self, i: int) -> float:
        return (i + 0.5) * self.width - SPAN

    def carry(self, old: Belief, new: Belief, moved: float, hidden_gain: float, error_gain: float) -> None:
        """Move h from the old belief to the new. X drifted by `moved`, and X and E gained these variances."""
        old_std, new_std = sqrt(old.variance), sqrt(new.variance)
        predicted = sqrt(old.variance + hidden_gain)
        scale = 1 / predicted if predicted > 0 else 0.0
        kept, fresh = old_std * scale, hidden_gain * scale * scale
        # The standardised prediction of X, at new z, is first + second * z.
        first, second = (new.mean - old.mean - moved) * scale, new_std * scale
        self.offset, self.pull, blur = kept * first, kept * second, fresh

        # E = mean + load * z + residual * xi, before and after. Its unexplained part informs the old z too.
        old_load = old.error_covariance / old_std if old_std > 0 else 0.0
        new_load = new.error_covariance / new_std if new_std > 0 else 0.0
        unexplained = sqrt(old_load * old_load * fresh + old.error_residual + error_gain)
        error_first = error_second = error_third = to_z = to_xi = 0.0
        if unexplained > 0:
            error_first = (new.error - old.error - old_load * kept * first) / unexplained
            error_second = (new_load - old_load * kept * second) / unexplained
            error_third = sqrt(new.error_residual) / unexplained
            to_z, to_xi = old_load * fresh / unexplained, sqrt(old.error_residual) / unexplained
            self.offset += to_z * error_first
            self.pull += to_z * error_second
            blur -= to_z * to_z * (1 - error_third * error_third)
        self.blur = sqrt(blur) if 0 < blur <= 1 else 1.0 if blur > 1 else 0.0

        # A wide blur leaves a smooth function, which is worked out at fewer nodes and spread over the cells.
        self.stride = whole(self.blur / (BLUR_A_NODE * self.width * max(fabs(self.pull), 1.0)), 1, MOST_STRIDE)
        self.nodes = (self.size - 1) // self.stride + 2
        self.per_node = 1 / (self.stride * self.width)
        self.last_position = self.nodes - 1.0
        self.convolve(self.alive, self.smooth)
        if self.tilted or error_third > 0:
            self.carry_tilt(to_xi * error_first, to_xi * error_second, to_z, to_xi, error_third)
            self.spread(self.next_tilt, self.tilt, -1.0)
            self.tilted = error_third > 0
        else:
            for i in range(self.nodes):
                self.next_alive[i + 2] = self.at(self.smooth, self.offset + self.pull * self.centre(i * self.stride))
        self.spread(self.next_alive, self.alive, 0.0)

    def carry_tilt(self, mean: float, slope: float, to_z: float, to_xi: float, shared: float) -> None:
        """Given the new z, the old xi has mean `mean + slope * z`. The old z and the old xi load by `to_z` and `to_xi`
        on one error, whose correlation with the new xi is `shared`. Stein's lemma turns the covariances into slopes.
        """
        both_old, z_new, xi_new = -to_z * to_xi * (1 - shared * shared), to_z * shared, to_xi * shared
        variance_lost = to_xi * to_xi * (1 - shared * shared)
        for i in range(self.size):
            # The curvature in xi that a logistic curve with this height and slope has.
            alive = self.alive[i]
            self.mixed[i] = self.tilt[i] * self.tilt[i] * (1 - 2 * alive) / (alive * (1 - alive) + LEAST_VARIANCE)
        self.convolve(self.mixed, self.smooth_curve)
        self.convolve(self.tilt, self.smooth_tilt)
        half = 0.5 * self.per_node
        for i in range(1, self.nodes + 3):
            rise = (self.smooth_tilt[i + 1] - self.smooth_tilt[i - 1]) * half
            bend = (self.smooth_tilt[i + 1] + self.smooth_tilt[i - 1] - 2 * self.smooth_tilt[i]) * 4 * half * half
            self.mixed[i] = self.smooth[i] + both_old * rise - 0.5 * variance_lost * self.smooth_curve[i]
            self.mixed_tilt[i] = (
                z_new * ((self.smooth[i + 1] - self.smooth[i - 1]) * half + both_old * bend)
                + xi_new * self.smooth_tilt[i]
            )
            self.padded[i] = z_new * rise + xi_new * self.smooth_curve[i]
        for i in range(self.nodes):
            z = self.centre(i * self.stride)
            old_z, xi = self.offset + self.pull * z, mean + slope * z
            lean = self.at(self.smooth_tilt, old_z) + 0.5 * xi * self.at(self.smooth_curve, old_z)
            alive = min(max(self.at(self.mixed, old_z) + xi * lean, 0.0), 1.0)
            tilt = self.at(self.mixed_tilt, old_z) + xi * self.at(self.padded, old_z)
            most = MOST_LEAN * min(alive, 1 - alive)
            self.next_alive[i + 2] = alive
            self.next_tilt[i + 2] = min(max(tilt, -most), most)

    def spread(self, source: Any, target: Any, least: float) -> None:
        """Interpolate from the nodes to every cell."""
        stride = self.stride
        source[1], source[self.nodes + 2] = source[2], source[self.nodes + 1]
        for phase in range(stride):
            part = phase / (1.0 * stride)
            for i in range((self.size - phase + stride - 1) // stride):
                value = cubic(source[i + 1], source[i + 2], source[i + 3], source[i + 4], part)
                target[i * stride + phase] = min(max(value, least), 1.0)

    def convolve(self, source: Any, target: Any) -> None:
        """Blur `source`. Node i, at cell i * stride, goes to `target[i + 2]`; two more at each end repeat the last."""
        stride, nodes, size = self.stride, self.nodes, self.size
        spread = self.blur / self.width
        reach = 1 if spread < NARROW else whole(TAIL * spread + 1, 1, MOST_REACH)
        for i in range(reach):
            self.padded[i] = source[0]
        for i in range(size):
            self.padded[reach + i] = source[i]
        for i in range(reach + stride + 1):
            self.padded[reach + size + i] = source[size - 1]
        for i in range(nodes):
            target[i + 2] = self.padded[reach + i * stride]
        # Sampled normal weights, by recurrence. Below a cell, three weights with the right variance.
        ratio = spread * spread / (2 - 2 * spread * spread) if reach == 1 else exp(-0.5 / (spread * spread))
        decay, weight, total = ratio * ratio, 1.0, 1.0
        for tap in range(1, reach + 1):
            weight *= ratio
            ratio *= decay
            total += 2 * weight
            first = reach - tap
            for i in range(nodes):
                target[i + 2] += weight * (self.padded[first + i * stride] + self.padded[first + 2 * tap + i * stride])
        weight = 1 / total
        for i in range(nodes):
            target[i + 2] *= weight
        target[0] = target[1] = target[2]
        target[nodes + 2] = target[nodes + 3] = target[nodes + 1]

    def at(self, values: Any, z: float) -> float:
        """Interpolate between the nodes that `convolve` wrote."""
        position = (z + SPAN - 0.5 * self.width) * self.per_node
        position = min(position, self.last_position) if position > 0 else 0.0
        i = int(position)
        return cubic(values[i + 1], values[i + 2], values[i + 3], values[i + 4], position - i)

    def bridge(self, old: Belief, new: Belief, level: float, side: int, gain: float) -> None:
        """Remove paths that crossed between the readings: from a to b that happens with exp(-2 (L - a)(L - b) / gain).

        That factor is exponential in a, so averaging it over the normal old value only shifts where the blur is read.
        """
        old_std, new_std = sqrt(old.variance), sqrt(new.variance)
        for i in range(self.size):
            z = self.centre(i)
            old_z = self.offset + self.pull * z
            rate = 2 * max(side * (level - new.mean - new_std * z), 0.0) / gain
            room = side * (level - old.mean - old_std * old_z)
            shift = rate * old_std * self.blur
            exponent = 0.5 * shift * shift - rate * room
            in_range = LEAST_EXPONENT < exponent < MOST_EXPONENT and (shift - MOST_SHIFT) * old_std * self.blur <= room
            if rate > 0 and self.alive[i] > 0 and in_range:
                crossed = exp(exponent) * self.at(self.smooth, old_z + side * shift * self.blur)
                kept = min(max(1 - crossed / self.alive[i], 0.0), 1.0)
                self.alive[i] *= kept
                self.tilt[i] *= kept

    def cut(self, new: Belief, level: float, side: int, unseen: float) -> None:
        """Remove what lies past the level. `unseen` is the deviation of a move between readings too small to bridge."""
        room, spread = side * (level - new.mean), self.blur / self.width
        if new.variance > 0:
            room = (room - OVERSHOOT * unseen) / sqrt(new.variance) + (OVERSHOOT * self.blur if spread < STILL else 0.0)
        else:
            room = INFINITY if room > 0 else -INFINITY
        if not room < SPAN:
            return
        if room < 2 * self.width - SPAN:
            self.fill(0.0)
            return
        cells = (room + SPAN) / self.width
        inside = whole(cells, 1, self.size - 1)
        part = cells - inside
        edge = 0 if side > 0 else self.size - 1  # cells are counted from the side away from the level
        for i in range(inside + 1, self.size):
            self.alive[edge + side * i] = self.tilt[edge + side * i] = 0.0
        cell, kept = edge + side * inside, part
        if spread < STILL and self.alive[cell] > 0:
            # Extra losses that make h vanish linearly at the wall, not at the next cell's centre.
            flow = 0.5 * spread * spread
            neighbour = 1 - flow * 0.5 * (1 - part) * (1 - part) / (part + 0.5)
            self.alive[cell - side] *= neighbour
            self.tilt[cell - side] *= neighbour
            kept = part * part / (part * part + flow * (2 - part * part) + 1e-300)
            kept = min(kept, part * self.alive[cell - side] / self.alive[cell])
        self.alive[cell] *= kept
        self.tilt[cell] *= kept

    def mass(self) -> float:
        """The chance of no crossing."""
        even = odd = 0.0
        for i in range(0, self.size - 1, 2):
            even += self.alive[i] * self.normal[i]
            odd += self.alive[i + 1] * self.normal[i + 1]
        return min(even + odd, 1.0)

    def is_flat(self) -> bool:
        """Whether the past no longer depends on the present, so that one number can stand for the grid."""
        middle = self.alive[self.size // 2]
        for i in range(self.size):
            if (fabs(self.alive[i] - middle) + fabs(self.tilt[i])) * self.normal[i] > FLAT:
                return False
        return True

    def share_between(self, low: float, high: float) -> float:
        """The chance of no crossing and a present z in this range."""
        total = 0.0
        for i in range(self.size):
            overlap = min(high, self.centre(i) + 0.5 * self.width) - max(low, self.centre(i) - 0.5 * self.width)
            if overlap > 0:
                total += self.alive[i] * self.normal[i] * overlap / self.width
        return total
