"""The saved form of a detector: plain bytes that need no pickle.

    b"STRK" | version: u16 | header length: u32 | header: JSON | numbers: f64 ... | CRC-32 of all that: u32

All little-endian. The header holds the class, the settings, the key and the clock. The numbers are the fields that
each part of the detector lists in `STATE`, in that order; a list of fixed length is its items, and an array
its length and then its items.
"""

import json
import struct
import zlib
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from streamtrack.errors import InputError

MAGIC = b"STRK"
VERSION = 1
PREFIX = struct.Struct("<4sHI")
DAMAGED = "the saved state is damaged"


def fields(*names: str) -> tuple[str, ...]:
    """A list of names that a subclass can extend. Compiled classes cannot annotate one themselves."""
    return names


def pack(header: dict[str, Any], numbers: Sequence[float]) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    body = PREFIX.pack(MAGIC, VERSION, len(text)) + text + struct.pack(f"<{len(numbers)}d", *numbers)
    return body + zlib.crc32(body).to_bytes(4, "little")


def unpack(data: bytes) -> tuple[Any, Sequence[float]]:
    if not isinstance(data, bytes | bytearray | memoryview) or len(data) < PREFIX.size + 4 or data[:4] != MAGIC:
        raise InputError("this is not a saved streamtrack state")
    _, version, length = PREFIX.unpack_from(data)
    if version > VERSION:
        raise InputError(f"the state has format {version}, and this streamtrack reads up to {VERSION}: upgrade it")
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise InputError(f"{DAMAGED}: its checksum does not match")
    numbers = data[PREFIX.size + length : -4]
    try:
        header = json.loads(bytes(data[PREFIX.size : PREFIX.size + length]))
        return header, struct.unpack(f"<{len(numbers) // 8}d", numbers)
    except (ValueError, RecursionError, struct.error):
        raise InputError(DAMAGED) from None


def dump(parts: Iterable[Any]) -> list[float]:
    """The fields of these parts, as one row of numbers."""
    numbers: list[float] = []
    for part in parts:
        for name in part.STATE:
            value = getattr(part, name)
            if isinstance(value, int | float):
                numbers.append(value)
            else:
                numbers.extend(value if isinstance(value, list) else [len(value), *value])
    return numbers


def load(parts: Iterable[Any], numbers: Sequence[float]) -> None:
    """Put such a row back. A list keeps its length; an `array` takes the saved one, for its owner to check."""
    at = 0
    for part in parts:
        for name in part.STATE:
            current = getattr(part, name)
            if isinstance(current, int | float):
                setattr(part, name, type(current)(numbers[at]))
                at += 1
                continue
            fixed = isinstance(current, list)
            length, at = (len(current), at) if fixed else (int(numbers[at]), at + 1)
            if not 0 <= length <= len(numbers) - at:
                raise InputError(DAMAGED)
            items, at = numbers[at : at + length], at + length
            setattr(part, name, list(items) if fixed else array("d", items))
    if at != len(numbers):
        raise InputError(DAMAGED)
