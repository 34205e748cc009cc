"""Made-up logs of failures, which name assets and times otherwise than their histories do."""

import pandas as pd
import pytest

from models.core.arrays import HOUR, NEVER
from models.core.errors import InputError
from models.core.history import Layout
from replay.datasets.histories import read_history
from replay.datasets.periods import read_faults
from tests.replay.samples import iso, lines


def history(assets=("P-101", "P-102"), zone=None):
    times = pd.date_range("2025-03-01", "2025-03-20", freq="h", tz=zone)
    return pd.concat(pd.DataFrame({"time": times, "pump": name, "flow": 1.5}) for name in assets)


@pytest.fixture
def failures(save):
    def place(*log, table=None, parquet=False):
        table = history() if table is None else table
        path = save(table.to_parquet(), "h.parquet") if parquet else save(table.to_csv(index=False))
        layout = Layout(asset="pump", failures=str(save(lines(*log), "log.csv")))
        read = read_history([path], layout)
        read = read.take(read.failure)
        return [f"{read.assets[a]} {t[8:13]}" for a, t in zip(read.asset, iso(read), strict=True)]

    return place


@pytest.mark.parametrize("heading", ["pump", "Aggregat"])
@pytest.mark.parametrize("name", ["p101", "P 101", "P_0101", "P.101"])
def test_an_asset_is_found_under_another_spelling(failures, capsys, heading, name):
    assert failures(f"{heading},time", f"{name},2025-03-14 14:20") == ["P-101 14T14"]
    assert f'"{name}" as "P-101"' in capsys.readouterr().err


def test_of_like_names_only_the_closest_counts(failures, capsys):
    log = "pump,time", "p-7,2025-03-14 14:20", "P07,2025-03-15 14:20"
    assert failures(*log, table=history(["P-7", "P7"])) == ["P-7 14T14"]
    said = capsys.readouterr().err
    assert 'no asset "P07"' in said and 'kept apart the assets "P7" and "P-7"' in said


def test_hours_that_look_like_ids_are_not_taken_for_them(failures):
    log = "pump,time,hours", "1,2025-03-14 14:20,2", "1,2025-03-16 14:20,3"
    assert failures(*log, table=history("123")) == ["1 14T14", "1 16T14"]
    with pytest.raises(InputError, match="no column says which asset"):
        failures("Aggregat,time,hours", *log[1:], table=history("123"))


def test_a_lone_asset_does_not_get_the_failures_of_others(failures):
    log = "ASSETNUM,time", "P-555,2025-03-14 14:20", "p101,2025-03-16 14:20"
    assert failures(*log, table=history(["P-101"])) == ["P-101 16T14"]
    with pytest.raises(InputError, match='no asset "P-555", "p101"'):
        failures(*log, table=history(["export"]))


def test_a_row_without_an_asset_is_named(failures, capsys):
    failures("pump,time", "P-101,2025-03-14 14:20", ",2025-03-15 14:20")
    assert 'line 3: "pump" is empty' in capsys.readouterr().err


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize(
    ("zone", "hours"), [("America/Chicago", (20, 19)), ("Asia/Tokyo", (5, 5)), ("UTC", (14, 14))]
)
def test_a_log_is_in_the_zone_that_the_historys_offsets_show(failures, parquet, zone, hours):
    log = "pump,time", "P-101,2025-03-08 14:20", "P-101,2025-03-10 14:20"
    found = failures(*log, table=history(zone=zone), parquet=parquet)
    assert found == [f"P-101 08T{hours[0]:02}", f"P-101 10T{hours[1]:02}"]


def test_beside_offsets_of_two_places_a_log_must_state_its_own(failures):
    table = pd.concat([history("A", "Asia/Tokyo"), history("B", "America/Chicago")])
    with pytest.raises(InputError, match="the history is in several"):
        failures("pump,time", "A,2025-03-14 14:20", table=table)
    assert failures("pump,time", "A,2025-03-14 14:20+09:00", table=table) == ["A 14T05"]


@pytest.mark.parametrize(
    ("header", "row", "hour"),
    [
        ("Year,Month,Day,Hour,Repaired", "2025,3,14,14,2025-03-18 10:00", 14),
        ("Year,Month,Day,Entered on", "2025,3,14,2025-03-18", 23),
        ("Reported,Year,Month,Day", "2025-03-14 14:20,2025,3,14", 14),
        ("Reported Date,Actual Start", "3/14/25 2:20 PM,3/16/25 8:00 AM", 14),
        ("Actual Start,Actual Finish", "3/14/25 2:20 PM,3/16/25 8:00 AM", 14),
        ("Malfunct. start,Malfunct.end,Start Malfn (T)", "14.03.2025,17.03.2025,14:20:00", 14),
        ("Failure date,Repair time", "14.03.2025,02:30", 23),
        ("time", "2025-03-14T00:00:00+01:00", 22),
    ],
)
def test_a_failure_is_placed_where_it_began(failures, header, row, hour):
    assert failures(f"pump,{header}", f"P-101,{row}") == [f"P-101 14T{hour}"]


@pytest.mark.parametrize(("header", "gap"), [("time", " "), ("Date,Time", ",")])
def test_a_day_among_exact_times_is_a_day_and_a_written_midnight_is_not(failures, header, gap):
    rows = [f"P-101,2025-03-1{n}{gap}{clock}" for n, clock in ((2, "14:20"), (4, ""), (6, "00:00"))]
    assert failures(f"pump,{header}", *rows) == ["P-101 12T14", "P-101 14T23", "P-101 16T00"]


def test_a_failure_that_is_logged_days_into_the_last_stop_counts(failures):
    table = history()
    table["running"] = table["time"] < "2025-03-14 15:00"
    assert failures("pump,time", "P-101,2025-03-17 08:00", table=table) == ["P-101 14T14"]


def test_each_fault_ends_with_its_day_or_at_its_time_or_lasts(read, save):
    ends = "2025-03-16", "2025-03-16 10:00", "00.00.0000"
    path = save(lines("Equipment,start,end", *(f"p101,2025-03-14,{end}" for end in ends)), "f.csv")
    periods = read_faults(path, read(history().to_csv(index=False), asset="pump"), Layout())
    assert [(one.asset, (one.end - one.start) // HOUR) for one in periods[:2]] == [
        ("P-101", 71),
        ("P-101", 58),
    ]
    assert periods[2].end == -NEVER
