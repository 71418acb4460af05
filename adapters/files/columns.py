"""Which columns hold the reading, the time and the key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pyarrow.compute as pc

from streamtrack.adapters.files import arrays, units, vocabulary
from streamtrack.adapters.files.cells import Cells, UndecidedError
from streamtrack.adapters.files.numbers import MISSING, NumberFormat
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.times import MIDNIGHT, is_epoch
from streamtrack.adapters.files.units import Sign
from streamtrack.adapters.files.vocabulary import kind_of, plain, usual_kind
from streamtrack.clock import Floats
from streamtrack.errors import InputError

MOST_QUIET = 3  # each costs a little time in every row, and labels come first
MOSTLY_THERE = 0.1  # a column that is empty in more than this share of the rows holds no keys


@dataclass
class Roles:
    """The columns in use, by index."""

    value: int
    time: list[int] = field(default_factory=list)
    key: list[int] = field(default_factory=list)
    reference: int | None = None
    # Columns that must keep the one text they have had so far: another would mean a second unit in the stream.
    steady: list[tuple[int, str]] = field(default_factory=list)
    # Columns of one whole number so far, which label a second unit if the time turns back where they first change.
    quiet: list[tuple[int, str]] = field(default_factory=list)
    wide: bool = False  # each column of readings is a unit of its own
    more: list[int] = field(default_factory=list)  # those after `value`
    sensors: list[int] = field(default_factory=list)  # of one reading, from `value` on, if it has several or conditions
    conditions: list[int] = field(default_factory=list)
    noise: list[int] = field(default_factory=list)  # none or one, as is `renew`
    renew: list[int] = field(default_factory=list)

    @property
    def extras(self) -> list[int]:
        """The columns of numbers beside the reading."""
        return [*self.noise, *self.sensors, *self.conditions]

    @property
    def values(self) -> list[int]:
        return [self.value, *self.more]

    @property
    def labels(self) -> list[int]:
        return [*self.key, *(at for at, _ in (*self.steady, *self.quiet))]

    @property
    def used(self) -> list[int]:
        reference = [] if self.reference is None else [self.reference]
        return sorted({*self.values, *self.time, *self.labels, *reference, *self.extras, *self.renew})


def label(names: Sequence[str], at: int) -> str:
    """What to call a column: its name, or its position if that is all it has to itself."""
    return names[at] if names[at] and names.count(names[at]) == 1 else str(at + 1)


def _short_names(name: str) -> set[str]:
    """A name without its unit, as `temp` for `Temp, °C (S/N 1)`, and a nested field's without its path."""
    return {re.split(r"[,(\[]", name)[0].strip().casefold(), name.rpartition(".")[2].casefold()} - {""}


