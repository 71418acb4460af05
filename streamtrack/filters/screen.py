"""Which readings to believe: the model of a faulty sensor, in front of any filter.

A reading inside the filter's gate is accepted, and one outside it is rejected but kept in the window. Where the window
as a whole contradicts the filter, the filter restarts from a robust fit of it. That one mechanism serves for

    start-up            the filter knows nothing yet, or a fit of the first readings believes others than it did
    a break             a run of rejected readings is too long to be chance, or they outnumber the accepted ones
    a change of noise   the readings have become much quieter than the filter expects, and it may be far from them
"""

from typing import Any

import cython
from cython.cimports.libc.math import ceil, fabs, isnan, log

from streamtrack.filters import sizes
from streamtrack.filters.base import Filter
from streamtrack.filters.window import Line, Window

if not cython.compiled:  # compiled, it comes in through the .pxd
    from streamtrack.filters.window import gate

NAN = float("nan")
SIZE, RECENT, MEMORY = sizes.WINDOW, sizes.RECENT, sizes.OUTLIER_MEMORY
# A run of outliers is a break once chance would give it less often than exp(-BREAK_EVIDENCE), or once in 9 million
# readings. A run of SHORTEST_BREAK always could be, since a jump is then known within five readings.
BREAK_EVIDENCE, SHORTEST_BREAK = 16.0, 4
# The readings of a break have a variance under this many times the usual one, plus this share of the squared jump.
AS_BEFORE, AGREEMENT = 9.0, 0.005
OUTVOTED = 9  # more rejected readings than accepted. With a quarter wild, that is as rare as RECENT of them in a row
CODE_PATIENCE = 16  # a known dropout code is believed after so many in a row; a third of readings give that once in 4e7
NEAR_DIGITS = 2.5  # steps of the last digit, within which a reading is no dropout code
# The share of outliers is (outliers + PRIOR_OUTLIERS) / (readings + PRIOR_READINGS), over the last MEMORY readings.
PRIOR_OUTLIERS, PRIOR_READINGS = 0.2, 50.0
# Page's test that the variance v of a change d is now v / QUIET: each adds (log QUIET - (QUIET - 1) d^2 / v) / 2.
# It takes 27 readings or more to reach QUIET_EVIDENCE, which is longer than a sensor that sticks and slips stays still.
# From SOME_EVIDENCE on, which takes five, the estimate is compared with the readings.
QUIET, QUIET_EVIDENCE, SOME_EVIDENCE = 6.0, 24.0, 4.0
LOG_QUIET = log(QUIET)
CLEARLY = 4.0  # of their own standard deviations. Eight sound readings are that far from their mean once in 1e5
QUIETER = 0.03  # their variance is under this share of that of a change once in 30,000, also if errors linger
LINGERING = 0.25  # otherwise they count as having this share of the noise's variance, since its errors may linger
COUNT_VARIANCE = 0.2  # of 0 and 1 at middling rates, at which eight alike in a row are no rarity
LEAST_DEVIANCE = 4.0  # a gauge of small whole numbers is far steadier than Poisson counts, so small steps widen little
SURELY_SOUND = sizes.SURELY_SOUND
SOUND_DIGITS = 1.5  # steps of the last digit, within which a reading is never an outlier
SECOND_LOOKS = (5, 6, 8, SIZE - 1)  # readings at which a start is judged again, less often as each adds less
CHANGE_MEMORY = 100  # readings over which the shape of the changes is taken
# `jerkiness` begins at this ratio, which normal noise seldom falls to, and is full so far under it.
JERKY, JERKY_RANGE = 0.55, 0.1
UNDER_EVEN = 0.45  # readings in doubt never make the median forecast jump
MOST_DOUBT = 0.75  # the chance of a break is this times the squared share of the run that it takes: 5%, 19%, 42%


def patience(outliers: float, readings: float, evidence: float) -> int:
    """How many outliers in a row have this much evidence against chance, at the rate that they have come so far."""
    return int(ceil(-evidence / log(min((outliers + PRIOR_OUTLIERS) / (readings + PRIOR_READINGS), 0.5))))


