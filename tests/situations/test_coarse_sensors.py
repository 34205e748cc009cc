"""Sensors that read in a few whole steps are watched like any other."""

import numpy as np
import pandas as pd
import pytest

from tests.situations.fans import Watch, changed, fan, train


def coarse(seed):
    table = fan(seed, duties=[0.8])
    return table.assign(vibration=table.vibration.round(1), bearing=(table.bearing / 3).round() * 3)


@pytest.fixture(scope="module", params=[None, -9999, 9999])
def bundle(request):
    table = coarse(0)
    if request.param:
        table.loc[np.arange(len(table)) % 50 < 2, ["vibration", "bearing"]] = request.param
    return train([table])


@pytest.mark.parametrize(
    ("channel", "times"), [("vibration", 10), ("vibration", 30), ("bearing", 3)]
)
def test_a_gross_fault_is_critical_within_three_readings(bundle, channel, times):
    table = changed(coarse(0)[:500], 400, **{channel: lambda x: x * times})
    assert 400 <= Watch(bundle).show(table).first("critical") <= 402


def test_a_placeholder_is_a_sensor_fault(bundle):
    (case,) = Watch(bundle).show(changed(coarse(0)[:500], 400, bearing=-9999)).cases()
    assert case.kind == "sensor"


def test_thirtyfold_vibration_is_no_sensor_fault_on_a_fine_sensor_either():
    table = changed(fan(0, 500, duties=[0.8]), 400, vibration=lambda x: x * 30)
    assert 400 <= Watch(train([fan(0, duties=[0.8])])).show(table).first("critical") <= 402


def cell(seed, sag=0.0):
    """A tenth of its readings or more are the same as the last."""
    volts = 2.25 - sag + np.random.default_rng(seed).normal(0, 0.002, 3000)
    return pd.DataFrame({"volts": volts.round(3), "hours": np.arange(3000) / 4})


def test_repeats_beyond_the_healthy_range_are_stuck_only_where_chance_cant_explain_them():
    bundle, table = train([cell(0)]), cell(1, 0.1 * (np.arange(3000) > 200))[:600]
    table.loc[299:305, "volts"] = [2.149, *[2.15] * 6]
    table.loc[306, "volts"], table.loc[500:, "volts"] = 2.151, 2.1
    wear, stuck = Watch(bundle).show(table).cases()
    assert (wear.kind, stuck.kind) == ("wear", "sensor") and 500 < stuck.opened < 515
