"""Where a table starts and ends, in invented files that are laid out as loggers and monitoring tools write theirs."""

import io
from datetime import datetime
from uuid import UUID

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtrack.errors import InputError

VALUES = [21.5, 22.5, 23.5, 24.5]


def lines(row, values=VALUES):
    return "".join(row.format(i=i, n=i + 1, y=y, comma=str(y).replace(".", ",")) + "\n" for i, y in enumerate(values))


def labview(row, header="X_Value\tLoad\tComment", channels=1, values=VALUES):
    facts = {"Samples": "4", "Date": "2026/02/03", "Time": "08:15:00.25", "Y_Unit_Label": "Volts", "X0": "0.0E+0"}
    segment = "".join(f"{name}\t" + f"{cell}\t" * channels + "\n" for name, cell in (facts | {"Delta_X": "1"}).items())
    top = "LabVIEW Measurement\t\nWriter_Version\t2\nReader_Version\t2\nX_Columns\tOne\n***End_of_Header***\t\n\t\n"
    return f"{top}Channels\t{channels}\t\n{segment}***End_of_Header***\t\t\n{header}\n{lines(row, values)}"


def sar(half="", values=VALUES):
    banner = "Linux 5.15.0-91-generic (web1) \t02/03/2026 \t_x86_64_\t(2 CPU)\n\n"
    cpu = f"09:00:01{half}  CPU  %user  %idle\n" + lines("09:{n}0:01" + half + "  all  {y}  70.00", values)
    memory = f"09:00:01{half}  kbmemfree  kbavail  %memused\n" + lines("09:{n}0:01" + half + "  1000  2000  4{i}.00")
    disks = f"09:00:01{half}  DEV  tps\n" + lines(
        "09:{n}0:01" + half + "  sda  1.00\n09:{n}0:01" + half + "  sdb  2.00"
    )
    return f"{banner}{cpu}Average:  all  23.00  70.00\n\n{memory}Average:  1000  2000  41.50\n\n{disks}"


