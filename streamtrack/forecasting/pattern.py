"""What a stream's past is made of:    recent blocks = seasons + trend + residuals.

A pattern depends on the closed blocks alone, so it is the same whenever it is worked out. The search for periods is the
dear part. It reads only the blocks up to the latest of a few fixed counts, and serves until the next is reached.
"""

from cython.cimports.libc.math import ceil, fabs, floor, isnan, log, sqrt

from streamtrack.forecasting.history import History, Recent
from streamtrack.forecasting.long_season import LongSeason
from streamtrack.forecasting.seasons import Season, Series, find_periods, last_search, season_of, with_given
from streamtrack.forecasting.trend import Trend

NAN, INFINITY = float("nan"), float("inf")
# A day, a week and the mean year of the calendar are likely wherever times are dates.
CALENDAR = (86400.0, 604800.0, 31556952.0)
LONG_SEARCH = 96  # the blocks of `Life` that a search needs
# The groups of blocks that a trend is fitted to, and the odds beforehand that it slopes: for a forecast, where a slope
# that is chance costs more than one that is missed, and for a user who has said that there is a trend.
FORECAST_GROUPS, FORECAST_SLOPE_ODDS, TREND_GROUPS, TREND_SLOPE_ODDS = 40, 0.1, 64, 1.0
TREND_BATCHES = 24  # at least, so the trend is at most 4% of the history behind
SLOW_MEMORY, PERSISTENCE = 0.025, 0.8  # of the history, for the residuals' slow average; and the share of it that stays
LONG_ERROR = 3.0  # of its standard deviations a cycle, which is a third of its steepest slope
ACTIVITY_MEMORY = 0.04  # of the history
# A stream is seasons, trend and noise alone if its seasons have from the first to the second of these shares of the
# variance, and the noise makes from the first to the second of those shares of what is left.
CLEAN_SEASONS, CLEANEST_SEASONS, CLEAN_NOISE, CLEANEST_NOISE = 0.7, 0.9, 0.2, 0.4
EXACT_SEASONS = 0.03  # the share of the variance that seasons leave. Those of people and weather leave more
EDGE, SLIP = 6.0, 2  # a step of a season over so many mean residuals is an edge, which may be off by so many blocks
LATELY = 8  # the latest eighth of the history


