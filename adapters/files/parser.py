"""Cells as batches: the settled choice of columns and formats, and what happens to rows that do not fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from streamtrack.adapters.files import arrays
from streamtrack.adapters.files.arrays import Column, Mask
from streamtrack.adapters.files.cells import Cells, NoRowsError, Table
from streamtrack.adapters.files.columns import Chooser, Roles, label
from streamtrack.adapters.files.numbers import NumberFormat, decimal_evidence
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.tally import UNREADABLE, Tally
from streamtrack.adapters.files.times import TimeFormat
from streamtrack.adapters.files.vocabulary import UNIT_NAMES, plain
from streamtrack.batch import Batch, Keys
from streamtrack.clock import Timeline
from streamtrack.errors import InputError

MAX_FOOTER = 100


class Columns(NamedTuple):
    """The names of the columns in use. One without a name goes by its position."""

    value: str
    time: str | None
    key: str | None
    reference: str | None


@dataclass
class Parser:
    """All that has been settled about a table's cells. It is plain data, so that a position can hold it."""

    names: list[str]
    roles: Roles
    value: NumberFormat
    reference: NumberFormat
    time: TimeFormat | None
    word: str = "line"  # what messages call a place
    footer: list[int] = field(default_factory=list)  # unreadable lines that no row has followed so far
    problem: str | None = None  # what is wrong with the first of them; if lenient, with the latest bad row

    @classmethod
    def settle(
        cls, table: Table, separator: str | None, options: ReadOptions, reference: str | None, optional: bool
    ) -> "Parser":
        sample = table.sample()
        if not len(sample.rows):
            raise NoRowsError(
                f"line {sample.broken[0][0]}: {sample.broken[0][1]}" if sample.broken else "it has no rows"
            )
        chooser = Chooser(table.names, sample, options)
        roles = chooser.choose(reference, optional)
        numeric = [sample.columns[at][:200] for at, kind in enumerate(chooser.kinds) if kind == "number"][:20]

        def number(at: int | None, missing: Sequence[str] = ()) -> NumberFormat:
            # Semicolons between fields are the custom where the comma is the decimal mark.
            found = NumberFormat(options.decimal, missing=missing, likely=".," if separator == ";" else ".")
            if at is not None and not found.decimal and not any(decimal_evidence(sample.columns[at][:2000])):
                points, commas = np.sum([(0, 0), *map(decimal_evidence, numeric)], axis=0)
                found.decimal = "." if points and not commas else "," if commas and not points else None
            return found

        value, truth = number(roles.value, options.missing), number(roles.reference, options.missing)
        parser = cls(table.names, roles, value, truth, None)
        times = None
        if roles.time:
            cells, name = parser.time_cells(sample), " ".join(table.names[at] for at in roles.time)
            parser.time = TimeFormat.learn(cells, name, options.date_order, options.epoch, number(roles.time[0]))
            times = parser.time.rough(cells)
            if np.isnan(times).all() and not parser.time.doubt(cells):
                place = f"line {sample.rows[0]}, column {parser.columns.time!r:.60}: {cells[0].as_py()!r:.60}"
                raise NoRowsError(f"{place} is not a time in a known form (--time none counts rows instead)")
        chooser.choose_key(roles, times)
        return parser

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Parser":
        """From what `dataclasses.asdict` made of one."""
        time = saved["time"] and TimeFormat(**saved["time"] | {"number": NumberFormat(**saved["time"]["number"])})
        formats = {name: NumberFormat(**saved[name]) for name in ("value", "reference")}
        return cls(**saved | formats | {"roles": Roles(**saved["roles"]), "time": time})

    @property
    def columns(self) -> Columns:
        roles = self.roles
        time, key = (",".join(label(self.names, at) for at in part) or None for part in (roles.time, roles.key))
        reference = None if roles.reference is None else label(self.names, roles.reference)
        return Columns(label(self.names, roles.value), time, key, reference)

    def choice(self) -> str:
        def part(role: str, name: str | None, *notes: str | None) -> str:
            said = ", ".join(filter(None, notes))
            return f"{role} {name!r}{f' ({said})' if said else ''}" if name else f"no {role}"

        value, time, key, reference = self.columns
        parts = [
            part(
                "value",
                value,
                self.value.unit and f"in {self.value.unit}",
                "decimal comma" * (self.value.decimal == ","),
            ),
            part("time", time, self.time and self.time.describe()) if time else "no time (rows count from 1)",
            part("key", key),
        ]
        return "columns: " + ", ".join(parts + ([part("reference", reference)] if reference else []))

    def doubt(self, cells: Cells) -> bool:
        """Learn from the cells, and say whether some read two ways, which later rows may settle."""
        unsure = self.time is not None and self.time.doubt(self.time_cells(cells))
        return self.value.doubt(cells.columns[self.roles.value]) or unsure

    def refuse(self, cells: Cells) -> None:
        """Raise the error for the first cell that reads two ways."""
        self.parse(cells, Tally(), lenient=True)
        raise InputError(self.problem)

    def keys(self, cells: Cells) -> Keys | None:
        if not self.roles.key:
            return None
        codes, names = arrays.encode(arrays.join([cells.columns[at] for at in self.roles.key], "/"))
        trimmed = pc.utf8_trim_whitespace(names)
        if not trimmed.equals(names):
            merged, names = arrays.encode(trimmed)
            codes = merged[codes]
        return Keys(codes, names.to_pylist())

    def parse(self, cells: Cells, tally: Tally, lenient: bool = False) -> Batch:
        """The readable rows. Others are an error, unless they prove to be a footer or the parser is `lenient`."""
        readings, bad_value = self.value.parse(cells.columns[self.roles.value])
        faults = {"value": bad_value}
        times = reference = None
        if self.time is not None:
            seconds, bad_time = self.time.parse(self.time_cells(cells))
            times, faults = Timeline(seconds, self.time.clock), {"time": bad_time} | faults
        if self.roles.reference is not None:
            reference, faults["reference"] = self.reference.parse(cells.columns[self.roles.reference])
        for at, text in self.roles.steady:
            faults[str(at)] = ~arrays.among(pc.utf8_trim_whitespace(cells.columns[at]), [text, ""])
        batch = Batch(readings, times, self.keys(cells), reference, cells.rows)
        bad = np.logical_or.reduce(list(faults.values()))
        if bad.any() or cells.broken or self.footer:
            self._judge(cells, faults, bad, np.isnan(readings), tally, lenient)
            batch = batch[~bad]
        for reason, lines in cells.skipped.items():
            tally.note(reason, lines)
        return batch

    def _judge(
        self, cells: Cells, faults: dict[str, Mask], bad: Mask, unread: Mask, tally: Tally, lenient: bool
    ) -> None:
        if "time" in faults:
            vacant = (
                bad & unread & ~faults["value"] & arrays.is_empty(arrays.as_text(cells.columns[self.roles.time[0]]))
            )
            cells.skipped.setdefault("no time and no reading", []).extend(cells.rows[vacant].tolist())
            unfit = np.flatnonzero(bad & ~vacant)
        else:
            unfit = np.flatnonzero(bad)
        lines = sorted([*cells.rows[unfit].tolist(), *(line for line, _ in cells.broken)])
        if lines and (lenient or not self.footer):
            broken = dict(cells.broken).get(lines[0])
            self.problem = f"{self.word} {lines[0]}" + (
                f": {broken}" if broken else self._fault(cells, faults, unfit[0])
            )
        if lenient:
            tally.note(UNREADABLE, lines)
            return
        self.footer = self.footer + lines
        if not self.footer:
            return
        # A row that has a time, or a number where one belongs, is a row and no footer.
        role = "time" if "time" in faults else "value"
        main = arrays.as_text(self.time_cells(cells) if role == "time" else cells.columns[self.roles.value])
        numeric = arrays.matches(main, r"^\s*[-+]?([0-9.,]+\s*\S{0,4}$|[0-9]+[-/.:][0-9]|(?i:inf))")
        rowlike = ~faults[role] | (numeric & (~unread if role == "time" else True))
        if len(self.footer) > MAX_FOOTER or (rowlike & (cells.rows >= self.footer[0])).any():
            raise InputError(self.problem)

    def _fault(self, cells: Cells, faults: dict[str, Mask], row: int) -> str:
        role = next(role for role, fault in faults.items() if fault[row])
        if role == "time":
            cell = arrays.as_text(self.time_cells(cells))[int(row)].as_py()
            name, reason = self.columns.time, self.time.explain(cell) if self.time else ""
        else:
            at = int(role) if role.isdigit() else getattr(self.roles, role)
            name, cell = label(self.names, at), arrays.as_text(cells.columns[at])[int(row)].as_py()
            if not role.isdigit():
                reason = getattr(self, role).explain(cell)
            elif plain(name) in UNIT_NAMES:
                reason = "differs from the unit of the rows before: convert the readings to one unit"
            else:
                reason = f"is a second unit: track each with --key {name!r:.60}, or all as one stream with --key none"
        return f", column {name!r:.60}: {cell!r:.60} {reason}"

    def time_cells(self, cells: Cells) -> Column:
        return arrays.join([cells.columns[at] for at in self.roles.time], " ")
