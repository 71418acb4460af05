"""One clean sample, saved in many ways, gives the same rows."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtrack.adapters.files import read

START = datetime(2026, 3, 11, 8, 30)
ROWS = [
    (key, START + timedelta(hours=7 * i), None if i == 4 else 990.25 + 1.5 * i + len(key))
    for i in range(15)
    for key in ("007", "pump")
]
EXPECTED = sorted(ROWS, key=lambda row: row[0])


def write(sep=",", time=str, number=str, missing="", header="sensor,time,pressure", rows=ROWS, quote=""):
    lines = [header.split(","), *([key, time(t), missing if y is None else number(y)] for key, t, y in rows)]
    return "".join(sep.join(quote + cell + quote for cell in line) + "\n" for line in lines)


def dated(pattern, **more):
    return write(time=lambda t: t.strftime(pattern), **more)


def comma(y):
    return str(y).replace(".", ",")


def insert(line, at=12):
    return "".join([*LINES[:at], line, *LINES[at:]])


def records():
    return [{"sensor": key, "time": t.isoformat(), "pressure": y} for key, t, y in ROWS]


def parquet(**types):
    columns = dict(zip(("sensor", "time", "pressure"), zip(*ROWS, strict=True), strict=True))
    file = io.BytesIO()
    pq.write_table(pa.table({name: pa.array(cells, types.get(name)) for name, cells in columns.items()}), file, 7)
    return file.getvalue()


def workbook(above=(), below=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [*above, ("sensor", "time", "pressure"), *ROWS, *below]:
        book.active.append(row)
    book.create_sheet("About", 0).append(["Made by the plant's logger"])
    book.save(file)
    return file.getvalue()


CLEAN = write()
LINES = CLEAN.splitlines(keepends=True)
TEXTS = {
    "clean": CLEAN,
    "semicolons": write(";"),
    "tabs": write("\t"),
    "bars": write("|"),
    "spaces": write(" ", datetime.isoformat, missing="NaN"),
    "aligned, with a space in the time": write("   ", missing="NaN"),
    "space after each comma": write(", "),
    "quoted": write(quote='"'),
    "quoted after spaces": write(", ", quote='"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "sep line": "sep=;\n" + write(";"),
    "comments": "# logger 4.2, 2026\n#\n" + insert("# recalibrated, 1, 2\n"),
    "commented header": "# " + CLEAN,
    "titles": "Pump report\nExported,2026-04-01\nSerial,1234,\n\n" + CLEAN,
    "units row": insert("-,UTC,kPa\n", 1),
    "rule under the header": insert("---,---,---\n", 1),
    "repeated header": insert(LINES[0]),
    "joined files": "\ufeff" + insert("\ufeff" + LINES[0]),
    "footer": CLEAN + "\nTotal,,30000.5\n30 rows\nMade by a logger, version 4, build 5, beta\n",
    "blank rows": insert("\n,,\n  \n"),
    "double spaced": CLEAN.replace("\n", "\n\n"),
    "no header": "".join(LINES[1:]),
    "upper case": write(header="SENSOR,TIME,PRESSURE"),
    "unusual names": write(header="Messstelle,Zeitpunkt,Druck"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "empty cells left out": CLEAN.replace(",\n", "\n"),
    "row numbers": "".join(f"{i - 1 if i else ''},{line}" for i, line in enumerate(LINES)),
    "notes": "".join(
        line[:-1] + (",note\n" if not i else ',"a,\n""b"""\n' if i % 3 else ",\n") for i, line in enumerate(LINES)
    ),
    "decimal commas": write(";", number=comma),
    "quoted decimal commas": write(number=comma, quote='"'),
    "thousands": write(number="{:,.2f}".format, quote='"'),
    "continental thousands": write(";", number=lambda y: f"{y:,.2f}".translate(str.maketrans(",.", ".,"))),
    "spaced thousands": write(";", number=lambda y: comma(f"{y:_.2f}").replace("_", "\u202f")),
    "exponents": write(number="{:+.6E}".format),
    "unit": write(number="{} kPa".format),
    "percent": write(number="{}%".format),
    **{f"missing as {word}": write(missing=word) for word in ("null", "NaN", "unavailable", "unknown", "#N/A")},
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "dotted": dated("%d.%m.%y %H:%M"),
    "year first": dated("%Y/%m/%d %H:%M:%S.%f"),
    "month's name": dated("%d-%b-%Y %H:%M"),
    "month's name first": dated("%B %d, %Y %H:%M", sep=";"),
    "compact": dated("%Y%m%dT%H%M%S"),
    "nanoseconds": dated("%Y-%m-%dT%H:%M:%S.000000001"),
    "two columns": dated("%d.%m.%Y,%H:%M", header="sensor,date,time,pressure"),
    "newest first": write(rows=ROWS[::-1]),
    "one key after the other": write(rows=EXPECTED),
    "json lines": "".join(json.dumps(record) + "\n" for record in records()),
    "nested json lines": "".join(json.dumps({"v": {"kpa": r.pop("pressure")}, **r}) + "\n\n" for r in records()),
}
BINARIES = {
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet(),
    "parquet of narrow types": parquet(pressure=pa.float32(), sensor=pa.dictionary(pa.int8(), pa.string())),
    "gzipped parquet": gzip.compress(parquet()),
    "xlsx": workbook(),
    "xlsx with title and footer": workbook([["Pump report"], []], [[], ["Total", None, 30000.5]]),
}