class Screen:
    """With `rejects` false it believes every reading, and only starts the filter."""

    STATE = (
        *("run", "votes", "since", "seen", "total", "outliers", "code", "suspected_code"),
        *("quiet_evidence", "mean_change", "mean_square"),
    )

    def __init__(self, rejects: bool) -> None:
        self.rejects, self.window = rejects, Window()
        self.run = 0  # the latest readings that are rejected, all in a row: those in doubt
        self.votes = 0  # rejected readings less accepted ones, since that was last 0
        self.since = 0  # readings since the oldest that the filter last started afresh from, up to SIZE
        self.seen = 0  # readings in all, up to MEMORY
        self.total = 0.0  # rejected readings
        self.outliers = 0.0  # those of late, other than the code
        self.code = self.suspected_code = NAN  # what the sensor writes when it drops out, and the latest outlier
        self.quiet_evidence = 0.0
        self.mean_change = self.mean_square = 0.0  # of the change from one believed reading to the next

    def parts(self) -> dict[str, Any]:
        return {"screen": self, "window": self.window}

    def check_state(self) -> None:
        self.window.check()
        if not (
            0 <= self.since <= SIZE and 0 <= self.run <= CODE_PATIENCE and min(self.run, SIZE) <= self.window.count
        ):
            raise ValueError("the screen counts readings that its window lacks")

    def step(self, source: Filter, y: float, age: float) -> bool:
        """Let time pass for the filter, and judge a reading unless it is NaN. True if the filter has restarted."""
        window, before = self.window, source.mean
        source.predict(age, not isnan(y))
        if isnan(y):
            source.coast()
            return False
        if window.count and age == window.ages[0] and source.is_exact():  # it replaces the reading of the same time
            window.values[0] = y
        else:
            window.add(y, age)
            self.since, self.seen = min(self.since + 1, SIZE), min(self.seen + 1, MEMORY)
            if self.seen == MEMORY:
                self.outliers = self.outliers * (1 - 1.0 / MEMORY) if self.outliers > 1e-3 else 0.0
        if not source.is_started():
            return self.start_up(source, before, True)
        least_variance = window.rounding_variance()
        if window.is_count(0) and y >= source.expected() - 1 and window.holds_counts(window.count):
            least_variance = self.count_variance(y, source.expected())  # counts are skewed, and have no spikes
        elif self.rejects and not self.is_plausible(source, y):
            return self.reject(source, y, before)
        self.accept(source, y, least_variance)
        restarted = self.audit(source, before)
        if source.change_variance() > 0:  # what it has learned cannot put the estimate far from all the readings
            source.mean -= window.excess(source.expected())
        return restarted

    def count_variance(self, y: float, rate: float) -> float:
        """The variance at which a normal law finds a count as unlikely as it is: (y - rate)^2 / deviance."""
        off, rare = fabs(y - rate), 1.0 / self.seen
        if y <= 1 and rate <= 1 + rare:  # Bernoulli. Both outcomes get that of the rarer, so that they weigh alike
            rare = max(min(rate, 1 - rate), min(rare, 0.5))
            return (1 - rare) * (1 - rare) / (-2 * log(rare)) if self.window.last_step != 0 else 0.0
        rate = max(rate, rare)
        deviance = 2 * (y * log(y / rate) - y + rate) if y > 0 else 2 * rate
        return off * off / max(deviance, LEAST_DEVIANCE + off)

    def is_plausible(self, source: Filter, y: float) -> bool:
        # After a long gap any spike would pass, so the first reading must be confirmed by the next.
        squared = source.normalised_innovation_squared(y, self.run == 0)
        if y == self.code and fabs(y - source.expected()) < NEAR_DIGITS * self.window.resolution:
            self.code = NAN  # rounded readings do come again, and it passed for a code before the rounding showed
        if squared <= SURELY_SOUND:
            return y != self.code
        reach = gate(source.sample_size())
        if squared <= reach * reach and y != self.code:
            return True
        return fabs(y - source.expected()) < SOUND_DIGITS * self.window.resolution

    def accept(self, source: Filter, y: float, least_variance: float) -> None:
        window = self.window
        if self.run < window.count - 1:
            change, pace = fabs(y - window.values[self.run + 1]), 1.0 / min(self.seen, CHANGE_MEMORY)
            self.mean_change += (change + 1e-140 - self.mean_change) * pace  # the speck keeps denormal numbers away
            self.mean_square += (change * change + 1e-280 - self.mean_square) * pace
            ratio = (change * change + least_variance) / (source.change_variance() + 1e-300)
            evidence = self.quiet_evidence + 0.5 * (LOG_QUIET - (QUIET - 1) * min(ratio, 1e9))
            self.quiet_evidence = 0.5 * (evidence + fabs(evidence))  # no less than 0, without a branch to mispredict
        self.votes = max(self.votes - 1, 0)
        if self.run:
            self.note_code(window.values[1])
            self.run = 0
        source.update(y, least_variance, window.resolution == 0 and window.is_regular())

    def note_code(self, outlier: float) -> None:
        """A noisy signal never gives one outlier twice, so a value that does come again is a code."""
        if outlier == self.suspected_code and self.mean_change > 1e-100:
            self.code = outlier
        self.suspected_code = outlier

    def audit(self, source: Filter, before: float) -> bool:
        """After an accepted reading: restart the filter if the window shows that it is mistaken."""
        window = self.window
        if self.is_young() and self.rejects and self.start_up(source, before, False):
            return True
        if self.quiet_evidence > QUIET_EVIDENCE and not window.holds_counts(window.count):
            return self.restart(source, self.fit(source, window.count), before, True)
        if self.quiet_evidence > SOME_EVIDENCE and self.has_strayed(source):
            return self.restart(source, self.fit(source, RECENT), before, True)
        return False

    def reject(self, source: Filter, y: float, before: float) -> bool:
        window = self.window
        window.rejected |= 1
        self.run, self.total, self.outliers = self.run + 1, self.total + 1, self.outliers + (y != self.code)
        self.votes += y != self.code
        if self.run >= CODE_PATIENCE:
            self.code = NAN
        size = min(self.run, SIZE)
        wild, needed = bits_set(self.candidates(size)), self.patience()
        if wild >= needed:
            line = self.fit(source, size)
            if line.runs_away():
                line.choose((1 << size) - 1)
                return self.restart(source, line, before, False)
            if not self.agree(source, line, needed) and wild == size > needed:
                line = self.fit(source, needed)  # the run may have begun with readings on the way
            if self.agree(source, line, needed):
                return self.restart(source, line, before, True)
            if wild >= RECENT:
                return self.restart(source, self.fit(source, size), before, True)
        if self.votes >= OUTVOTED:
            return self.restart(source, self.fit(source, window.count), before, False)
        if self.is_young() and self.start_up(source, before, False):
            return True
        self.hold(source, before)
        return False

    def agree(self, source: Filter, line: Line, needed: int) -> bool:
        """Whether enough readings, the latest among them, tell of one new level or line."""
        jump = line.at(0.0) - source.expected()
        scatter = AS_BEFORE * source.reading_variance() + AGREEMENT * jump * jump
        return line.count >= needed and line.has(0) and line.variance() <= scatter

    def hold(self, source: Filter, before: float) -> None:
        """Without a believed reading the estimate goes on as predicted, but only as far as the reading agrees."""
        source.coast()
        reading = self.window.values[0] - (source.expected() - source.mean)
        if not isnan(before):
            source.mean = max(min(source.mean, max(before, reading)), min(before, reading))

    def start_up(self, source: Filter, before: float, anyway: bool) -> bool:
        """The first readings were judged on little, so judge them again. If none was rejected, now and then will do."""
        rejected = self.window.rejected & ((1 << self.since) - 1)
        if not (anyway or rejected or self.since in SECOND_LOOKS):
            return False
        line = self.fit(source, min(self.since, self.window.count))
        if not anyway and line.chosen == (1 << line.size) - 1 - rejected:
            return False
        return self.restart(source, line, before, False)

    def insist(self, source: Filter) -> None:
        """Believe the recent readings, even if they are a code."""
        self.code = NAN
        self.restart(source, self.fit(source, RECENT), source.mean, True)

    def candidates(self, size: int) -> int:
        """The latest readings that are not the code, as bits."""
        bits = 0
        for i in range(size):
            bits |= (self.window.values[i] != self.code) << i
        return bits

    def fit(self, source: Filter, size: int) -> Line:
        window = self.window
        counts = window.holds_counts(size)
        line = Line(window, size, max(window.rounding_variance(), source.given_variance()))
        for i in range(1, size):
            line.times[i] = line.times[i - 1] - source.time_between(window.ages[i - 1] - window.ages[i])
        if not self.rejects:
            line.choose((1 << size) - 1)
            return line
        line.fit_robustly(self.candidates(size) or 1)
        for i in range(size if counts else 0):
            if not line.has(i) and window.is_count(i) and window.values[i] >= line.at(line.times[i]) - 1:
                line.take_in(i)
        return line

    def restart(self, source: Filter, line: Line, before: float, continues: bool) -> bool:
        """Believe the readings of this line. If the same signal `continues`, the filter may keep what still fits."""
        window, everything = self.window, (1 << line.size) - 1
        change = bits_set(everything - line.chosen) - bits_set(window.rejected & everything)
        self.total, self.outliers = self.total + change, max(self.outliers + change, 0.0)
        window.rejected = (window.rejected & ~everything) | (everything - line.chosen)
        self.run, self.votes, self.quiet_evidence = 0, 0, 0.0
        stays = window.has_last_digit() and fabs(line.mean - source.expected()) < NEAR_DIGITS * window.resolution
        if continues and not (stays or window.is_fine(window.resolution)):  # those coarse steps were of what has ended
            window.resolution = 0.0
        while self.run < line.size and window.is_rejected(self.run):
            self.run += 1
        if not source.restart(line, continues and not self.is_young(), self.seen == line.size):
            self.since = line.size
        if self.run:
            self.hold(source, before if line.size > SHORTEST_BREAK else NAN)
        return True

    def skip_start_up(self, started: bool) -> None:
        """After an anchor, which the readings before it must not undo."""
        self.window.count = self.window.rejected = self.run = 0
        self.since, self.seen = SIZE * started, max(self.seen, SIZE) * started

    def is_young(self) -> bool:
        return self.since < SIZE

    def patience(self) -> int:
        """How many readings in a row make a break."""
        needed = patience(max(self.outliers - self.run, 0.0), self.seen, BREAK_EVIDENCE)
        return min(max(needed, SHORTEST_BREAK), RECENT)

    def is_quieter(self, source: Filter) -> bool:
        """Whether the recent readings are far closer together than the filter expects, even of errors that linger."""
        return self.window.recent_variance() < QUIETER * source.change_variance()

    def has_strayed(self, source: Filter) -> bool:
        """Whether the filter is clearly not where the readings are, and takes that for noise which they do not show."""
        expected = source.expected()
        unseen = self.window.rounding_variance() + 1e-20 * expected * expected
        return self.is_quieter(source) and self.is_clear_of(expected, unseen)

    def is_far_from(self, source: Filter, limit: float) -> bool:
        """Whether the recent readings are too far from a limit for that to be their noise."""
        return self.is_clear_of(limit, 0.0 if self.is_quieter(source) else LINGERING * source.reading_variance())

    def falls_short(self, source: Filter, limit: float, side: int) -> bool:
        """Whether the latest readings deny that the value is past a limit. Just after a break, one can."""
        a, b, c = self.window.values[0], self.window.values[1], self.window.values[2]
        if side * (a - limit) >= 0 or self.window.count < 3:
            return False
        if self.seen > self.since and source.sample_size() <= SIZE:
            return True
        spread = max(max(a, b, c) - min(a, b, c), self.window.resolution, 1.0 * self.window.is_count(0))
        return side * (limit - a) > CLEARLY * spread

    def is_clear_of(self, value: float, least_variance: float) -> bool:
        """Whether the recent readings are far from `value` by their own spread, which is at least as given."""
        window = self.window
        distance, variance = window.recent_mean() - value, max(window.recent_variance(), least_variance)
        if distance * distance < CLEARLY * CLEARLY * variance:
            return False
        return not window.holds_counts(RECENT) or distance * distance >= CLEARLY * CLEARLY * COUNT_VARIANCE

    def support(self) -> int:
        """The believed readings behind a young filter, less one if others among them were not believed."""
        rejected = bits_set(self.window.rejected & ((1 << self.since) - 1))
        return self.since - rejected - (rejected > 0)

    def starts_past(self, limit: float, side: int, fewest: int) -> bool:
        """Whether a young filter's readings have been past a limit all along. After a break, one was on its way."""
        past = not_past = 0
        for i in range(min(self.since, self.window.count)):
            if not self.window.is_rejected(i):
                beyond = side * (self.window.values[i] - limit) >= 0
                past, not_past = past + beyond, not_past + (not beyond)
        return self.is_young() and past >= fewest and not_past <= (self.seen > self.since)

    def doubt(self) -> float:
        """The chance that the readings in doubt are right, and the value is now where the latest is."""
        if self.run == 0:
            return 0.0
        needed = CODE_PATIENCE if self.window.values[0] == self.code else self.patience()
        share = min(self.run, needed - 1.0) / needed
        return min(MOST_DOUBT * share * share, UNDER_EVEN)

    def jerkiness(self) -> float:
        """From 0 to 1, how far the changes are from normal, for which (mean size)^2 / (mean square) is 0.64."""
        if not self.mean_square > 0:
            return 0.0
        return min(max((JERKY - self.mean_change * self.mean_change / self.mean_square) / JERKY_RANGE, 0.0), 1.0)


def bits_set(bits: int) -> int:
    total = 0
    while bits:
        total, bits = total + 1, bits & (bits - 1)
    return total
