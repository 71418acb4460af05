"""Which columns hold the reading, the time and the key."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pyarrow.compute as pc

from streamtrack.adapters.files import arrays, vocabulary
from streamtrack.adapters.files.cells import Cells
from streamtrack.adapters.files.numbers import MISSING, NumberFormat
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.times import LIKELY_EPOCHS, PER_SECOND
from streamtrack.adapters.files.vocabulary import kind_of, plain, usual_kind
from streamtrack.clock import Floats
from streamtrack.errors import InputError


@dataclass
class Roles:
    """The columns in use, by index."""

    value: int
    time: list[int] = field(default_factory=list)
    key: list[int] = field(default_factory=list)
    reference: int | None = None
    # Columns that must keep the one text they have had so far: another would mean a second unit in the stream.
    steady: list[tuple[int, str]] = field(default_factory=list)
    wide: bool = False  # each column of readings is a unit of its own
    more: list[int] = field(default_factory=list)  # those after `value`

    @property
    def values(self) -> list[int]:
        return [self.value, *self.more]

    @property
    def labels(self) -> list[int]:
        return [*self.key, *(at for at, _ in self.steady)]

    @property
    def used(self) -> list[int]:
        return sorted({*self.values, *self.time, *self.labels, *([] if self.reference is None else [self.reference])})


def label(names: Sequence[str], at: int) -> str:
    """What to call a column: its name, or its position if that is all it has to itself."""
    return names[at] if names[at] and names.count(names[at]) == 1 else str(at + 1)


def count_steps(times: Floats, codes: np.ndarray | None = None) -> tuple[int, int, int]:
    """How often a key's time goes back, stays and goes on."""
    if codes is None:
        steps = np.diff(times)
    else:
        order = np.argsort(codes, kind="stable")
        steps = np.diff(times[order])[np.diff(codes[order]) == 0]
    return int((steps < 0).sum()), int((steps == 0).sum()), int((steps > 0).sum())


