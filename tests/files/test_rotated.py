"""A followed file that is rotated under the names in common use, packed or not, while `watch` runs or is down."""

import bz2
import gzip
import json
import lzma
import os

import pyarrow as pa
import pytest

from streamtrack.adapters.files import ReadOptions
from streamtrack.adapters.live.sources import Counts, Inlet
from streamtrack.adapters.live.sources.file import GrowingFile
from streamtrack.errors import InputError

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
PACKERS[".zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)


class Log:
    def __init__(self, folder):
        self.path, self.written, self.read = folder / "log.csv", 0, []
        self.write()
        self.source = GrowingFile(self.path, ReadOptions(), Inlet(None, Counts(), print))
        self.look()

    def write(self):
        header = "" if self.path.exists() else "t,y\n"
        with self.path.open("a") as file:
            file.write(header + "".join(f"{t},{t}\n" for t in range(self.written, self.written + 3)))
        self.written += 3
        os.utime(self.path, (1.7e9 + self.written,) * 2)

    def rotate(self, names):
        """The file takes each name in turn, and a new one is begun."""
        for name in names:
            self.write()
            target = self.path.with_name(name)
            self.path.rename(plain := target.with_suffix("") if target.suffix in PACKERS else target)
            if target.suffix in PACKERS:
                target.write_bytes(PACKERS[target.suffix](plain.read_bytes()))
                plain.unlink()
        self.write()

    def look(self, restart=False):
        for _ in range(12):
            if restart:
                position = json.loads(json.dumps(self.source.position))
                self.source.close()
                self.source = GrowingFile(self.path, ReadOptions(), Inlet(position, Counts(), print))
            self.read += [y for _, batch in self.source.poll(0) for y in batch.readings.tolist()]
        return self.read


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    yield log
    log.source.close()


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        "log-20260301.csv log-20260302.csv",
        "log_2026-03-01.csv log_2026-03-02.csv.gz log_2026-03-03.csv",
        "log.2.csv log.1.csv",
        "log.1.csv log.2.csv log.3.csv",
        "log-1.csv log-2.csv",
        "log.csv.2.gz log.csv.1",
        "log.csv.10.gz log.csv.9.gz log.csv.8",
        "log.csv.3.xz log.csv.2.bz2 log.csv.1.zst",
        "log.csv-20260301.gz log.csv-20260302.gz",
    ],
)
def test_every_row_is_read_once_and_in_order(log, names, restart):
    log.rotate(names.split())
    assert log.look(restart) == list(range(log.written))


@pytest.mark.parametrize("restart", [False, True])
def test_older_files_and_other_logs_are_left_alone(log, restart):
    log.path.with_name("log.csv.3.gz").write_bytes(gzip.compress(b"t,y\n-2,-2\n"))
    log.rotate(["log.csv.2.gz", "log.csv.1"])
    log.path.with_name("log_2.csv").write_text("t,y\n99,99\n")
    assert log.look(restart) == list(range(log.written))


def test_the_files_after_one_that_is_gone_are_read(log):
    log.rotate(["gone", "log.csv.1"])
    log.path.with_name("gone").unlink()
    assert log.look(restart=True) == [0, 1, 2, *range(6, log.written)]


def test_a_damaged_file_is_named(log):
    log.rotate(["log.csv.2", "log.csv.1.gz"])
    log.path.with_name("log.csv.1.gz").write_bytes(b"\x1f\x8b cut")
    with pytest.raises(InputError, match=r"log\.csv\.1\.gz cannot be unpacked"):
        log.look()
