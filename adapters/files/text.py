"""A stream of bytes as blocks of whole lines, in UTF-8 with plain line feeds."""

import io
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from streamtrack.adapters.files.cells import OTHER_INPUT
from streamtrack.errors import InputError

BLOCK = 1 << 21  # characters read at a time
MAX_LINE = 1 << 20
BOM = "\ufeff"


class EncodingError(InputError):
    def __init__(self, cause: str) -> None:
        advice = "name its encoding with --encoding, such as --encoding cp1252 or --encoding utf-16"
        super().__init__(f"{cause}: {advice}", cause=cause)


class Block(NamedTuple):
    data: bytes  # ends with a line feed
    first: int  # the number of its first line
    lines: int
    checksum: int = 0  # of all text up to its end
    unended: bool = False  # its last line is the file's, and had no line end

    def head(self, lines: int) -> "Block":
        if lines >= self.lines:
            return self
        return Block(self.data[: len(self.data) - len(self.data.split(b"\n", lines)[-1])], self.first, lines)

    def after(self, line: int) -> "Block":
        """What is left of the block once the lines up to this number are gone."""
        gone = min(line - self.first + 1, self.lines)
        if gone <= 0:
            return self
        return self._replace(data=self.data.split(b"\n", gone)[-1], first=self.first + gone, lines=self.lines - gone)


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


class Text:
    """Iterates once over the blocks of a stream.

    If it is `growing`, a last line without its end is left unread, and blocks carry a checksum.
    """

    def __init__(self, stream: IO[bytes], encoding: str | None, growing: bool) -> None:
        self.encoding = encoding or "UTF-8"
        self.growing = growing
        self.unfinished: int | None = None  # the number of the line that was left unread
        try:
            self._reader = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r:.40} is not a known text encoding") from None
        self.head = self._read(BLOCK)

    def whole(self, most: int) -> str:
        """All the text at once, or over `most` characters of it."""
        text = (self.head + self._read(most)).replace(BOM, "")
        self._encode(text, 1)
        return text

    def _read(self, size: int) -> str:
        try:
            return self._reader.read(size)
        except UnicodeError:
            raise EncodingError(f"this is not {self.encoding} text") from None

    def __iter__(self) -> Iterator[Block]:
        line, checksum, rest, fresh = 1, 0, "", self.head
        while True:
            ended = len(fresh) < BLOCK
            text = rest + fresh.replace(BOM, "")  # files that were joined end to end have one at each seam
            if unended := ended and bool(text) and not text.endswith("\n") and not self.growing:
                text += "\n"
            _require_short_lines(text, line)
            end = text.rfind("\n") + 1 if ended and not self.growing else _end_of_records(text, ended)
            data, rest = self._encode(text[:end], line), text[end:]
            if data:
                checksum = zlib.crc32(data, checksum) if self.growing else 0
                block = Block(data, line, count_lines(data), checksum, unended)
                line += block.lines
                yield block
            if ended:
                self.unfinished = line if rest else None
                return
            fresh = self._read(BLOCK)

    def _encode(self, text: str, line: int) -> bytes:
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise EncodingError(f"line {line} is not {self.encoding} text") from None
        if line == 1 and b"\0" in data[:8]:
            raise EncodingError(f"line 1 is not {self.encoding} text")
        return data


def _end_of_records(text: str, ended: bool) -> int:
    """Where to cut: after the last line end, or before a record whose quoted cell runs on past it."""
    end = text.rfind("\n") + 1
    if '"' not in text or text.count('"', 0, end) % 2 == 0:
        return end
    opening = text.rfind('"', 0, end)
    while opening > 0 and text[opening - 1] == '"':  # a doubled quote within the cell
        opening = text.rfind('"', 0, opening - 1)
    starts_cell = opening == 0 or (opening > 0 and text[opening - 1] in ",;\t|\n")
    if not starts_cell or end - opening > (1000 if ended else MAX_LINE):
        return end
    return text.rfind("\n", 0, opening) + 1


def _require_short_lines(text: str, line: int) -> None:
    start = 0
    while len(text) - start > MAX_LINE:
        end = text.rfind("\n", start, start + MAX_LINE + 1)
        if end < 0:
            line += text.count("\n", 0, start)
            raise InputError(f"line {line} is longer than the limit of {MAX_LINE:,} characters")
        start = end + 1


def skip_to(blocks: Iterator[Block], mark: Sequence[int]) -> Iterator[Block]:
    """The blocks after a mark, if the text up to it is the same as when it was made."""
    line, expected = mark
    checksum = 0
    for block in blocks:
        if block.first + block.lines <= line:
            checksum = block.checksum
            continue
        rest = block.after(line)
        if zlib.crc32(block.data[: len(block.data) - len(rest.data)], checksum) != expected:
            break
        yield rest
        yield from blocks
        return
    raise InputError(OTHER_INPUT)
