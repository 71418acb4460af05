"""The rule: whether a tracker is armed, warned or alarmed, and the events between those."""

from typing import Any

import cython
from cython.cimports.libc.math import fabs, isnan, sqrt

from streamtrack.crossing.lookout import GivenLookout, Lookout
from streamtrack.crossing.passage import Passage
from streamtrack.filters import sizes
from streamtrack.filters.base import Belief, Filter
from streamtrack.filters.screen import Screen
from streamtrack.forecasting.history import History
from streamtrack.rule import Rule
from streamtrack.state import codec

INFINITY = float("inf")
NAN = float("nan")
RECENT = sizes.RECENT
LEAST_SUPPORT = 3  # believed readings; two may both be bad
LEAST_FOR_SLOPE = 5  # unless they are all past the level: of fewer, two bad ones can line up with the rest
PATIENCE = 7  # readings that a doubtful crossing must last
# A crossing is doubtful within (YOUNG / n)^2 - (YOUNG / GROWN)^2 standard deviations, with n readings behind the noise.
YOUNG, GROWN = 6.0, 24.0
# A level within NEAR deviations of a reading from where the stream began may be reached by a chance slope. There the
# estimate must be past it by UNTRAVELLED standard deviations, falling to none at SETTLED readings.
NEAR, UNTRAVELLED, SETTLED = 4.0, 2.5, 100.0
# So it is, on a sensor that sticks and slips, within this many deviations of a step, less so many steps of the drift.
SLIP, BRISK = 2.0, 3.0
COUNTS_CLUSTER = 1.0  # standard deviations, since a chance cluster of counts passes for a rise in their rate
# An alarm clears once the estimate is back by this many times its jitter, or this many times the readings' own.
CLEAR_JITTERS, CLEAR_CHANGES = 4.0, 3.0
CLEAR_DIGITS = 1.5  # and by this many steps of the last digit, which flickers


