"""Opening a path or standard input, and telling the format from its first bytes."""

import gzip
import io
import os
import shutil
import stat
import sys
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any, cast

from streamtrack.errors import InputError

GZIP = b"\x1f\x8b"
FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "sheet", b"\xd0\xcf\x11\xe0": "sheet"}
OTHER_PACKERS = {b"\xfd7zX": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2"}


class Counted(io.RawIOBase):
    """Counts the bytes read from a stream, shows its first few, and leaves it open."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.head = self._unread = stream.read(4)
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self.stream.read(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class Opened:
    """`stream` gives the unpacked bytes, and can seek unless `format` is text. `raw` counts the packed ones."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("nothing is piped into it")
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
        except OSError as error:
            raise InputError(error.strerror) from None
        status = None if path == "-" else os.fstat(file.fileno())
        self.size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        self.raw = unpacked = Counted(file)
        if self.raw.head.startswith(GZIP):
            unpacked = Counted(cast(IO[bytes], gzip.GzipFile(fileobj=io.BufferedReader(self.raw))))
        if packer := OTHER_PACKERS.get(unpacked.head):
            raise InputError(f"it is packed with {packer}: pipe it in, as in `{packer} -dc FILE | streamtrack track -`")
        self.format = FORMATS.get(unpacked.head, "text")
        self.stream: IO[bytes] = io.BufferedReader(unpacked)
        if self.format != "text":
            if self.size is None or unpacked is not self.raw:
                file = stack.enter_context(TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(self.stream, file)
            file.seek(0)
            self.stream = file