class Chooser:
    """Chooses from a sample: by option, else by a usual name, else because nothing else would do."""

    def __init__(self, names: Sequence[str], sample: Cells, options: ReadOptions, series: Sequence[int] = ()) -> None:
        self.names, self.cells, self.options, self.series = names, sample.columns, options, series
        self.plain = [plain(name) for name in names]
        step = max(1, len(sample.rows) // max(5, min(200, 20_000 // len(names))))
        rows = slice(0, self._last_row(sample) + 1, step)
        self.kinds = [
            usual_kind(kind_of(cell) for cell in self.cells[at][rows].to_pylist() if cell not in options.missing)
            for at in range(len(names))
        ]
        self.taken: set[int] = set()
        self.kinds = ["clock" if self._is_dotted_clock(at, rows) else kind for at, kind in enumerate(self.kinds)]

    def _is_dotted_clock(self, at: int, rows: slice) -> bool:
        """18.00.00 looks like a date and 18.00 like a number, but not beside a date and under a name such as `Time`."""
        if self.kinds[at] not in ("date", "number") or not arrays.matches(self.cells[at][:1], r"^\s*\d\d?\.\d\d").any():
            return False
        cells, after_date = self.cells[at][rows], at > 0 and self.kinds[at - 1] == "date"
        if not arrays.matches(cells, r"^\s*([01]?\d|2[0-4])(\.[0-5]\d){1,2}\s*$").mean() > 0.7:
            return False
        if self.kinds[at] == "number":
            return after_date and self.plain[at] in vocabulary.CLOCK_NAMES
        return after_date or bool(arrays.matches(cells, r"^\s*(0?0\.|\d+\.(00|1[3-9]|[2-5]\d)\.)").mean() > 0.3)

    @staticmethod
    def _last_row(sample: Cells) -> int:
        """The last row with a number in it: a footer's words say nothing about the columns."""
        cells = list(sample.columns.values())[:50]
        numeric = np.logical_or.reduce([arrays.matches(column[-200:], r"^\W*[0-9]") for column in cells])
        return len(sample.rows) - 1 - int(numeric[::-1].argmax())

    def choose(self, reference: str | None, reference_optional: bool) -> Roles:
        """All roles but a key that only the times reveal: see `choose_key`."""
        options = self.options
        every = options.value is not None and options.value.lower() == "all" and not self._matching("all")
        values = None if options.value is None or every else self._take("--value", options.value, several=True)
        time = None if options.time is None else self._take("--time", options.time, several=True)
        key = None if options.key is None else self._take("--key", options.key, several=True)
        noise = self._take("--noise-column", options.noise_column) if options.noise_column else []
        renew = self._take("--renew", options.renew) if options.renew else []
        conditions = [at for name in options.conditions for at in self._take("the conditions", name)]
        all_sensors = options.sensors == ("all",) and not self._matching("all")
        if options.sensors and options.value is not None:
            raise InputError("--value names one sensor, and the readings here are of several: leave it out")
        sensors = [] if all_sensors else [at for name in options.sensors for at in self._take("the sensors", name)]
        values, truth = values or sensors[:1] or None, None
        if reference is not None and (not reference_optional or self._matching(reference)):
            truth = self._matching(reference)[0] if reference_optional else self._find("the reference", reference)
            self.taken.add(truth)
        if time is None:
            time = self._guess_time(values is not None)
        if time and self.kinds[time[-1]] == "clock" and self._holds_halves(time[-1] + 1):
            time.append(time[-1] + 1)
        self.taken.update(time)
        if key is None:
            key = self._named_keys(values is not None)
            key += [at for at in self.series if at not in {*key, *self.taken} and self._labels_series(at, time)]
            self.taken.update(key)
        sensors = self._all_values() if all_sensors else sensors
        values = values or sensors[:1] or (every and self._all_values()) or [self._guess_value()]
        self.taken.update(values + sensors)
        roles = Roles(values[0], time, key, truth, wide=every or len(values) > 1, more=values[1:])
        roles.sensors, roles.conditions = sensors or values[: bool(conditions)], conditions
        roles.noise, roles.renew = noise, renew
        if roles.wide and (roles.extras or renew):
            raise InputError("where each column is a unit, there can be no column of noise, renewals or conditions")
        return roles

    def _labels_series(self, at: int, time: list[int]) -> bool:
        """A field beside a document's list is a label if it is text, or if the times are within the list."""
        return self.kinds[at] == "text" or (self.kinds[at] == "number" and not set(time) & set(self.series))

    def choose_key(self, roles: Roles, times: Floats | None, readings: Sequence[Floats]) -> None:
        """Make sure that several units are not taken for one stream."""
        if self.options.key is not None:
            self._watch_unit(roles)
            return
        rows = np.ones(len(self.cells[roles.value]), bool) if times is None else np.isfinite(times)
        times, readings = None if times is None else times[rows], [column[rows] for column in readings]
        varied = [at for at in roles.key if len(np.unique(arrays.encode(self.cells[at])[0][rows])) > 1]
        roles.key = self._fewest(varied) if varied else roles.key
        own = arrays.encode(arrays.join([self.cells[at] for at in roles.key], "/"))[0][rows] if varied else None
        self._watch_unit(roles)
        signs = {}
        for at in self._candidates():
            codes, distinct = arrays.encode(pc.utf8_trim_whitespace(self.cells[at]))
            absent = arrays.among(pc.utf8_lower(distinct), MISSING)[codes[rows]]
            if not len(absent) or absent.mean() > MOSTLY_THERE:
                continue
            is_text, there = self.kinds[at] == "text", np.unique(codes[rows][~absent])
            if len(there) > 1:
                column = units.Candidate(self.names[at], is_text, is_text or self._is_whole(at), codes[rows])
                signs[at] = units.judge(column, own, bool(roles.key), times, readings)
            elif (is_text or vocabulary.is_identifier(self.names[at])) and not roles.key:
                roles.steady.append((at, distinct[int(there[0])].as_py()))
            elif not roles.key and roles.time and len(roles.quiet) < MOST_QUIET and self._is_whole(at):
                roles.quiet.append((at, distinct[int(there[0])].as_py()))
        found = [at for at in signs if signs[at] >= Sign.EXPLAINS] or [at for at in signs if signs[at]]
        if not found:
            return
        if not varied and all(signs[at] == Sign.KEY for at in found) and len(key := self._fewest(found)) == 1:
            roles.key, roles.steady = roles.key + key, [pair for pair in roles.steady if self._is_measure(pair[0])]
            roles.quiet = []
            return
        both = ",".join(label(self.names, at) for at in [*roles.key, found[0]])
        raise UndecidedError(
            f"column {label(self.names, found[0])!r:.60} seems to tell several units apart: "
            f"track each with --key {both!r:.80}, or all as one stream with --key none"
        )

    def may_hide_units(self, roles: Roles) -> bool:
        """Whether a column could yet prove to be the key, because few of its cells have come again so far."""
        for at in self._candidates() if self.options.key is None and not roles.key else []:
            count, name = len(self.cells[at].unique()), self.names[at]
            numbered = (
                self.kinds[at] == "number" and vocabulary.is_thing(name) and np.ptp([*self._numbers(at)] or [0]) < count
            )
            labels = self.kinds[at] == "text" or vocabulary.is_identifier(name) or (numbered and self._is_whole(at))
            if labels and count > len(self.cells[at]) / 2:
                return True
        return False

    def _candidates(self) -> list[int]:
        free = [at for at in self._free("text", "number") if not self._is_measure(at)]
        return [at for at in free if vocabulary.REMARK_NAMES.isdisjoint(self.plain[at].split())]

    def _is_identifier(self, at: int) -> bool:
        """Whether a column such as `tank_no` holds labels, rather than the only readings that there can be."""
        return len(self.names) > 2 and vocabulary.is_identifier(self.names[at]) and self._is_whole(at)

    def _is_whole(self, at: int) -> bool:
        return not (self._numbers(at) % 1).any()

    def _watch_unit(self, roles: Roles) -> None:
        """Without a key, a column of units of measurement must hold just one."""
        for at in self._free("text"):
            if self._is_measure(at) and not roles.key:
                roles.steady.append((at, self.cells[at][0].as_py().strip()))
                self.taken.add(at)

    def _is_measure(self, at: int) -> bool:
        cells = self.cells[at][:200].to_pylist()
        return self.plain[at] in vocabulary.UNIT_NAMES and any(vocabulary.MEASURES.fullmatch(c.strip()) for c in cells)

    def _fewest(self, keys: list[int]) -> list[int]:
        """One of the columns, if it tells as many units apart as all together."""
        together = len(arrays.encode(arrays.join([self.cells[at] for at in keys], "/"))[1])
        whole = [at for at in keys if not arrays.is_empty(self.cells[at]).any()]
        keys = next(([at] for at in whole if len(arrays.encode(self.cells[at])[1]) == together), keys)
        for at in sorted(set(keys) & set(self.series), key=lambda at: (vocabulary.is_key_name(self.names[at]), at)):
            others = [other for other in keys if other != at]  # a document's labels are many, and all in the sample
            if others and len(arrays.join([self.cells[other] for other in others], "/").unique()) == together:
                keys = others
        return keys

    def _matching(self, name: str) -> list[int]:
        exact = [at for at, own in enumerate(self.names) if own == name and own]
        return exact or [at for at, own in enumerate(self.names) if own and own.casefold() == name.strip().casefold()]

    def _find(self, option: str, name: str) -> int:
        found = self._matching(name) or [at for at in range(len(self.names)) if str(at + 1) == name.strip()]
        found = found or [at for at, own in enumerate(self.names) if name.strip().casefold() in _short_names(own)]
        if len(found) > 1:
            places = " and ".join(str(at + 1) for at in found[:5])
            raise InputError(f"columns {places} are all called {name!r:.40}: give {option} a position")
        if not found:
            everything = self._list(range(len(self.names)))
            raise InputError(f"there is no column {name!r:.40} for {option}; the columns are {everything}")
        return found[0]

    def _take(self, option: str, name: str, several: bool = False) -> list[int]:
        split = several and not self._matching(name)
        if split and name.lower() == "none" and option != "--value":
            return []
        found = [self._find(option, part) for part in (name.split(",") if split else [name])]
        if self.taken.intersection(found):
            raise InputError(f"{option} names a column that another option names too: {name!r:.40}")
        self.taken.update(found)
        return list(dict.fromkeys(found))

    def _list(self, columns: Sequence[int]) -> str:
        listed = ", ".join(f"{label(self.names, at)!r:.60}" for at in columns[:30])
        return listed + (f" and {len(columns) - 30} more" if len(columns) > 30 else "")

    def _free(self, *kinds: str) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind in kinds and at not in self.taken]

    def _numbers(self, at: int) -> Floats:
        values = NumberFormat(self.options.decimal, likely=".,").parse(self.cells[at][:2000])[0]
        return values[np.isfinite(values)]

    def _counts_rows(self, at: int) -> bool:
        if self.plain[at] not in vocabulary.COUNTER_NAMES or self.kinds[at] != "number" or not any(self.names):
            return False
        steps = np.diff(self._numbers(at))
        return self.plain[at] == "table" or bool((np.abs(steps) == 1).all() or (steps > 0).all())

    def _best_named(self, columns: Sequence[int]) -> list[int]:
        ranks = {at: rank for at in columns if (rank := vocabulary.time_rank(self.names[at])) is not None}
        return [at for at, rank in ranks.items() if rank == min(ranks.values())]

    def _guess_time(self, has_value: bool) -> list[int]:
        dates, clocks, numbers = self._free("date"), self._free("clock"), self._free("number")
        if dates:
            found = self._best_named(dates) or dates
            if len(found) == 1:
                cells = [re.sub(f"{MIDNIGHT}$", "", cell.strip()) for cell in self.cells[found[0]][:20].to_pylist()]
                bare = not any(":" in cell and kind_of(cell) == "date" for cell in cells)
                beside = [at for at in clocks if abs(at - found[0]) == 1] or self._best_named(clocks)
                return found + beside[-1:] if bare else found
        elif len(parts := self._date_parts(numbers)) > 1:
            return parts
        else:
            found = self._best_named(self._free("number", "clock", "text")) or clocks
        if len(found) == 1 and len(clocks) == 1 and self.plain[found[0]] == "date":
            return found + clocks
        if len({self.names[at] for at in found}) == 1 and all(self.cells[at] == self.cells[found[0]] for at in found):
            found = found[:1]  # the same times, written beside each channel
        if len(found) > 1:
            raise InputError(f"choose the column of times with --time: {self._list(found)}, or none")
        if found:
            # With nothing else to read, a column called `time` holds the readings, such as response times.
            others = [at for at in range(len(self.names)) if at not in found and at not in self.taken]
            alone = found == numbers and all(vocabulary.is_key_name(self.names[at]) for at in others)
            return [] if alone and not has_value else found
        return self._guess_unnamed_time([at for at in numbers if not self._counts_rows(at)], has_value)

    def _holds_halves(self, at: int) -> bool:
        """Where spaces separate the cells, AM and PM come as a column of their own."""
        return at in self._free("text") and self.cells[at][0].as_py().strip().lower() in vocabulary.HALVES

    def _date_parts(self, numbers: list[int]) -> list[int]:
        """Columns called year, month, day and so on, as far as they go."""
        places = {self.plain[at]: at for at in numbers}
        return [places[name] for name in takewhile(places.__contains__, ("year", "month", "day", "hour", "minute"))]

    def _guess_unnamed_time(self, numbers: list[int], has_value: bool) -> list[int]:
        """A first column of numbers is the time if it runs like one."""
        numbers = [at for at in numbers if not vocabulary.is_key_name(self.names[at])]
        if len(numbers) < 2 - has_value or not len(values := self._numbers(numbers[0])):
            return []
        back, _, on = units.count_steps(values)
        if not any(self.names):
            runs = min(back, on) <= max(back, on) / 10 and (back or on or len(values) == 1)
            return numbers[:1] if runs and (numbers[0] == 0 or self.kinds[0] == "text") else []
        epoch = is_epoch(float(np.median(values)))
        timely = any(word in self.plain[numbers[0]] for word in ("time", "epoch", "date"))
        even = len(values) > 2 and len(np.unique(np.diff(values))) == 1 and back + on > 0
        return numbers[:1] if (epoch and timely) or (numbers[0] == 0 and (even or (timely and not back))) else []

    def _named_keys(self, has_value: bool) -> list[int]:
        named = [at for at in self._free("text", "number") if vocabulary.is_key_name(self.names[at])]
        named = [at for at in named if not self._is_measure(at) and not self._counts_rows(at)]
        # Far into a row of many numbers, `id` is short for something else, as for idle in vmstat's.
        named = [at for at in named if self.plain[at] != "id" or set(self.kinds[:at]) != {"number"} or at < 6]
        # A column called `sensor` or `battery` may just as well hold the readings.
        numeric = [at for at in named if self.kinds[at] == "number"]
        whole = [at for at in numeric if self.plain[at] not in vocabulary.GAUGES and self._is_whole(at)]
        if not has_value and set(self._free("number")) <= set(whole):
            whole = whole[:-1]
        return [at for at in named if at not in numeric or at in whole]

    def _all_values(self) -> list[int]:
        """A named column that is empty so far counts too: its unit may start later."""
        free = [at for at in self._free("number", "missing") if not self._is_identifier(at)]
        return [at for at in free if not self._counts_rows(at) and (self.names[at] or self.kinds[at] == "number")]

    def _guess_value(self) -> int:
        for names in vocabulary.VALUE_NAMES:
            named = [at for at in self._free("number", "missing", "text") if self.plain[at] in names]
            found = [at for at in named if self.kinds[at] != "text" or not self._free("number")]
            if len(found) == 1 and not (self.plain[found[0]] == "y" and "z" in self.plain):
                others = [at for at in self._free("number") if at != found[0]]
                if self.plain[found[0]] != "state" or not others or "entity id" in self.plain:
                    return found[0]
        numbers = [at for at in self._free("number") if not self._is_identifier(at)]
        numbers = [at for at in numbers if not self._counts_rows(at) and self.plain[at] != "reference"] or numbers
        found = numbers or [at for at in self._free("missing") if self.names[at]]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"choose the column of readings with --value: {self._list(found)}; "
                "if each column is a unit, name several with commas, or say --value all"
            )
        everything = self._list(range(len(self.names)))
        raise InputError(f"no column seems to hold readings: name one of {everything} with --value")
