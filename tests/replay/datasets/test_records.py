"""Slips of the pen in the logs that `plan` and `costs` read."""

import numpy as np
import pandas as pd
import pytest

from models.core.errors import InputError
from models.core.history import Notation
from replay.datasets.records import Records
from replay.datasets.work_orders import OrderColumns, read_orders
from wearwatch.commands.planning.plans import make_plan


def log(asset="D", start="2018-01-01", count=200, every="7D"):
    dates = pd.date_range(start, periods=count, freq=every)
    return pd.DataFrame({"asset": asset, "date": dates, "activity": "belt"})


@pytest.fixture
def records(save):
    def read(*logs, **options):
        path = save(pd.concat(logs).to_csv(index=False))
        return Records(path, "asset", "date", [], Notation(), **options)

    return read


@pytest.mark.parametrize("slip", ["pump 7", "PUMP 7", "Pump7", "Pump  7", "Pump \uff17"])
def test_an_asset_in_another_case_or_spacing_is_the_same_and_is_named(records, slip):
    rows = log("Pump 7")
    rows.loc[0, "asset"] = slip
    found = records(rows)
    assert found.assets()[1] == ["Pump 7"] and f'"{slip}" as "Pump 7"' in found.notes[0]


@pytest.mark.parametrize("names", [("P-7", "P7"), ("007", "7"), ("P_07", "p 7")])
def test_names_that_only_look_alike_stay_apart_and_are_named(records, names):
    found = records(*map(log, names))
    assert len(found.assets()[1]) == 2 and '"{}" and "{}"'.format(*names) in found.notes[0]


def test_other_names_stay_apart_without_a_word(records):
    found = records(*map(log, ["1 11", "11 1", "111", "NA", "P1", "P10"]))
    assert (len(found.assets()[1]), found.notes) == (6, [])


@pytest.mark.parametrize("dates", [["2008-03-01"], ["2023-06-01"], ["2028-01-01", "2081-01-01"]])
def test_dates_years_from_an_assets_others_are_left_out_unless_asked_for(records, dates):
    rows, older = log(), log("E", "2005-01-01", 1000)
    rows.loc[100 : 99 + len(dates), "date"] = pd.to_datetime(dates)
    found = records(rows, older)
    assert len(found.rows) == 1200 - len(dates)
    assert "(line 102" in found.notes[0] and "--keep-dates" in found.notes[0]
    kept = records(rows, older, keep_dates=True)
    assert len(kept.rows) == 1200 and "Check the year" in kept.notes[0]
    assert kept.end == found.end == found.time.max()


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("row", [60, 190])
def test_a_date_one_year_out_is_kept_and_named(records, row, backward):
    rows = log()
    rows.loc[row, "date"] += pd.DateOffset(years=1)
    found = records(rows[::-1] if backward else rows)
    (note,) = found.notes
    assert len(found.rows) == 200 and f"(line {201 - row if backward else row + 2})" in note


def test_pauses_yearly_rows_and_rare_work_at_random_are_no_slips(records):
    assert not records(log(), log(start="2026-01-01"), log("E", count=12, every="YS")).notes
    days = np.random.default_rng(0).exponential(200, (300, 8)).cumsum(axis=1).astype(int)
    dates = np.datetime64("2015-01-01") + (days + np.arange(8)).ravel()
    rare = pd.DataFrame({"asset": np.repeat(np.arange(300), 8), "date": dates})
    assert len(records(rare).rows) == 2400


def test_slips_leave_a_plan_as_it_was(save):
    def plan(rows):
        columns = OrderColumns("asset", "date", "activity")
        return make_plan(read_orders(save(rows.to_csv(index=False)), columns, Notation())).plan

    rows = pd.concat([log(), log("E")], ignore_index=True)
    slipped = pd.concat([rows, log("F", "2031-01-01", 1)])
    slipped.loc[199, "asset"] = "d"
    assert plan(slipped) == plan(rows)


@pytest.mark.parametrize("clock", ["T00:30:00+01:00", "T22:00:00.000-0600", " 22:00 EST"])
def test_an_offset_moves_no_work_to_another_day(records, clock):
    rows = log()
    found = records(rows.assign(date=rows.date.dt.strftime("%Y-%m-%d") + clock))
    assert (found.time.astype("datetime64[ms]").astype("datetime64[D]") == rows.date).all()


@pytest.mark.parametrize("zero", ["00/01/1900", "1/0/1900", "00.01.1900 00:00"])
def test_excels_day_zero_is_no_date(records, zero):
    rows = log().astype(str)
    rows.loc[3, "date"] = zero
    assert records(rows).notes == ["Left out 1 row without a date (line 5)."]


def test_a_report_that_names_each_asset_once_is_refused_for_that(records):
    logs = [log(name) for name in "AB"]
    with pytest.raises(InputError, match="names each asset only once"):
        records(*(one.assign(asset=one.asset[:1]) for one in logs))


def test_costs_in_another_currency_are_named(records):
    found = records(log(count=5).assign(cost=["$5", "6 USD", "7", "€8", "$9"]))
    assert found.amounts("cost").tolist() == [5, 6, 7, 8, 9]
    found.check_currency("cost")
    assert "1 row in another currency at face value (line 5)" in found.notes[0]


def test_a_plan_knows_an_asset_without_the_zeros_that_sap_pads_it_with(save):
    path = save(pd.concat(map(log, ["000010001234", "07", "007"])).to_csv(index=False))
    plan = make_plan(read_orders(path, OrderColumns("asset", "date", "activity"), Notation())).plan
    assert [len(plan.history(name)[0]) for name in ("10001234", "07", "7")] == [200, 200, 0]