@pytest.mark.parametrize("name", [*TEXTS, *BINARIES])
def test_the_same_rows(load, name):
    result = load((TEXTS | BINARIES)[name])
    assert result.rows == EXPECTED
    assert result.summary.startswith("30 rows read, 2 missing, ")


@pytest.mark.parametrize("name", TEXTS)
def test_the_same_rows_across_blocks(load, small_blocks, name):
    assert load(TEXTS[name], key=2 if name == "row numbers" else "sensor" if "json" in name else 1).rows == EXPECTED


@pytest.mark.parametrize("name", ["crlf", "newest first", "json lines", *BINARIES])
def test_standard_input(monkeypatch, rows_of, name):
    content = BINARIES.get(name) or TEXTS[name].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert sorted(rows_of(read("-")), key=lambda row: row[0]) == EXPECTED


@pytest.mark.parametrize(
    "time",
    [
        lambda t: t.strftime("%Y-%m-%dT%H:%M:%SZ"),
        lambda t: t.strftime("%Y-%m-%d %H:%M:%S UTC"),
        lambda t: t.astimezone(timezone(timedelta(hours=1 + (t.day > 13)))).isoformat(),
        lambda t: t.astimezone(timezone(-timedelta(hours=3.5))).strftime("%d/%m/%Y %H:%M %z"),
        lambda t: str(t.timestamp()),
        lambda t: str(int(t.timestamp()) * 1000),
        lambda t: str(int(t.timestamp()) * 10**9),
    ],
)
def test_times_with_a_zone_are_the_same_instants(load, time):
    result = load(write(time=lambda t: time(t.replace(tzinfo=UTC))))
    assert result.rows == [(key, t.replace(tzinfo=UTC), y) for key, t, y in EXPECTED]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_and_then_read(load, encoding):
    content = write(header="sensor,time,°C" if encoding == "cp1252" else "sensor,time,C").encode(encoding)
    with pytest.raises(ValueError, match=r"line 1 is not UTF-8.*--encoding"):
        load(content)
    assert load(content, encoding=encoding).rows == EXPECTED


def test_a_marker_for_missing_readings(load):
    assert load(write(missing="-999.990"), missing="-999.99").rows == EXPECTED
    assert load(write(";", number=comma, missing="-999,99"), missing=-999.99).rows == EXPECTED
    assert load(write(missing="ERR"), missing=["x", "err"]).rows == EXPECTED
