"""A file that grows, followed through rotation by renaming or by copying and truncating.

A file is known by its contents: the checksum of its first bytes and of those just before the position. That finds it
again under another name, also after a restart, and shows when it has been cut and has grown back.
"""

import os
import re
import time
import zlib
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

from streamtrack.adapters.files import ReadOptions
from streamtrack.adapters.files.opening import FORMATS, GZIP
from streamtrack.adapters.live.lines import CHUNK, LineSource
from streamtrack.adapters.live.source import Arrivals, Counts, Say
from streamtrack.errors import InputError

SAMPLE = 1024  # bytes at each end of a fingerprint
NAP = 0.02  # seconds between looks at a quiet file


def fingerprint(file: FileIO, offset: int) -> list[int]:
    size = min(SAMPLE, offset)
    ends = os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size)
    return [len(ends), zlib.crc32(ends)]


class GrowingFile(LineSource):
    def __init__(self, path: Path, options: ReadOptions, saved: Any, counts: Counts, say: Say) -> None:
        super().__init__(str(path), options, saved and saved["reader"], counts, say)
        self.path = path
        self._whole_path = str(path.parent.resolve() / path.name)  # its last part may be a link that moves
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file: to read a pipe or a device, use `watch - < {path}`")
        if saved is None or saved["reader"] is None:
            self._begin(FileIO(path))
            return
        self.offset, self._inode, self._known = saved["offset"], saved["inode"], saved["fingerprint"]
        self._print = self._known
        same_path = saved["path"] == self._whole_path
        found = self._find([path, *(self._relatives() if same_path else [])])
        if found is None and not same_path:
            raise InputError(f"the state belongs to another input: the file {saved['path']}, not {path}")
        if found is None:
            self._give_up()
            return
        self.file, self.skipping = found, saved["skipping"]
        self._inode = os.fstat(found.fileno()).st_ino
        if not self.offset:
            self.start_again()

    @property
    def position(self) -> Any:
        offset = 0 if self.undecided else self.offset - len(self.rest)
        place = {"path": self._whole_path, "inode": self._inode, "offset": offset, "skipping": self.skipping}
        return place | {"fingerprint": self._known if offset else [0, 0], "reader": self.reader.position}

    def poll(self, timeout: float) -> Arrivals:
        deadline = time.monotonic() + timeout
        while not (data := self._read_on()) and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(NAP, left))
        self.behind = len(data) == CHUNK
        arrivals = self.take(data)
        if data:
            self._known = fingerprint(self.file, self.offset - len(self.rest))
        return arrivals

    def close(self) -> None:
        self.file.close()

    def _read_on(self) -> bytes:
        following = self._following()  # looked for first, so that the old file's last lines are read after it exists
        data = os.pread(self.file.fileno(), CHUNK, self.offset)
        if fingerprint(self.file, self.offset) != self._print:
            copy = self._find(self._relatives())
            self.file.close()
            if copy is None:
                self._give_up()
            else:
                self.file, self._inode = copy, os.fstat(copy.fileno()).st_ino
            return b""
        if data:
            if not self.offset and data.startswith((GZIP, *FORMATS)):
                raise InputError(f"{self.path} is not plain text, and only that can be followed: use `track`")
            self.offset += len(data)
            self._print = fingerprint(self.file, self.offset)
        elif following is not None:
            with suppress(FileNotFoundError):  # it moved again
                self._move_to(FileIO(following))
        return data

    def _move_to(self, file: FileIO) -> None:
        with self.file as old:
            overwritten = os.fstat(old.fileno()).st_nlink == 0
        if overwritten and self.offset and fingerprint(file, self.offset) == self._print:
            self.file, self._inode = file, os.fstat(file.fileno()).st_ino  # a longer copy, as rsync leaves
        else:
            self._begin(file)
            self.say(f"{self.path} was rotated: going on with {file.name}")

    def _following(self) -> Path | None:
        """The file that comes after the open one, once the writer has moved on to it."""
        mine = os.fstat(self.file.fileno())
        try:
            current = self.path.stat()
        except FileNotFoundError:
            return None
        if os.path.samestat(mine, current):
            return None
        numbered = re.compile(rf"{re.escape(self.path.name)}[-._]([0-9][-0-9_T]*)")
        rotated = []
        for path in self._relatives():
            if match := numbered.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    status, suffix = path.stat(), match[1]
                    # Within one tick of the clock, log.2 is older than log.1, and a later date is newer.
                    order = -int(suffix) if len(suffix) < 5 and suffix.isdigit() else 0, suffix
                    rotated.append((status.st_mtime_ns, order, os.path.samestat(mine, status), path))
        rotated.sort()
        own = next((entry[:2] for entry in rotated if entry[2]), (mine.st_mtime_ns, (1, "")))
        return next((entry[3] for entry in rotated if entry[:2] > own), self.path if current.st_size else None)

    def _relatives(self) -> list[Path]:
        return [path for path in self.path.parent.iterdir() if path.name.startswith(self.path.stem) and path.is_file()]

    def _find(self, paths: list[Path]) -> FileIO | None:
        """The file that has been read up to the position. Of several, the very same one is preferred."""
        matches: list[tuple[bool, int, Path]] = []
        for path in paths:
            with suppress(OSError), FileIO(path) as file:
                same = os.fstat(file.fileno()).st_ino == self._inode
                if fingerprint(file, self.offset) == self._print and (self.offset or same or path == self.path):
                    matches.append((not same, len(matches), path))
        return FileIO(min(matches)[2]) if matches else None

    def _give_up(self) -> None:
        self._begin(FileIO(self.path))
        self.say(f"{self.path} was replaced, and no plain copy of the old one lies beside it: reading from its start")

    def _begin(self, file: FileIO) -> None:
        self.file, self.offset, self._inode = file, 0, os.fstat(file.fileno()).st_ino
        self._print = self._known = [0, 0]  # up to all that was read, and up to its last whole line
        self.start_again()