class Pattern:
    """The seasons and the trend of the mean readings. Unless it is `for_trend`, it is made ready to be replayed.

    Places count in blocks: block i has its middle at place i, and the open block is at `size`. Values count from
    `origin`, so that a large offset costs no precision. `middles` ends up as the residuals. So do `lows` and `highs`,
    but that they keep the main season.
    """

    def __init__(self, history: History, for_trend: bool, earlier: "Pattern | None") -> None:
        self.changes = history.changes
        self.per_block = max(history.recent.width / history.interval, 1.0)  # readings
        self.found_long: LongSeason | None = None
        self.found: list[tuple[float, int]] = []
        self.read(history.recent, blocks_to_read(history, for_trend))
        self.remove_long_season(history, earlier)
        self.search(history, earlier)
        self.decompose(for_trend)
        if not for_trend:
            self.prepare_replay()
            self.measure_activity()

    def read(self, recent: Recent, size: int) -> int:
        self.start, self.width, self.size, self.origin = recent.start, recent.width, size, 0.0
        self.middles, self.lows, self.highs, self.unfollowed = Series(), Series(), Series(), Series()
        self.middles.size = self.lows.size = self.highs.size = self.size
        for i in range(self.size):
            if not isnan(recent.cells[3 * i]):
                self.origin = recent.cells[3 * i]
                break
        for i in range(self.size):
            mean = recent.cells[3 * i] - self.origin
            low, high = recent.cells[3 * i + 1] - self.origin, recent.cells[3 * i + 2] - self.origin
            self.lows.values[i], self.middles.values[i], self.highs.values[i] = low, mean, high
            self.unfollowed.values[i] = 0.0 if isnan(mean) else mean - min(max(mean, low), high)
        return 0

    def still_reads(self, history: History, for_trend: bool) -> bool:
        recent = history.recent
        same = self.start == recent.start and self.width == recent.width
        return same and self.size == blocks_to_read(history, for_trend) and self.long_key == long_key(history)

    def remove_long_season(self, history: History, earlier: "Pattern | None") -> int:
        """An earlier pattern that searched the same blocks hands on what it found."""
        self.long_key = long_key(history)
        if earlier is not None and earlier.long_key == self.long_key:
            self.found_long = earlier.found_long
        elif self.long_key:
            self.found_long = LongSeason(history.life, history.seasons, CALENDAR if history.dated else (), self.width)
        self.long: Season | None = None
        if self.found_long is not None:
            variance = self.middles.copy(last_search(self.size)).remove_line()
            self.long = self.found_long.season if self.found_long.stands_out(variance) else None
        for i in range(0 if self.long is None else self.size):
            self.subtract(i, self.long_seasonal(i))
        return 0

    def search(self, history: History, earlier: "Pattern | None") -> int:
        size = last_search(self.size)
        self.key = (self.start, self.width, size, None if self.long is None else self.long_key)
        if earlier is not None and earlier.key == self.key:
            self.found = earlier.found
        else:
            given, likely = [p / self.width for p in history.seasons], [p / self.width for p in CALENDAR]
            self.found = find_periods(self.middles.copy(size), given, likely if history.dated else [])
        self.periods = with_given(self.found, [p / self.width for p in history.seasons], self.size)
        return 0

    def subtract(self, i: int, amount: float) -> None:
        self.middles.values[i] -= amount
        self.lows.values[i] -= amount
        self.highs.values[i] -= amount

    def decompose(self, for_trend: bool) -> int:
        """Take out the seasons and then the trend. The main season is the shortest that is not dwarfed by another."""
        self.seasons: list[Season] = []
        self.main: Season | None = None
        self.seasonal_variance = 0.0 if self.long is None else self.long.variance
        rest = self.middles.copy(self.size)
        rest.remove_line()
        self.mean_slope = rest.slope
        for period, bins in self.periods:
            season = season_of(rest, period, bins)
            season.remove(rest)
            season.remove(self.middles)
            self.seasons.append(season)
            self.seasonal_variance += season.variance
            if self.main is None or season.variance > 2 * self.main.variance:
                self.main = season
        if for_trend:
            self.trend = Trend(self.middles, TREND_GROUPS, TREND_SLOPE_ODDS)
        else:
            self.trend = Trend(self.middles, FORECAST_GROUPS, FORECAST_SLOPE_ODDS)
        distances = squares = self.seen = 0.0
        for i in range(self.size):
            self.subtract(i, self.trend_at(i))
            if fabs(self.size - 1 - i - self.trend.lasted) < 1:
                self.straddle_break(i)
            if not isnan(self.middles.values[i]):
                distances, self.seen = distances + fabs(self.middles.values[i]), self.seen + 1
        self.edge = EDGE * distances / max(self.seen, 1.0)
        for i in range(self.size):
            if fabs(self.middles.values[i]) > self.edge:
                self.middles.values[i] = self.beyond_slip(i, self.middles.values[i])
            squares += 0.0 if isnan(self.middles.values[i]) else self.middles.values[i] * self.middles.values[i]
        self.spread = sqrt(squares / max(self.seen, 1.0))
        self.seasonal_share = self.seasonal_variance / (self.seasonal_variance + self.spread * self.spread + 1e-300)
        return 0

    def straddle_break(self, i: int) -> None:
        """Leave out a block at the break that has an extreme on the other line. That jump is no burst to replay."""
        other, season = self.trend.other_at(i + 1.0 - self.size) - self.trend_at(i), self.main_seasonal(i)
        low, high = self.lows.values[i] - season, self.highs.values[i] - season
        if fabs(low - other) < fabs(low) or fabs(high - other) < fabs(high):
            self.lows.values[i] = self.highs.values[i] = self.middles.values[i] = NAN

    def slip_at(self, place: float) -> int:
        """The blocks by which the main season may come early or late here: none, unless it has an edge nearby."""
        for k in range(-SLIP, SLIP):
            if fabs(self.main_seasonal(place + k + 1) - self.main_seasonal(place + k)) > self.edge:
                return SLIP
        return 0

    def beyond_slip(self, place: float, residual: float) -> float:
        """What is left of a residual, if an edge of the season may have come early or late."""
        value, low, high, slip = residual + self.main_seasonal(place), INFINITY, -INFINITY, self.slip_at(place)
        for k in range(-slip, slip + 1):
            low, high = min(low, self.main_seasonal(place + k)), max(high, self.main_seasonal(place + k))
        return value - min(max(value, low), high)

    def prepare_replay(self) -> int:
        """Fill the gaps from a cycle earlier, and part the residuals into a slow average and a rest that decays."""
        longest = 1.0
        for season in self.seasons:
            longest = season.period
            if season is not self.main:
                season.remove(self.lows)
                season.remove(self.highs)
        self.wrap = int(min(floor(floor(self.size / longest) * longest + 0.5), self.size))  # whole cycles
        back = self.size // 7 + 1 if self.main is None else int(self.main.period + 0.5)
        self.slow, self.persistence, pace = Series(), PERSISTENCE, 1 / max(SLOW_MEMORY * self.size, 1.0)
        slow = before = products = squares = 0.0
        for i in range(self.size):
            residual = self.middles.values[i]
            if isnan(residual):
                self.lows.values[i] = self.lows.values[i - back] if i >= back else 0.0
                self.highs.values[i] = self.highs.values[i - back] if i >= back else 0.0
            else:
                products, squares = products + before * (residual - PERSISTENCE * slow), squares + before * before
                slow += pace * (residual - slow)
                before = residual - PERSISTENCE * slow
            self.slow.values[i] = slow
        self.decay = -log(min(max(products / (squares + 1e-300), 0.01), 0.995))  # per block
        return 0

    def measure_activity(self) -> int:
        """A slow average of how far the value moves in a block, against the usual: from -2 when still, to 2."""
        self.activity, total, before = Series(), 0.0, 0.0
        self.lowest = self.highest = 0.0  # of the residuals, before the latest ones
        for i in range(self.size):
            season = self.main_seasonal(i)
            low, high = self.lows.values[i] - season, self.highs.values[i] - season
            self.activity.values[i] = high - low + fabs(0.5 * (low + high) - before)
            total, before = total + self.activity.values[i], 0.5 * (low + high)
            if i < self.size - self.size // LATELY:
                self.lowest, self.highest = min(self.lowest, low), max(self.highest, high)
        usual = slow = total / max(self.size, 1) + 1e-300
        pace = 1 / max(ACTIVITY_MEMORY * self.size, 1.0)
        for i in range(self.size):
            slow += pace * (self.activity.values[i] - slow)
            self.activity.values[i] = 2 * (slow - usual) / (slow + usual)
        return 0

    # Its parts at a place.

    def place_at(self, age: float) -> float:
        return (age - self.start) / self.width - 0.5

    def trend_at(self, place: float) -> float:
        return self.trend.at(place + 1 - self.size)

    def main_seasonal(self, place: float) -> float:
        return 0.0 if self.main is None else self.main.at(place)

    def minor_seasonal(self, place: float) -> float:
        total = 0.0
        for season in self.seasons:
            total += 0.0 if season is self.main else season.at(place)
        return total

    def long_seasonal(self, place: float) -> float:
        if self.long is None or self.found_long is None:
            return 0.0
        return self.long.at((self.start + (place + 0.5) * self.width - self.found_long.start) / self.found_long.width)

    def seasonal(self, place: float) -> float:
        return self.main_seasonal(place) + self.minor_seasonal(place) + self.long_seasonal(place)

    # What it says of the stream.

    def durations(self) -> list[float]:
        """The periods, in the stream's own time."""
        periods = [period * self.width for period, _ in self.periods]
        if self.long is not None and self.found_long is not None:
            periods.append(self.long.period * self.found_long.width)
        return periods

    def cleanness(self, noise: float) -> float:
        """From 0 to 1, how plainly the residuals are only the readings' noise, with no bursts of the value's own."""
        noise_share = noise * noise / (self.per_block * self.spread * self.spread + 1e-300)
        by_noise = (noise_share - CLEAN_NOISE) / (CLEANEST_NOISE - CLEAN_NOISE)
        by_seasons = (self.seasonal_share - CLEAN_SEASONS) / (CLEANEST_SEASONS - CLEAN_SEASONS)
        return min(max(by_noise, 0.0), 1.0) * min(max(by_seasons, 0.0), 1.0)

    def unprecedented(self, residual: float) -> float:
        """The part of a residual that is far beyond all earlier ones. Nothing has shown that it will fade."""
        reach = self.highest - self.lowest
        return residual - min(max(residual, self.lowest - reach), self.highest + reach)

    def exactness(self) -> float:
        """From 0 to 1, how plainly each cycle is a copy of the last, as those of a scheduled job are."""
        return max(1 - (1 - self.seasonal_share) / EXACT_SEASONS, 0.0)

    def travel(self) -> float:
        """How far the mean line goes over the whole history, in standard deviations of all else."""
        return fabs(self.mean_slope) * self.size / (sqrt(self.seasonal_variance + self.spread * self.spread) + 1e-300)

    def believed(self, slope: float) -> float:
        """A slope, less what could be an error in the shape of the long season."""
        if self.long is None or self.found_long is None or slope == 0:
            return slope
        error: float = (
            LONG_ERROR * sqrt(self.long.variance) * self.width / (self.long.period * self.found_long.width) / slope
        )
        return slope / (1 + error * error * error * error)

    def slow_variance(self, ahead: float) -> float:
        """What the level's slow moves add. Well within the span of the recent blocks, those have them already."""
        if self.found_long is None:
            return 0.0
        unseen = ahead * ahead / (ahead * ahead + self.size * self.size)
        forgotten = self.start / (self.start + self.size * self.width)
        return unseen * forgotten * self.found_long.slow_variance_after(ahead * self.width)

    def is_on_new_line(self) -> bool:
        return self.trend.lasted < 0.5 * self.size

    def reversals(self, least: float) -> float:
        """How often the value has turned about its trend, by more than `least` and by more than it usually strays."""
        least, heading, extreme, turns = max(least, 2 * self.spread), 1.0, -1e300, 0.0
        for i in range(self.size):
            ahead, behind = self.highs.values[i], -self.lows.values[i]
            if heading < 0:
                ahead, behind = behind, ahead
            if ahead > extreme:
                extreme = ahead
            elif extreme + behind > least:
                heading, extreme, turns = -heading, behind, turns + 1
        return turns

    def departure(self) -> float:
        """How many blocks it has lately gone further from its long line than ever, less those since it last did."""
        lowest = highest = records = 0.0
        slope = self.trend_at(0.5 * self.size + 1) - self.trend_at(0.5 * self.size)  # as most of the history had it
        for i in range(self.size):
            off = self.trend_at(i) - slope * i
            low, high = self.lows.values[i] + off, self.highs.values[i] + off
            if i >= self.size - self.size // LATELY:
                records = records + 1 if high > highest or low < lowest else max(records - 0.5, 0.0)
            lowest, highest = (min(lowest, low), max(highest, high)) if i > 0 else (low, high)
        return records


