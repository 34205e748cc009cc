"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent.tables import decoding, delimited
from models.core.errors import InputError
from models.core.history import Layout, Notation
from replay.datasets.histories import read_history
from replay.tables.whole import Table
from tests.replay.samples import assert_holds, clean, iso


def csv(table, **how):
    return table.to_csv(index=False, **how)


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(text):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("pumps.csv", text)

    return binary(write)


def with_line(table, line, at):
    lines = csv(table).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]])


SAVED = {
    "plain": csv,
    "tabs": lambda t: csv(t, sep="\t"),
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "thousands": lambda t: csv(t.assign(speed=t.speed.map("{:,}".format))),
    "german thousands": lambda t: csv(
        t.assign(speed=t.speed.map("{:,}".format).str.translate({44: 46, 46: 44})),
        sep=";",
        decimal=",",
    ),
    "byte-order mark": lambda t: "\ufeff" + csv(t),
    "excel's hint": lambda t: "sep=;\r\n" + csv(t, sep=";", lineterminator="\r\n"),
    "carriage returns": lambda t: csv(t, lineterminator="\r"),
    "upper case": lambda t: csv(t.rename(columns=str.upper)),
    "spaces": lambda t: csv(t).replace(",", " , "),
    "all quoted": lambda t: csv(t, quoting=1),
    "empty rows": lambda t: csv(t).replace("\n", "\n\n,,,\n"),
    "title": lambda t: "Pump report,,,\nExported:,2024-04-01\n\n" + csv(t),
    "units": lambda t: with_line(t, ",,l/s,rpm", 1),
    "header again": lambda t: with_line(t, "time,pump,flow,speed", len(t) // 2),
    "comment": lambda t: with_line(t, "# sensor swapped, see log", len(t) // 2),
    "totals": lambda t: csv(t) + "Total,,12.5,99\nEnd of report\n",
    "trailing separator": lambda t: csv(t).replace("\n", ",\n"),
    "row numbers": lambda t: t.to_csv(),
    "remarks": lambda t: csv(t.assign(remark=['a 2" pipe,\nleaks', "fine"] * (len(t) // 2))),
    "unsorted": lambda t: csv(t.sample(frac=1, random_state=0)),
    "rows twice": lambda t: csv(pd.concat([t, t[:9]])),
    "day first": lambda t: csv(t, date_format="%d.%m.%Y %H:%M"),
    "american": lambda t: csv(t, date_format="%m/%d/%Y %I:%M:%S %p"),
    "month's name": lambda t: csv(t, date_format="%d-%b-%y %H:%M:%S"),
    "offset": lambda t: csv(t.assign(time=t.time.dt.tz_localize("UTC").dt.tz_convert("CET"))),
    "date and clock": lambda t: csv(t.assign(date=t.time.dt.date, time=t.time.dt.time)),
    "epoch seconds": lambda t: csv(t.assign(time=t.time.dt.as_unit("s").astype(int))),
    "epoch nanoseconds": lambda t: csv(t.assign(time=t.time.dt.as_unit("ns").astype(int))),
    "compact": lambda t: csv(t, date_format="%Y%m%d%H%M%S"),
    "excel days": lambda t: csv(
        t.assign(time=((t.time - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")).round(6))
    ),
    "dots throughout": lambda t: csv(t, date_format="%Y.%m.%d.%H.%M.%S"),
    "as in file names": lambda t: csv(t, date_format="%Y-%m-%d_%H-%M-%S"),
    "db2": lambda t: csv(t, date_format="%Y-%m-%d-%H.%M.%S.%f"),
    "units in cells": lambda t: csv(t.assign(flow=t.flow.map("{} m³/h".format))),
    "german units": lambda t: csv(
        t.assign(speed=t.speed.map("{} 1/min".format).str.replace(".", ",")), sep=";", decimal=","
    ),
    "joined exports": lambda t: csv(t[: len(t) // 2]) + csv(t[len(t) // 2 :].iloc[:, ::-1]),
    "unicode text": lambda t: csv(t, sep="\t").encode("utf-16"),
    "utf-16 without a mark": lambda t: csv(t).encode("utf-16-le"),
    "zeros after a power cut": lambda t: csv(t) + "\0" * 500,
    "web page": lambda t: t.astype(str).to_html(index=False),
    "sap list": lambda t: "-" * 40 + "\n|" + csv(t, sep="|").replace("\n", "|\n|") + "-" * 38 + "|",
    "gzip": lambda t: gzip.compress(csv(t).encode()),
    "zip": lambda t: zipped(csv(t)),
    "parquet": lambda t: binary(t.astype({"pump": "category"}).to_parquet),
    "parquet with index": lambda t: binary(t.set_index("time").to_parquet),
    "xlsx": lambda t: binary(lambda file: t.to_excel(file, index=False, startrow=2, startcol=1)),
    "long": lambda t: csv(t.melt(["time", "pump"], var_name="TagName", value_name="Value")),
}


@pytest.fixture(params=[40, 1200], ids=["one block", "many blocks"])
def table(request, monkeypatch):
    if request.param > 40:
        monkeypatch.setattr(delimited, "_FIRST_CHUNK", 3000)
        monkeypatch.setattr(decoding, "_PIECE", 20_000)
    return clean(request.param)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_same_readings(read, table, way):
    assert_holds(read(SAVED[way](table), asset="pump"), table)


def test_a_historians_words_are_missing_values_and_na_stays_an_asset(read, table):
    rows = np.arange(0, len(table), 7)
    worded = table.astype({"flow": object})
    worded.loc[rows, "flow"] = np.resize(["Bad", "I/O Timeout", "NA", "#DIV/0!", "inf"], len(rows))
    table.loc[rows, "flow"] = np.nan
    assert_holds(read(csv(worded), asset="pump"), table)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["°C", "m³/h", "Kühlung", "€", "µm"])
def test_windows_and_unicode_text_need_no_option(read, encoding, name):
    assert read(f"time,{name}\n2024-03-13,1\n".encode(encoding)).channels == [name]


def test_a_first_letter_far_into_a_file_tells_its_encoding(read, monkeypatch):
    monkeypatch.setattr(decoding, "_PIECE", 100)
    text = "time,pump,flow\n" + "2025-03-13,A,1\n" * 20 + "2025-03-13,Kühler,1\n"
    assert read(text.encode("cp1252"), asset="pump").assets == ["A", "Kühler"]


def test_a_named_code_page_leaves_unicode_files_as_they_are(save):
    text = "time,pump,flow\n2024-03-1{},Шлюз,1\n"
    files = [save(text.format(n).encode(e), f"{e}.csv") for n, e in enumerate(["cp1251", "utf-8"])]
    assert read_history(files, Layout(asset="pump", encoding="cp1251")).assets == ["Шлюз"]


def test_a_time_may_end_with_its_hour(read):
    history = read("time,flow\n06/01/14 00,1\n13/01/14 23,2\n")
    assert iso(history) == ["2014-01-06T00:00:00", "2014-01-13T23:00:00"]


def test_day_or_month_first_is_asked_and_not_guessed(read):
    content = "time,flow\n01/02/2024,1\n01/03/2024,2\n"
    with pytest.raises(InputError, match=r'line 2: "01/02/2024".*--dates dmy or --dates mdy'):
        read(content)
    assert iso(read(content, dates="dmy"))[0] == "2024-02-01T00:00:00"
    assert iso(read(content, dates="mdy"))[0] == "2024-01-02T00:00:00"


def test_a_leading_year_of_two_digits_is_not_taken_for_a_day(read):
    content = "time,flow\n24-01-15,1\n24-01-16,2\n"
    with pytest.raises(InputError, match="--dates ymd"):
        read(content)
    assert iso(read(content, dates="ymd"))[0] == "2024-01-15T00:00:00"


def test_one_file_settles_the_dates_of_the_others(save):
    files = [save(f"time,pump,flow\n{day}/02/2024,a,1\n", f"{day}.csv") for day in (11, 13)]
    assert iso(read_history(files, Layout(asset="pump")))[0] == "2024-02-11T00:00:00"


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_a_mark_that_could_be_either_is_asked_and_not_guessed(read, cell, point, comma):
    content = f"time;flow\n2024-03-13;{cell}\n"
    with pytest.raises(InputError, match=f'line 2: "{cell}".*--decimal'):
        read(content)
    assert read(content, decimal="point").values[0, 0] == np.float32(point)
    assert read(content, decimal="comma").values[0, 0] == np.float32(comma)


def test_local_times_keep_both_passes_of_the_hour_that_autumn_repeats(read):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    rows = [f"2024-10-27 {clock},{pump},{i}" for i, clock in enumerate(clocks) for pump in "ab"]
    history = read("time,pump,n\n" + "\n".join(rows), asset="pump", timezone="Europe/Berlin")
    assert iso(history)[0] == "2024-10-26T23:30:00"
    assert history.values[:, 0].tolist() == 2 * [0, 1, 2, 3, 4, 5]
    assert set(np.diff(history.time[:6])) == {30 * 60_000}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,flow\n", "no readings"),
        ("2024-03-13,1\n2024-03-14,2\n", "no row that names the columns"),
        ('{"time": "2024-03-13", "flow": 1}\n', "is JSON"),
        ('time flow temp\n"2024-03-13 06:00" 1 2\n', "separated by spaces"),
        ("time,flow,flow\n2024-03-13,1,2\n", 'named "flow"'),
        ("time,flow\n2024-03-13,1\n\n2024-02-30,2\n", 'line 4: "2024-02-30".*not a time'),
        ("time,flow\n2024-03-13 +01:00,1\n", "not a time"),
        ("time,flow\n2024-03-13,1\n2024-03-14,1,5\n", "line 3: has 3 cells"),
        ('time,flow,note\n2024-03-13,1,"open\n2024-03-14,2,x\n', "line 2: a quote is not closed"),
        ("start,end,flow\n2024-03-13,2024-03-14,1\n", "--time"),
        (gzip.compress(csv(clean()).encode())[:-30], "cut short"),
        (SAVED["parquet"](clean())[:-30], "damaged"),
        ('<?xml version="1.0"?><Workbook><Row/></Workbook>', "XML without a table"),
        ("<![x]><p>", "without a table"),
        (SAVED["parquet"](clean()).replace(b"007", b"0\xff7"), "damaged"),
        ("MIME-Version: 1.0\nX-Document-Type: Worksheet\n", "web archive"),
        (b"x" * 2**21, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_says_why(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data, 6), zipped], ids=["gzip", "zip"])
def test_a_compression_bomb_is_refused(read, pack, monkeypatch):
    monkeypatch.setattr("agent.tables.blocks.ALWAYS_UNPACKED", 2**20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(pack(b"time,flow\n" + b"2024-03-13,1\n" * 10**6))


def test_a_workbook_with_a_cell_in_the_far_corner_is_refused(read):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    with pytest.raises(InputError, match="limit of 30,000,000 cells"):
        read(binary(book.save))


def test_a_workbook_with_several_tables_asks_which_and_passes_over_a_cover(read):
    book = openpyxl.Workbook()
    book.active["A1"] = "Monthly report"
    for flow, title in enumerate(["North", "South"]):
        sheet = book.create_sheet(title)
        sheet.append(["time", "flow"])
        sheet.append(["2024-03-13", flow + 1.234])
        if not flow:
            assert read(binary(book.save)).values[0, 0] == np.float32(1.234)
    with pytest.raises(InputError, match=r'"North", "South".*--sheet'):
        read(binary(book.save))
    assert read(binary(book.save), sheet="south").values[0, 0] == np.float32(2.234)


def test_a_small_table_keeps_names_as_text_and_reads_money(save):
    path = save('Asset,Date,Cost\n007,3/4/2024,"$1,200.50"\n\nNA,,(20)\n')
    table = Table(path, Notation())
    assert (table.text("asset").tolist(), table.rows.lines.tolist()) == (["007", "NA"], [2, 4])
    assert table.numbers("cost").tolist() == [1200.5, -20]
    with pytest.raises(InputError, match='Did you mean "Cost"'):
        table.text("Costs")


CELLS = ["", "1", "1,5", "1.234", "-2e400", "Bad", '"', " ", "\0", "é", "2024-03-13", "1/2/24 9:00"]
CELLS += ["99999999999999999999", "2024-03-13T06:00:00+99", "10:00", "a", "# x", "Total", "\r"]
CELLS += ["5 kW", "1,5 W", "-", ".", "1e", "00.00.0000", "192", "time", "20240313", "$RT_OFF$"]
CELLS += ["\u2028"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["time;flow;pump", "time;tag;value", "date;time;x", "time;a;time;b", "time"]),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4).map(";".join), max_size=5),
    st.sampled_from([None, "Asia/Tokyo"]),
)
def test_any_cells_give_readings_or_a_message(read, header, rows, timezone):
    try:
        history = read("\n".join([header, *rows]), timezone=timezone)
    except InputError as error:
        assert "pumps.csv" in str(error)
    else:
        assert len(history) and not np.isinf(history.values).any()
        assert (np.diff(history.time) > 0).all()


def test_a_value_beyond_an_instruments_range_is_the_end_of_that_range(read):
    cells = ["3,5", ">25,5", "< 0,25", "≥30", "<Bad>"]
    history = read("time;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    np.testing.assert_array_equal(history.values[:, 0], [3.5, 25.5, 0.25, 30, np.nan])