# Nothing that it holds leads back to it, and without the collector's header each key is 16 bytes smaller.
@cython.no_gc  # type: ignore[attr-defined]
@cython.cclass  # type: ignore[attr-defined]
class Alarm:
    """A side is 1 for the level above, and -1 for the one below. `screen` is None where all readings are believed."""

    STATE = ("side", "mark", "due_side", "past")

    def __init__(self, rule: Rule, source: Filter) -> None:
        self.rule = rule
        self.side = 0  # of the alarm that stands
        self.mark = 0.0  # what the estimate must come back from
        self.due_side = 0  # a start or an anchor was past the level, so the next reading fires
        self.past = 0  # readings in a row with the estimate past the level, but only just
        self.cleared_side = 0  # of the alarm that has just ended
        self.passage: Passage | None = Passage(rule.above, rule.below, rule.model) if rule.confidence > 0 else None
        self.lookout: Lookout | None = None if rule.lead == 0 else GivenLookout() if rule.model.given else Lookout()
        self.note_known_value(source, 0.0)

    def parts(self) -> dict[str, Any]:
        parts = {"alarm": self, "passage": self.passage, "lookout": self.lookout}
        return {name: part for name, part in parts.items() if part is not None}

    def inherit(self, other: "Alarm", source: Filter) -> None:
        """Go on from the alarm of another rule, as far as the levels are the same."""
        same_above, same_below = self.rule.above == other.rule.above, self.rule.below == other.rule.below
        if (other.side > 0 and same_above) or (other.side < 0 and same_below):
            self.side, self.mark = other.side, other.mark
        warned = other.standing_side()
        if self.lookout is not None and ((warned > 0 and same_above) or (warned < 0 and same_below)):
            self.lookout.note_crossing(self.rule, source, warned)
            if other.lookout is not None and self.rule.settings() == other.rule.settings():
                codec.load(self.parts(), codec.named_fields({"lookout": other.lookout}))
        self.due_side = other.due_side if same_above and same_below else 0
        self.past = other.past if same_above and same_below else 0
        if self.passage is not None and other.passage is not None and same_above and same_below:
            codec.load(self.parts(), codec.named_fields({"passage": other.passage}))
        elif self.passage is not None:
            self.forget_passage()
            self.passage.step(source, 0.0)

    def standing_side(self) -> int:
        """Of the alarm or else the warning that stands."""
        return self.side or (0 if self.lookout is None else self.lookout.side)

    def level(self, side: int) -> float:
        return self.rule.above if side > 0 else self.rule.below

    def is_quiet(self, value: float) -> bool:
        """Whether nothing can happen at this estimate or reading, so that most steps end at a few comparisons."""
        return self.quiet_limit(-1) < value < self.quiet_limit(1)

    def quiet_limit(self, side: int) -> float:
        if self.passage is not None or self.due_side != 0 or self.past != 0:
            return 0.0
        if self.side == 0:
            return self.level(side)
        return self.mark if side != self.side and self.rule.rearm else side * INFINITY

    def judge(self, source: Filter, screen: Screen | None, seen: bool, dt: float) -> bool:
        """Whether the step that the filter has just made gives an event."""
        plain = seen and screen is not None and self.heed_readings(source, screen)
        if not (plain or self.due_side or screen is None or self.is_ready(source, screen, seen)):
            return False
        if self.passage is not None:
            self.passage.step(source, dt)
        cleared = self.side != 0
        if cleared:
            if not (self.rule.rearm and self.is_back(source, screen)):
                return False
            self.cleared_side, self.side = self.side, 0
            if self.passage is not None:
                self.passage.restart()
                self.passage.step(source, 0.0)
        side = self.due_side or self.crossing_side(source, screen)
        if side != 0 and seen and screen is not None and self.is_denied(source, screen, side):
            self.forget_passage()
            side = 0
        if side == 0:
            return cleared and self.rule.clears
        # A low confidence fires short of the level. Coming back is then measured from there.
        self.mark = side * min(side * self.level(side), side * source.mean)
        if screen is not None and self.rule.confidence >= 0.5 and self.rule.model.walk_noise == 0:
            self.mark = self.level(side)  # an estimate that is short of it now is one of bad readings
        self.side, self.due_side, self.past = side, 0, 0
        return True

    def judge_ahead(
        self, source: Filter, screen: Screen | None, history: History | None, seen: bool, dt: float, quiet: bool
    ) -> bool:
        """`judge`, for a rule with a lead. An alarm has cleared only once no warning stands behind it."""
        lookout, rule = self.lookout, self.rule
        assert lookout is not None
        warned, before = lookout.side, self.side
        if warned != 0 and not rule.rearm:  # its one event is given, but it still knows when it has crossed
            if not quiet:
                self.judge(source, screen, seen, dt)
            return False
        if not quiet and self.judge(source, screen, seen, dt) and self.side != 0:
            lookout.note_crossing(rule, source, self.side)
            return True
        if self.side != 0 or not lookout.is_due(source):
            return False
        # Worn units are a guide from the first reading on, and tell a knee from a spike sooner than the screen can.
        guided = rule.wear is not None and not isnan(source.mean)
        if before == 0 and screen is not None and not guided and not self.is_ready(source, screen, seen):
            return False
        lookout.review(rule, source, screen, history, self.passage)
        if lookout.side == 0 and warned != 0:
            self.cleared_side = warned
            return rule.clears
        return lookout.side != warned

    def heed_readings(self, source: Filter, screen: Screen) -> bool:
        """Whether the recent readings and the estimate all call for an alarm.

        Readings that are plainly past the level, or plainly back, are believed whatever the filter makes of them.
        Only the rule knows what is at stake: a known dropout code can raise an alarm this way, but not clear one.
        """
        window, error = screen.window, source.error()
        if self.side == 0:
            side = 1 if window.values[0] - error >= self.rule.above else -1
            limit = self.level(side) + error
        else:
            side, limit = -self.side, self.mark + error
        if side * (window.values[0] - limit) < 0 or window.beyond(limit, side, RECENT) < RECENT:
            return False
        if self.side != 0:
            strayed = window.values[0] != screen.code and (screen.run > 0 or screen.has_strayed(source))
            if strayed and screen.is_far_from(source, limit):
                screen.insist(source)
            return False
        believed, far = side * (source.mean + error - limit) >= 0, screen.is_far_from(source, limit)
        if (far and screen.is_quieter(source)) or (not believed and (far or window.rejected & ((1 << RECENT) - 1))):
            screen.insist(source)
            self.forget_passage()
        self.due_side = side * far
        return side * (source.mean + error - limit) >= 0

    def is_denied(self, source: Filter, screen: Screen, side: int) -> bool:
        """Whether the filter takes the level for crossed, and the latest readings are plainly short of it."""
        crossed = self.rule.confidence >= 0.5
        if self.due_side != 0 or not (crossed or side * (source.mean - self.level(side)) >= 0):
            return False
        return screen.falls_short(source, self.level(side) + source.error(), side)

    def is_ready(self, source: Filter, screen: Screen, seen: bool) -> bool:
        """Readings in doubt may yet prove a jump the other way, and a missing one only carries on a sure drift."""
        if screen.run > 0 or not (seen or source.has_sure_drift()):
            return False
        if not screen.is_young() or screen.since == 0 or source.is_exact():
            return True
        return screen.support() >= LEAST_SUPPORT or (not screen.rejects and source.sample_size() == INFINITY)

    def forget_passage(self) -> None:
        """Count the probability of a crossing from now on."""
        if self.passage is not None:
            self.passage.restart()
            self.passage.belief.mean = NAN

    def note_known_value(self, source: Filter, dt: float) -> None:
        if self.passage is not None:
            self.passage.step(source, dt)
        if self.side == 0 and not isnan(source.mean):
            self.due_side = self.crossing_side(source, None)

    def crossing_side(self, source: Filter, screen: Screen | None) -> int:
        rule, passage = self.rule, self.passage
        if passage is not None and 1 - passage.alive < rule.confidence:
            return 0
        up, down = source.mean - rule.above, rule.below - source.mean
        side, beyond = 1 if up >= down else -1, max(up, down)
        if passage is None:
            self.past = min(self.past + 1, PATIENCE) if beyond >= 0 else 0
            return side if beyond >= 0 and beyond >= self.caution(source, screen, side) else 0
        young = screen is not None and screen.is_young()
        return 0 if young and 0 <= beyond < self.caution(source, screen, side) else side

    def caution(self, source: Filter, screen: Screen | None, side: int) -> float:
        """How far past the level the estimate must be, for what a filter that learns may yet have wrong."""
        if screen is None or source.sample_size() == INFINITY or source.is_exact():
            return 0.0
        limit = self.level(side) + source.error()
        counts, few = (
            screen.window.holds_counts(screen.window.count),
            screen.seen == screen.since and screen.support() < LEAST_FOR_SLOPE,
        )
        plain = source.mean == screen.window.values[0] or screen.starts_past(limit, side, LEAST_SUPPORT)
        if few and (counts or not plain):  # small whole numbers often line up by chance
            return INFINITY
        if plain:
            return 0.0
        belief, young, room = Belief(), YOUNG / source.sample_size(), limit - source.first_reading()
        source.describe(belief)
        deviations = 0.0
        if room * room < NEAR * NEAR * source.reading_variance() and screen.window.beyond(limit, side, RECENT) < RECENT:
            deviations = UNTRAVELLED * max(1 - screen.seen / SETTLED, 0.0)
        if self.past >= PATIENCE:
            return deviations * sqrt(belief.variance)
        deviations += max(young * young - YOUNG * YOUNG / (GROWN * GROWN), 0.0)
        if counts:
            return max(deviations, COUNTS_CLUSTER) * sqrt(belief.variance)
        # A sensor that sticks and slips passes for a volatile value, and its slips would pass for crossings.
        slip = SLIP * sqrt(source.hidden_rate() * source.interval) - BRISK * fabs(source.drift_now()) * source.interval
        return max(deviations * sqrt(belief.variance), screen.jerkiness() * slip)

    def is_back(self, source: Filter, screen: Screen | None) -> bool:
        back = self.side * (self.mark - source.mean)
        return back > 0 and back >= (self.margin(source, screen) if isnan(self.rule.clear) else self.rule.clear)

    def margin(self, source: Filter, screen: Screen | None) -> float:
        """How far the estimate must come back before that is more than its own jitter."""
        margin = CLEAR_JITTERS * source.jitter()
        if screen is None:
            return margin
        window = screen.window
        if window.holds_counts(window.count):  # a count may be far from its rate, and still for long
            return min(margin, CLEAR_CHANGES * max(window.jitter(), 1.0))
        # Jumps and bad readings that the filter has believed make it seem to shake more than the readings now do.
        shown = max(CLEAR_CHANGES * window.jitter(), CLEAR_DIGITS * window.resolution * window.has_last_digit())
        return min(max(margin, source.learned_noise()), shown)

    # What the estimate and the readings in doubt say together.

    def probability(self, source: Filter, screen: Screen | None) -> float:
        alive = 1.0 if self.passage is None else self.passage.alive
        if screen is not None and not self.rule.below < screen.window.values[0] - source.error() < self.rule.above:
            alive *= 1 - screen.doubt()
        return 1 - alive