class Chooser:
    """Chooses from a sample: by option, else by a usual name, else because nothing else would do."""

    def __init__(self, names: Sequence[str], sample: Cells, options: ReadOptions) -> None:
        self.names, self.cells, self.options = names, sample.columns, options
        self.plain = [plain(name) for name in names]
        step = max(1, len(sample.rows) // max(5, min(200, 20_000 // len(names))))
        rows = slice(0, self._last_row(sample) + 1, step)
        self.kinds = [
            usual_kind(kind_of(cell) for cell in self.cells[at][rows].to_pylist() if cell not in options.missing)
            for at in range(len(names))
        ]
        self.taken: set[int] = set()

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
        truth = None
        if reference is not None and (not reference_optional or self._matching(reference)):
            truth = self._matching(reference)[0] if reference_optional else self._find("the reference", reference)
            self.taken.add(truth)
        if time is None:
            time = self._guess_time(values is not None)
            self.taken.update(time)
        if key is None:
            key = self._named_keys(values is not None)
            self.taken.update(key)
        values = values or (every and self._all_values()) or [self._guess_value()]
        self.taken.update(values)
        return Roles(values[0], time, key, truth, wide=every or len(values) > 1, more=values[1:])

    def choose_key(self, roles: Roles, times: Floats | None) -> None:
        """Make sure that several units are not taken for one stream."""
        if self.options.key is not None:
            self._watch_unit(roles)
            return
        rows = np.ones(len(self.cells[roles.value]), bool) if times is None else np.isfinite(times)
        times = None if times is None else times[rows]
        varied = [at for at in roles.key if len(np.unique(arrays.encode(self.cells[at])[0][rows])) > 1]
        roles.key = self._fewest(varied) if varied else roles.key
        own = arrays.encode(arrays.join([self.cells[at] for at in roles.key], "/"))[0][rows] if roles.key else None
        self._watch_unit(roles)
        suspects, proven = [], []
        for at in self._free("text", "number"):
            codes, distinct = arrays.encode(pc.utf8_trim_whitespace(self.cells[at]))
            absent = arrays.among(pc.utf8_lower(distinct), MISSING)[codes[rows]].any()
            codes = codes[rows]
            count = len(np.unique(codes))
            remark = not set(self.plain[at].split()).isdisjoint(vocabulary.REMARK_NAMES)
            if absent or remark or not len(codes):
                continue
            if count == 1 and self.kinds[at] == "text" and not roles.key:
                roles.steady.append((at, distinct[int(codes[0])].as_py()))
            is_text = self.kinds[at] == "text"
            if count == 1 or (not is_text and count > len(codes) / 2):
                continue
            if times is not None and _explains(times, own, codes, exactly=not is_text):
                proven.append(at)
            elif is_text and not roles.key and count < len(codes) * 0.7:
                suspects.append(at)
        obvious = len(proven) == 1 and (
            self.kinds[proven[0]] == "text" or vocabulary.is_key_name(self.names[proven[0]])
        )
        if obvious and not roles.key:
            roles.key, roles.steady = proven, [pair for pair in roles.steady if self._is_measure(pair[0])]
        elif proven or suspects:
            at = (proven or suspects)[0]
            both = ",".join(label(self.names, i) for i in [*roles.key, at])
            raise InputError(
                f"column {label(self.names, at)!r:.60} seems to tell several units apart: "
                f"track each with --key {both!r:.80}, or all as one stream with --key none"
            )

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
        return next(([at] for at in keys if len(arrays.encode(self.cells[at])[1]) == together), keys)

    def _matching(self, name: str) -> list[int]:
        exact = [at for at, own in enumerate(self.names) if own == name and own]
        return exact or [at for at, own in enumerate(self.names) if own and own.casefold() == name.strip().casefold()]

    def _find(self, option: str, name: str) -> int:
        found = self._matching(name) or [at for at in range(len(self.names)) if str(at + 1) == name.strip()]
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
                bare = not any(":" in c and kind_of(c) == "date" for c in self.cells[found[0]][:20].to_pylist())
                beside = [at for at in clocks if abs(at - found[0]) == 1] or self._best_named(clocks)
                return found + beside[-1:] if bare else found
        elif len(parts := self._date_parts(numbers)) > 1:
            return parts
        else:
            found = self._best_named(self._free("number", "clock", "text")) or clocks
        if len(found) == 1 and len(clocks) == 1 and self.plain[found[0]] == "date":
            return found + clocks
        if len(found) > 1:
            raise InputError(f"choose the column of times with --time: {self._list(found)}, or none")
        if found:
            # With nothing else to read, a column called `time` holds the readings, such as response times.
            others = [at for at in range(len(self.names)) if at not in found and at not in self.taken]
            alone = found == numbers and all(vocabulary.is_key_name(self.names[at]) for at in others)
            return [] if alone and not has_value else found
        return self._guess_unnamed_time([at for at in numbers if not self._counts_rows(at)], has_value)

    def _date_parts(self, numbers: list[int]) -> list[int]:
        """Columns called year, month, day and so on, as far as they go."""
        places = {self.plain[at]: at for at in numbers}
        return [places[name] for name in takewhile(places.__contains__, ("year", "month", "day", "hour", "minute"))]

    def _guess_unnamed_time(self, numbers: list[int], has_value: bool) -> list[int]:
        """A first column of numbers is the time if it runs like one."""
        numbers = [at for at in numbers if not vocabulary.is_key_name(self.names[at])]
        if len(numbers) < 2 - has_value or not len(values := self._numbers(numbers[0])):
            return []
        back, _, on = count_steps(values)
        if not any(self.names):
            runs = min(back, on) <= max(back, on) / 10 and (back or on or len(values) == 1)
            return numbers[:1] if runs and (numbers[0] == 0 or self.kinds[0] == "text") else []
        low, high = LIKELY_EPOCHS
        epoch = any(low <= np.median(values) / scale <= high for scale in PER_SECOND.values())
        timely = any(word in self.plain[numbers[0]] for word in ("time", "epoch", "date"))
        even = len(values) > 2 and len(np.unique(np.diff(values))) == 1 and back + on > 0
        return numbers[:1] if (epoch and timely) or (numbers[0] == 0 and (even or (timely and not back))) else []

    def _named_keys(self, has_value: bool) -> list[int]:
        named = [at for at in self._free("text", "number") if vocabulary.is_key_name(self.names[at])]
        named = [at for at in named if not self._is_measure(at) and not self._counts_rows(at)]
        # A column called `sensor` or `battery` may just as well hold the readings.
        numeric = [at for at in named if self.kinds[at] == "number"]
        whole = [at for at in numeric if self.plain[at] not in vocabulary.GAUGES and not (self._numbers(at) % 1).any()]
        if not has_value and set(self._free("number")) <= set(whole):
            whole = whole[:-1]
        return [at for at in named if at not in numeric or at in whole]

    def _all_values(self) -> list[int]:
        """A named column that is empty so far counts too: its unit may start later."""
        free = self._free("number", "missing")
        return [at for at in free if not self._counts_rows(at) and (self.names[at] or self.kinds[at] == "number")]

    def _guess_value(self) -> int:
        for names in vocabulary.VALUE_NAMES:
            named = [at for at in self._free("number", "missing", "text") if self.plain[at] in names]
            found = [at for at in named if self.kinds[at] != "text" or not self._free("number")]
            if len(found) == 1 and not (self.plain[found[0]] == "y" and "z" in self.plain):
                others = [at for at in self._free("number") if at != found[0]]
                if self.plain[found[0]] != "state" or not others or "entity id" in self.plain:
                    return found[0]
        numbers = self._free("number")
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


def _explains(times: Floats, own: np.ndarray | None, codes: np.ndarray, exactly: bool) -> bool:
    """Whether times that repeat or turn back stop doing so once the rows are also grouped by `codes`."""
    back, same, on = count_steps(times, own)
    within = codes if own is None else own.astype(np.int64) * (codes.max() + 1) + codes
    back_within, same_within, on_within = count_steps(times, within)
    disorder, left = min(back, on) + same, min(back_within, on_within) + same_within
    units = len(np.unique(codes))
    if exactly:
        return disorder >= units - 1 and not left and (min(back, on) >= units - 1 or 3 * same >= len(times))
    return disorder >= units - 1 and (left <= disorder / 10 or (min(back, on) > 0 == min(back_within, on_within)))
