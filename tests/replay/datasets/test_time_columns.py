"""Tables that keep a time's parts, or its zone, in columns of their own."""

import numpy as np
import pandas as pd
import pytest

from models.core.errors import InputError
from models.core.history import Layout
from replay.datasets.histories import read_history
from tests.replay.samples import iso, lines

NOON = "2025-07-14 12:00"


def clocks(history):
    return [time[11:16] for time in iso(history)]


@pytest.mark.parametrize(
    ("name", "zone", "clock"),
    [
        ("Time zone", "Europe/Berlin", "10:00"),
        ("TimeZone", "america/new york", "16:00"),
        ("tz", "UTC+1", "11:00"),
        ("tz", "-5", "17:00"),
        ("TZ", "GMT-03:30", "15:30"),
        ("tz", "Z", "12:00"),
        ("Zeitzone", "MESZ", "10:00"),
        ("UTC offset", "+01:00", "11:00"),
        ("UTC offset", "01:00:00", "11:00"),
        ("UTC offset", "-00:30", "12:30"),
        ("utc_offset", "-0500", "17:00"),
        ("UTC offset (h)", "5.75", "06:15"),
        ("offset", "+02:00", "10:00"),
        ("zone", "Asia/Tokyo", "03:00"),
    ],
)
def test_a_column_of_zones_is_applied(read, capsys, name, zone, clock):
    history = read(lines(f"Date,{name},Time,x", f"2025-07-14,{zone},12:00,1"))
    assert (clocks(history), history.channels) == ([clock], ["x"])
    assert "left out" not in capsys.readouterr().err


def test_each_row_has_its_own_zone_and_the_repeated_hour_is_told_apart(read):
    zones = {"a": ["Europe/Berlin"] * 2, "b": ["CEST", "CET"], "c": ["-05:00", "-06:00"]}
    rows = [f"2025-10-26 02:30,{a},{zones[a][n]},{n}" for n in (0, 1) for a in zones]
    history = read(lines("time,pump,tz,x", *rows), asset="pump", timezone="Asia/Tokyo")
    assert clocks(history) == ["00:30", "01:30"] * 2 + ["07:30", "08:30"]


@pytest.mark.parametrize(
    "zone", ["CST", "IST", "Central Standard Time", "-300", "60", "Mars/X", ""]
)
def test_an_unclear_zone_is_refused_until_its_place_is_named(read, zone):
    table = lines("time,Time zone,x", f"{NOON},UTC,1", f"{NOON},{zone},2")
    with pytest.raises(InputError, match=rf'line 3: .*{zone}.*column "Time zone".*--timezone'):
        read(table)
    assert clocks(read(table, timezone="America/Chicago")) == ["12:00", "17:00"]


@pytest.mark.parametrize(
    ("header", "row", "options", "clock"),
    [
        ("time,tz", f"{NOON},EST", {}, "17:00"),
        ("time,tz", f"{NOON},EST", {"timezone": "America/New_York"}, "16:00"),
        ("time,tz", f"{NOON},EST", {"ignore": ["tz"]}, "12:00"),
        ("time,timezone", f"{NOON},", {}, "12:00"),
        ("time_utc,tz", f"{NOON},Europe/Berlin", {}, "12:00"),
        ("time,tz", f"{NOON}+01:00,CST", {}, "11:00"),
        ("time,tz", "1752494400,Europe/Berlin", {}, "12:00"),
        ("time,Time zone,UTC offset", f"{NOON},CST,+08:00", {}, "04:00"),
    ],
)
def test_which_of_several_zones_counts(read, header, row, options, clock):
    assert clocks(read(lines(f"{header},x", f"{row},1"), **options)) == [clock]


@pytest.mark.parametrize(
    ("header", "row"),
    [("Tx,Tz", "0,1"), ("Tz", "0.37"), ("offset,zone", "1,2"), ("year,month", "2020,5")],
)
def test_namesakes_stay_channels(read, header, row):
    history = read(lines(f"time,{header}", f"{NOON},{row}"))
    assert (clocks(history), history.channels) == (["12:00"], header.split(","))


@pytest.mark.parametrize(
    "table",
    [
        lines("time,tz,tag,value", f"{NOON},+02:00,a,1", "2025-07-14 11:00,+01:00,b,2"),
        lines("a time,a,b time,b,Time zone", f"{NOON},1,{NOON},2,+02:00"),
        lines("a time,tz,a,b time,tz,b", f"{NOON},+02:00,1,2025-07-14 11:00,+01:00,2"),
    ],
)
def test_zones_hold_for_single_tags(read, table):
    history = read(table)
    assert (clocks(history), history.values.tolist()) == (["10:00"], [[1, 2]])


