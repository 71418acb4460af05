"""The parts of a detector as one row of numbers, and the layout that says which is which.

Each part lists its changing fields in `STATE`. A field is a number, a list of fixed length, or an `array`, which is
saved after its length. A layout is JSON text with each field's length, or null for an array:

    {"tracker": {"now": 1, "count": 1}, "bank": {"level": 16}, "passage": {"grid": null}}

Fields are restored by name. So a field that a later release adds keeps its first value when an older row is loaded,
and a part that exists only when it is used is simply absent from the layout until then.
"""

import json
import struct
import sys
from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

Layout: TypeAlias = str
Lengths: TypeAlias = Mapping[str, Mapping[str, int | None]]  # a layout, parsed
Fields: TypeAlias = dict[str, dict[str, Sequence[float]]]  # the numbers of each field of each part

DAMAGED = "the saved state is damaged"

_layouts: dict[Any, Layout] = {}


def fields(*names: str) -> tuple[str, ...]:
    """A list of names that a subclass can extend. Compiled classes cannot annotate one themselves."""
    return names


def dump(parts: Mapping[str, Any]) -> tuple[Layout, Sequence[float]]:
    """Detectors of one shape get the same layout object, so a store can keep it once for all of them."""
    row = array("d")
    numbers: list[float] = []  # those not yet in the row, which takes many at a time far faster
    lengths: list[int | None] = []
    for part in parts.values():
        for name in part.STATE:
            value = getattr(part, name)
            if isinstance(value, int | float):
                lengths.append(1)
                numbers.append(value)
            elif isinstance(value, list):
                lengths.append(len(value))
                numbers += value
            else:
                lengths.append(None)
                numbers.append(len(value))
                row.frombytes(struct.pack(f"{len(numbers)}d", *numbers))
                row.extend(value)
                numbers.clear()
    row.frombytes(struct.pack(f"{len(numbers)}d", *numbers))
    shape = (*parts, *map(type, parts.values()), *lengths)
    if shape not in _layouts:
        each = iter(lengths)
        named = {title: {name: next(each) for name in part.STATE} for title, part in parts.items()}
        _layouts[shape] = json.dumps(named, separators=(",", ":"))
    return _layouts[shape], row


def to_bytes(numbers: Sequence[float]) -> bytes:
    """A row as it is stored: little-endian doubles. A history's thousands of numbers are copied, not converted."""
    is_as_stored = isinstance(numbers, array) and sys.byteorder == "little"
    return bytes(numbers if is_as_stored else _little_endian(array("d", numbers)))  # type: ignore[arg-type]


def from_bytes(data: bytes) -> Sequence[float]:
    row: Sequence[float] = _little_endian(array("d", data))
    return row


def _little_endian(row: Any) -> Any:
    if sys.byteorder == "big":
        row.byteswap()
    return row


@lru_cache(maxsize=64)
def parse(layout: Layout) -> Lengths:
    lengths: Lengths = json.loads(layout)
    return lengths


def split(lengths: Lengths, numbers: Sequence[float]) -> Fields:
    """Cut a row into its fields."""
    named: Fields = {}
    at, total = 0, len(numbers)
    for title, part in lengths.items():
        values = named[title] = {}
        for name, length in part.items():
            if length is None:
                length, at = int(numbers[at]), at + 1
            if not 0 <= length <= total - at:
                raise ValueError("the row is shorter than its layout")
            size = length
            values[name], at = (numbers[at],) if size == 1 else numbers[at : at + size], at + size
    if at != total:
        raise ValueError("the row is longer than its layout")
    return named


def load(parts: Mapping[str, Any], named: Fields) -> None:
    """Put fields back. An `array` takes the saved length, for its owner to check."""
    for title, values in named.items():
        part = parts[title]
        if not values.keys() <= set(part.STATE):
            raise ValueError(f"{title} has no such field")
        for name, items in values.items():
            current = getattr(part, name)
            if not isinstance(current, int | float | list):
                setattr(part, name, array("d", items))
            elif len(items) != (len(current) if isinstance(current, list) else 1):
                raise ValueError(f"{name} has another length")
            else:
                setattr(part, name, list(items) if isinstance(current, list) else type(current)(items[0]))


def named_fields(parts: Mapping[str, Any]) -> Fields:
    """The present fields of these parts, for `load` into others."""
    layout, numbers = dump(parts)
    return split(parse(layout), numbers)