SADF = "# hostname;interval;timestamp;"
RDB = "# Survey\n#\n#\tTS\tparameter\n#\nagency_cd\tsite_no\tdatetime\ttz_cd\t{0}\t{0}_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
FILES = {
    "hobo": (
        '"Plot Title: 1234"\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 9)","Attached (LGR S/N: 9)","Stopped"\n'
        + lines("{n},02/13/26 0{n}:00:00 PM,{y},,"),
        {},
    ),
    "hobo without quotes or title": (
        "#,Date,Time,Temp,Batt\n" + lines("{n},02/13/26,0{n}:00:00 PM,{y},3.1"),
        {"value": "temp"},
    ),
    "hobo with short rows": (
        'Plot Title: a\n#,"Time, GMT+00:00",Temp,Coupler,Host\n' + lines("{n},2026-02-03 0{n}:00,{y}"),
        {},
    ),
    "hobo, padded by a spreadsheet": ("Plot Title: 7,,\n#,Zeitpunkt,Wert\n" + lines("{n},2026-02-03 0{n}:00,{y}"), {}),
    "hobo with semicolons": (
        '"Titel: 7"\n"Anz.";"Datum Zeit, GMT+01:00";"Temp., °C"\n' + lines("{n};13.02.26 0{n}:00:00;{comma}"),
        {"value": "3"},
    ),
    "labview": (labview("{i}.0\t{y}"), {}),
    "labview with decimal commas": (labview("{i},000000\t{comma}"), {}),
    "labview with commas": (labview("{i}.0\t{y}").replace("\t", ","), {}),
    "labview without times": (labview("\t{y}"), {}),
    "labview with three channels": (labview("{i}\t1.5\t{y}\t2.5\t", "X_Value\ta\tb\tc\tComment", 3), {"value": "b"}),
    "labview in two segments": (
        labview("{i}.0\t{y}", values=VALUES[:2])
        + "\t\nChannels\t1\t\nSamples\t2\t\nTime\t08:15:09\t\nX0\t2.0E+0\t\n***End_of_Header***\t\t\n"
        + "X_Value\tLoad\tComment\n2.0\t23.5\n3.0\t24.5\n",
        {},
    ),
    "sar": (sar(), {"value": "%user"}),
    "sar with AM": (sar(" AM"), {"value": "%user"}),
    "sar by position": (sar(), {"value": 3}),
    "sar across a restart": (
        "Linux 6.8 (a) \t2026-02-03 \t_x86_64_\t(2 CPU)\n\n08:55:00  LINUX RESTART\t(2 CPU)\n\n"
        "09:00:01  CPU  %user  %idle\n09:10:01  all  21.5  7.0\n09:20:01  all  22.5  7.0\nAverage:  all  22.0  7.0\n\n"
        "09:25:00  LINUX RESTART\t(2 CPU)\n\n09:30:01  CPU  %user  %idle\n"
        "09:40:01  all  23.5  7.0\n09:50:01  all  24.5  7.0\n",
        {"value": "%user"},
    ),
    "sadf": (
        f"{SADF}proc/s;cswch/s\n"
        + lines("a;60{i};2026-02-03 0{n}:00:01 UTC;{y};5.0")
        + f"{SADF}pswpin/s;pswpout/s\n"
        + lines("a;60{i};2026-02-03 0{n}:00:01 UTC;99.0;5.0", range(9)),
        {"value": "4"},
    ),
    "sadf, a later table": (
        f"{SADF}CPU;%user;%idle\n"
        + lines("a;600;177000{i}000;-1;9.5;5.0")
        + f"{SADF}runq-sz;ldavg-1\n"
        + lines("a;600;177000{i}000;1;{y}")
        + f"{SADF}proc/s;cswch/s\n"
        + lines("a;600;177000{i}000;1.0;99.0"),
        {"value": "ldavg-1"},
    ),
    "sadf across a restart": (
        f"{SADF}CPU;%user;%idle\n"
        + lines("a;600;2026-02-03 0{n}:00:01 UTC;-1;{y};5.0", VALUES[:2])
        + f"a;-1;2026-02-03 02:30:00 UTC;LINUX-RESTART\t(2 CPU)\n{SADF}CPU;%user;%idle\n"
        + lines("a;600;2026-02-03 1{n}:00:01 UTC;-1;{y};5.0", VALUES[2:]),
        {"value": "%user"},
    ),
    "rdb": (RDB.format("7_00060") + lines("USGS\t0101\t2026-02-03 0{i}:00\tEST\t{y}\tP"), {}),
    "four lines of heading": (
        '"TOA5","site","CR1000","1234","CR1000.Std.32","CPU:a.CR1","5678","Hourly"\n"TIMESTAMP","RECORD","AirT"\n'
        '"TS","RN","Deg C"\n"","","Avg"\n' + lines('"2026-02-03 0{i}:00:00",{i},{y}'),
        {},
    ),
    "a small table of facts above": (
        "latitude,longitude,elevation,timezone\n52.5,13.4,38.0,GMT\n\ntime,temperature (°C)\n"
        + lines("2026-02-03T0{i}:00,{y}"),
        {},
    ),
    "facts as numbers above numbers": ("rate,gain,offset\n100,2,0.5\nt,y\n" + lines("{i},{y}"), {}),
    "many facts": ("".join(f"setting{c},{i}\n" for i, c in enumerate("abcdefghij")) + "t,y\n" + lines("{i},{y}"), {}),
    "dated facts": ("Start,2026-02-01\nEnd,2026-02-09\nSerial,12\nsensor,date,y\n" + lines("a,2026-02-0{n},{y}"), {}),
    "facts like the rows": ("Serial,1234\nGain,2\nsensor,value\n" + lines("a,{y}"), {}),
    "statistics below": ("t,y\n" + lines("{i},{y}") + "\nstatistic,result\nmean,23\nmost,24.5\n", {}),
    "a line that only the user knows": (
        "t,a\n0,9\n1,9\n2,9\nt,b\n" + lines("1{i},{y}") + "t,c\n20,9\n",
        {"header_line": 5},
    ),
    "names that are numbers": ("Report\n0,850\n" + lines("{n},{y}"), {"header_line": 2, "value": "850"}),
    "a banner": ("baud 9600\n" + lines("{y}"), {}),
    "a stray quote or two": ('t,y,note\n0,21.5,"6 inch\n1,22.5,\n2,23.5,pipe 6"\n3,24.5,"why\n', {}),
    "stray quotes before the numbers": ('t,note,y\n0,,21.5\n1,"a,22.5\n2,b",23.5\n3,,24.5\n', {}),
    "stray quotes in the first cells": ('note,t,y\n,0,21.5\n"a,1,22.5\nb",2,23.5\n,3,24.5\n', {}),
    "ours again, with a space in its time": (
        "time y z\n2026-02-03 01:00 21.5 1\n2026-02-03 02:00 22.5 1\ntime v w\n2026-02-03 01:00 9 9\n"
        "time y z\n2026-02-04 01:00 23.5 1\n2026-02-04 02:00 24.5 1\n",
        {"value": "y"},
    ),
    "a note of two lines": ('t,y,note\n0,21.5,"see\npage 2, line 5"\n1,22.5,\n2,23.5,\n3,24.5,\n', {}),
    **{f"half written: {end}": ("time,y,z\n" + lines("{i},{y},1") + end, {"value": "y"}) for end in ("4", "4,2")},
    "half written: a time": ("y,date\n" + lines("{y},2026-02-0{n}") + "25.5,2026-02-", {}),
}