def failed_at(read, save, zones, log, **options):
    rows = [f"2025-07-14 {hour:02}:00,{zones[hour > 20]},{hour}" for hour in range(24)]
    history = read(lines("time,tz,x", *rows), failures=str(save(log, "log.csv")), **options)
    return history.values[history.failure, 0].tolist()


def test_a_log_is_in_the_zone_of_the_historys_column_unless_it_has_its_own(read, save):
    zones = ["Europe/Berlin"] * 2
    assert failed_at(read, save, zones, lines("time", NOON)) == [12]
    assert failed_at(read, save, zones, lines("time,tz", f"{NOON},UTC")) == [14]
    assert failed_at(read, save, zones, lines("Year,Month,Day,Hour", "2025,7,14,9")) == [9]


def test_a_log_beside_several_zones_needs_its_own(read, save):
    zones = ["+02:00", "+01:00"]
    with pytest.raises(InputError, match=r"log\.csv, line 2: .* in several\. Give --timezone"):
        failed_at(read, save, zones, lines("time", NOON))
    assert failed_at(read, save, zones, lines("time", NOON), timezone="Europe/Berlin") == [12]
    assert failed_at(read, save, zones, lines("time", f"{NOON}Z")) == [14]


@pytest.mark.parametrize(
    ("header", "row", "time"),
    [
        ("Year,Month,Day", "2025,3,4", "04T00:00:00"),
        ("Day,Month,Year,Hour", "4,3,2025,6", "04T06:00:00"),
        ("Year,Month,Day,Hour", "2025,3,4,0", "04T00:00:00"),
        ("Year,Month,Day,Hour", "2025,3,4,24", "05T00:00:00"),
        ("Year,Month,Day,Hour", "2025,3,4,605", "04T06:05:00"),
        ("Year,Month,Day,Hour", "2025,3,4,6:05", "04T06:05:00"),
        ("year,month,day,hour,minute,second", "2025.0,3.0,4.0,6.0,5.0,7.25", "04T06:05:07"),
        ("YY,MM,DD,hh,mm", "25,03,04,06,05", "04T06:05:00"),
        ("Jahr,Monat,Tag,Stunde,Minute", "2025,März,4,6,5", "04T06:05:00"),
        ("Year,Month,Day,Time", "2025,Mar,4,6:05 PM", "04T18:05:00"),
        ("Year,Month,Day,Time", "2025,3,4,605", "04T06:05:00"),
        ("Year,Month,Day,Hour (UTC+1)", "2025,3,4,6", "04T05:00:00"),
        ("Year,Month,Day,Hour,tz", "2025,3,4,6,Europe/Berlin", "04T05:00:00"),
        ("Date,Hour,Minute", "2025-03-04,6,5", "04T06:05:00"),
    ],
)
def test_the_parts_of_a_time_are_joined(read, header, row, time):
    history = read(lines(f"{header},x", f"{row},1"))
    assert (iso(history), history.channels) == ([f"2025-03-{time}"], ["x"])


@pytest.mark.parametrize("time", [None, "Year", "day", "Hour"])
def test_any_part_names_the_time_and_hours_and_min_are_no_parts(read, time):
    rows = [f"2025,3,4,{hour},10,1,9,2020-01-01" for hour in (6, 7)]
    history = read(lines("Year,Month,Day,Hour,hours,min,max,installed", *rows), time=time)
    assert (clocks(history), history.channels) == (["06:00", "07:00"], ["hours", "min", "max"])


def test_a_whole_time_goes_before_its_parts(read):
    history = read(lines("logged,year,month,day,hour", "2025-03-04 06:30,2025,3,4,6"))
    assert clocks(history) == ["06:30"]


@pytest.mark.parametrize(
    "row", ["2025,2,30,6,0", "2025,3,4,6.25,0", "2025,3,4,6,0.25", "x,3,4,6,0"]
)
def test_parts_that_make_no_time_are_refused(read, row):
    with pytest.raises(InputError, match=r'line 4: .* "Year Month Day Hour Minute" is not a time'):
        read(lines("Year,Month,Day,Hour,Minute,x", "2025,1,1,0,0,1", "2025,1,2,0,0,1", f"{row},1"))


def test_typed_parts_and_zones_are_read_too(tmp_path):
    parts = {"year": 2025, "month": 3, "day": 4, "hour": [6.0, np.nan, 7.0], "utc_offset": -5}
    pd.DataFrame(parts | {"x": 1.5}).to_parquet(path := tmp_path / "pump.parquet")
    assert clocks(read_history([path], Layout())) == ["11:00", "12:00"]


def test_a_zero_among_excels_days_is_no_time_and_among_seconds_is_one(read):
    assert clocks(read(lines("time,x", "0,1", "45365.25,2", "45365.5,3"))) == ["06:00", "12:00"]
    assert clocks(read(lines("time,x", "0,1", "3600,2"))) == ["00:00", "01:00"]
