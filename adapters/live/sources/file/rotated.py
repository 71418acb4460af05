"""The files that rotation leaves beside a log: their names, their order and their contents, packed or not."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import pyarrow as pa

from streamtrack.errors import InputError

SAMPLE = 1024  # bytes at each end of a fingerprint
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
STAMP = r"[0-9][-0-9_.T]*"  # a number or a date


class Part:
    """An open log file. A packed one is unpacked into a temporary file."""

    def __init__(self, path: Path, unpack: bool = False) -> None:
        self.path = path
        with ExitStack() as stack:
            self._file = stack.enter_context(open(path, "rb"))
            self._plain: IO[bytes] = self._file
            if unpack and path.suffix in UNPACKERS:
                self._plain = stack.enter_context(TemporaryFile())
                try:
                    with open(os.dup(self._file.fileno()), "rb") as packed, UNPACKERS[path.suffix](packed) as stream:
                        shutil.copyfileobj(stream, self._plain)
                except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                    raise InputError(f"{path} cannot be unpacked ({error}): mend it or move it away") from None
                self._plain.flush()
            self.close = stack.pop_all().close

    @property
    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def read(self, size: int, offset: int) -> bytes:
        return os.pread(self._plain.fileno(), size, offset)

    def fingerprint(self, offset: int) -> list[int]:
        size = min(SAMPLE, offset)
        ends = self.read(size, 0) + self.read(size, offset - size)
        return [len(ends), zlib.crc32(ends)]


class _Rotated(NamedTuple):
    path: Path
    form: str  # the name without its digits and its packer's ending
    stamp: tuple[int, ...]
    status: os.stat_result


def rotated(path: Path, after: os.stat_result | int) -> list[Path]:
    """The rotated files of a log, oldest first, that come after one of them or after a time in nanoseconds."""
    files = _beside(path)
    own = next((file for file in files if not isinstance(after, int) and os.path.samestat(file.status, after)), None)
    files = [
        file
        for file in files
        if file.path.suffix not in UNPACKERS or not file.path.with_suffix("").exists() or file is own
    ]
    if own is None:
        since = after if isinstance(after, int) else after.st_mtime_ns
        # tank_2.csv may be another tank's log, unless ours has been seen to take such a name.
        files = [
            file
            for file in files
            if file.stamp[0] > 999 or not re.fullmatch(r"[-_]0\.\w+", file.form[len(path.stem) :])
        ]
        return [file.path for file in _in_order(files) if file.status.st_mtime_ns > since]
    files = _in_order([file for file in files if file.form == own.form and (file.stamp != own.stamp or file is own)])
    return [file.path for file in files[files.index(own) + 1 :]]


def _beside(path: Path) -> list[_Rotated]:
    """Files named as `log.csv.1`, `log.csv-20260301`, `log.1.csv` or `log-2026-03-01.csv`."""
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    pattern = re.compile(rf"{name}[-._]({STAMP})|{stem}[-._]({STAMP}){suffix}")
    files = []
    for other in path.parent.iterdir():
        if match := pattern.fullmatch(other.stem if other.suffix in UNPACKERS else other.name):
            stamp = match[1] or match[2]
            form = match[0][: match.start(match.lastindex or 0)] + "0" + match[0][match.end(match.lastindex or 0) :]
            with suppress(FileNotFoundError):
                files.append(_Rotated(other, form, tuple(map(int, re.findall("[0-9]+", stamp))), other.stat()))
    return files


def _in_order(files: list[_Rotated]) -> list[_Rotated]:
    """By name, since packing may change a file's time. Dates count up; logrotate's numbers count down, others' up."""
    counted = sorted((file for file in files if file.stamp[0] <= 999), key=lambda file: file.stamp)
    dated = sorted((file for file in files if file.stamp[0] > 999), key=lambda file: file.stamp)
    pairs = [(a, b) for a, b in pairwise(counted) if (a.path.suffix in UNPACKERS) == (b.path.suffix in UNPACKERS)]
    upward = bool(pairs) and all(a.status.st_mtime_ns < b.status.st_mtime_ns for a, b in pairs)
    return dated + (counted if upward else counted[::-1])