@pytest.mark.parametrize("name", FILES)
def test_the_rows_of_the_table_and_no_others(load, name):
    content, options = FILES[name]
    result = load(content, **options)
    assert result.values == VALUES
    assert result.summary.startswith("4 rows read, 0 missing")


@pytest.mark.parametrize("name", [name for name in FILES if name.startswith(("sar", "sadf", "hobo", "rdb"))])
def test_line_by_line_gives_the_same_rows(follow, name):
    content, options = FILES[name]
    assert [y for _, y in follow([content[:-1]] if "later" in name else content.splitlines(), **options)] == VALUES


def test_a_half_written_line_in_a_very_short_file(load):
    result = load("time,value\n1,20\n2,21\n3")
    assert result.values == [20, 21]
    assert "(unfinished last line): line 4" in result.summary


def test_the_afternoon_of_sar(load):
    content = "11:40:01 AM CPU %user\n11:50:01 AM all 1.5\n12:00:01 PM all 2.5\n\n"
    content += "12:00:01 PM CPU %user\n01:10:01 PM all 3.5\n"
    assert load(content).times == [42601, 43201, 47401]


def test_every_site_of_a_usgs_file_is_read_by_the_codes_of_its_columns(load, small_blocks):
    def site(number, columns, days):
        header = "\t".join(f"{number}{at}_{code}\t{number}{at}_{code}_cd" for at, code in enumerate(columns))
        cells = "\t".join(f"{value}\tA" for value in columns.values())
        rows = "".join(f"USGS\t0{number}\t2025-03-{day:02}\t{cells}\n" for day in days)
        formats = "5s\t15s\t20d" + "\t14n\t10s" * len(columns)
        return f"# site {number}\n#\nagency_cd\tsite_no\tdatetime\t{header}\n{formats}\n{rows}"

    flow, height = "00060_00003", "00065_00003"
    content = site(1, {flow: 100}, range(1, 21)) + site(2, {flow: 200}, range(1, 21))
    content += site(3, {height: 7, flow: 300}, range(3, 21)) + site(4, {height: 8}, range(1, 3))
    assert load(content, value="10_00060_00003").values == [100] * 20 + [200] * 20 + [300] * 18 + [None] * 2


@pytest.mark.parametrize("banner", ["logger v1.2 booting", "rst:POWERON,boot:FAST_FLASH,mode:DIO"])
def test_a_banner_between_rows_is_set_aside(load, small_blocks, banner):
    rows = [f"2026-03-01T10:{i:02}:00,{i}.5\n" for i in range(60)]
    result = load("time,temp\n" + "".join(row + f"{banner}\n" * (i % 7 == 6) for i, row in enumerate(rows)))
    assert result.values == [i + 0.5 for i in range(60)]
    assert "8 set aside (words between rows)" in result.summary