def blocks_to_read(history: History, for_trend: bool) -> int:
    """A trend is asked for at every reading and moves slowly, so it takes the blocks in batches."""
    recent, batch = history.recent, 1
    while for_trend and TREND_BATCHES * 2 * batch <= recent.size:
        batch *= 2
    size = recent.size - recent.size % batch
    for period in history.seasons:  # a given season counts as soon as it has been seen once
        size = max(size, int(ceil(period / recent.width))) if period <= recent.size * recent.width else size
    return min(size, recent.size)


def long_key(history: History) -> tuple[float, ...]:
    """What a search for a long season rests on. There is none while the recent blocks begin at the age of 0."""
    life, recent = history.life, history.recent
    if recent.start > 0 and life.size >= LONG_SEARCH:
        return life.per_block, last_search(life.size), recent.width
    return ()


def pattern_of(history: History, for_trend: bool) -> Pattern:
    """It is worked out again only once the blocks that it reads have changed."""
    if history.patterns is None:
        history.patterns = [None, None]
    pattern: Pattern = history.patterns[for_trend]
    if pattern is None or (pattern.changes != history.changes and not pattern.still_reads(history, for_trend)):
        pattern = history.patterns[for_trend] = Pattern(history, for_trend, pattern)
    pattern.changes = history.changes
    return pattern