def test_another_table_is_passed_over_across_blocks_and_until_ours_comes_again(load, small_blocks):
    def day(date):
        first = f"{SADF}a;b\n" + lines(f"h;60;2026-02-{date} 10:{{i:02}}:00 UTC;{{y}};1", range(30))
        return first + f"{SADF}c;d\n" + lines(f"h;60;2026-02-{date} 10:{{i:02}}:00 UTC;999;1", range(30))

    result = load(day("03") + day("04"), value="a")
    assert result.values == [*range(30)] * 2
    assert "60 set aside (another table" in result.summary


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,y\n" + lines("{i},{y}") + "t,temp\n" + lines("1{i},{y}"), "line 6.*--header-line"),
        (
            "".join(
                RDB.format(f"gauge{site}") + lines(f"USGS\t{site}\t2026-{site}-0{{n}}\tEST\t{{y}}\tP")
                for site in (11, 12)
            ),
            "line 15.*--header-line",
        ),
        (lines("disk,host=a used={y},free=3i 177000000{i}000000000"), "line protocol"),
        ("name,value\na,0.5\nb,oops\na,2.5\nb,3.5\n", "line 3.*'oops'"),
        ("t,unit,y\n1,a,5\nlost,the,link\n1,b,6\n2,a,5\n", "line 3.*'lost'"),
        (lines("temperature value={y}"), "line protocol"),
        ("# HELP up Is it up.\n# TYPE up gauge\nup 1\n# TYPE load gauge\nload 95\n", "Prometheus metrics"),
        (lines('disk_used{{mount="/{i}"}} {y}'), "Prometheus metrics"),
    ],
    ids=range(8),
)
def test_what_is_not_one_table_is_refused_by_name(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("line", "message"), [(0, "from 1 to"), (2, "no header on line 2"), (99, "no header on line 99")]
)
def test_a_wrong_header_line(load, line, message):
    with pytest.raises(InputError, match=message):
        load("title\n\nt,y\n1,2\n", header_line=line)


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


MOMENTS = [
    datetime(2026, 2, 13, 18, 10, 5),
    datetime(2026, 2, 13, 23, 30),
    datetime(2026, 2, 14),
    datetime(2026, 2, 14, 6),
]


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y;%H.%M.%S",
        "%d.%m.%Y;%H.%M.%S",
        "%Y-%m-%d 00:00:00;%H:%M:%S",
        "%m/%d/%Y 12:00:00 AM;%I:%M:%S %p",
        "xlsx",
    ],
)
def test_date_and_time_apart(load, form):
    content = "Date;Time;T\n" + "".join(f"{moment:{form}};1,5\n" for moment in MOMENTS)
    book = sheet(["Date", "Time", "T"], *([moment.date(), moment.time(), 1.5] for moment in MOMENTS))
    assert load(saved(book) if form == "xlsx" else content).times == MOMENTS


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("time,y\n13.02.2026 18.00.00,1\n13.02.2026 19.30.00,2\n", datetime(2026, 2, 13, 19, 30)),
        ("Date,Time,y\n13/02/2026,18.00,1\n13/02/2026,19.30,2\n", datetime(2026, 2, 13, 19, 30)),
        ("Time,y\n18.00.00,1\n19.30.00,2\n", 70200),
        (saved(sheet(["Time", "y"], *([moment.time(), 1] for moment in MOMENTS[:2]))), 84600),
    ],
    ids=range(4),
)
def test_other_clocks(load, content, last):
    assert load(content).times[-1] == last


def test_cells_as_spreadsheets_save_them(load):
    result = load("time,y\n46098.5,1\n46098.75,#DIV/0!\n46099,#VALUE!\n46099.25,4\n")
    assert (result.values, result.times[0]) == ([1, None, None, 4], 46098.5)
    assert "--epoch excel" in result.recording.choice()
    book = sheet(["old", "table"], [1, 2], [2, 3], [3, 4], ["t", "y"], *enumerate(VALUES))
    book.active["XFD90000"].border = openpyxl.styles.Border(left=openpyxl.styles.Side("thin"))
    assert load(saved(book), header_line=5).values == VALUES


@pytest.mark.parametrize(
    ("kind", "cells", "keys"),
    [
        (pa.uuid(), [UUID(int=i << 127).bytes for i in (0, 1)], [str(UUID(int=i << 127)) for i in (0, 1)]),
        (pa.binary(16), [UUID(int=i << 127).bytes for i in (0, 1)], [str(UUID(int=i << 127)) for i in (0, 1)]),
        (pa.binary(), [b"\xff\x01", b"pump"], ["0xff01", "pump"]),
        (pa.dictionary(pa.int8(), pa.binary()), [b"\xfe", b"\xff"], ["0xfe", "0xff"]),
    ],
    ids=["uuid", "16 bytes", "bytes", "dictionary"],
)
def test_binary_keys(load, kind, cells, keys):
    pq.write_table(
        pa.table({"device": pa.array(cells * 2, kind), "t": [1, 1, 2, 2], "y": VALUES}), file := io.BytesIO()
    )
    assert load(file.getvalue()).keys == sorted(keys * 2)
