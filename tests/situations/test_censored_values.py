"""Values that hide part of the truth: at an end stop, or held by a historian's deadband."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from models.core.channels import deadband, end_stops, placeholders
from tests.situations.fans import Watch, train


def cooler(seed, peak, steps=1500):
    """Its valve is fully open from a load of 77, and its bypass is shut from 80."""
    random = np.random.default_rng(seed)
    load = 30 + (peak - 30) * np.sin(np.arange(steps) * np.pi / 96) ** 2
    load += random.normal(0, 1, steps)
    table = pd.DataFrame({"kw": 2 * load, "flow": load, "tag_3": 1.3 * load, "valve": 80 - load})
    table += random.normal(0, 1.5, table.shape)
    bounded = {name: table[name].clip(0, 100) for name in ("tag_3", "valve")}
    return table.assign(**bounded, hours=np.arange(steps) / 4)


@cache
def cooler_bundle(peak):
    return train([cooler(0, peak)])


@pytest.mark.parametrize(("trained_peak", "peak"), [(76, 84), (92, 92)])
def test_a_valve_may_rest_at_its_stop_while_the_load_calls_for_more(trained_peak, peak):
    assert Watch(cooler_bundle(trained_peak)).show(cooler(1, peak)).alerts == []


@pytest.mark.parametrize(("trained_peak", "peak"), [(76, 84), (92, 92)])
def test_a_valve_that_stays_at_its_stop_when_the_load_falls_is_named(trained_peak, peak):
    table = cooler(1, peak, 600)
    table.loc[340:, "tag_3"] = 100
    case = Watch(cooler_bundle(trained_peak)).show(table).cases()[0]
    assert 340 < case.reached("warning") < 375 and "tag_3 is high" in case.alerts[0].summary


def test_a_stop_is_where_readings_pile_up_or_a_percentage_ends():
    values = np.random.default_rng(0).normal(50, 8, 3000)
    np.testing.assert_equal(end_stops(3 * values, False), [np.nan, np.nan])
    np.testing.assert_equal(end_stops((3 * values).round(), False), [np.nan, np.nan])
    np.testing.assert_equal(end_stops((3 * values).clip(max=180), False), [np.nan, 180])
    np.testing.assert_equal(end_stops(values, False), [np.nan, 100])
    np.testing.assert_equal(end_stops(values, True), [0, 100])


def stored(values, band):
    kept = [values[0]]
    for value in values[1:]:
        kept.append(value if abs(value - kept[-1]) >= band else kept[-1])
    return np.array(kept)


def exported(seed, steps=2000, wear=0):
    random = np.random.default_rng(seed)
    speed = 80 + lfilter([1.2], [1, -0.98], random.normal(size=steps))
    vibration = speed / 40 + wear + random.normal(0, 0.04, steps)
    amps = speed / 2 + random.normal(0, 0.3, steps)
    table = {"speed": stored(speed, 2), "amps": stored(amps, 1), "vib": stored(vibration, 0.2)}
    return pd.DataFrame(table).assign(hours=np.arange(steps) / 4)


def test_what_a_deadband_holds_back_opens_nothing_and_a_rise_beyond_it_does():
    bundle = train([exported(0)])
    assert not any(Watch(bundle).show(exported(seed)).alerts for seed in range(1, 6))
    worn = exported(1, wear=0.8 * (np.arange(2000) > 500))
    assert 500 < Watch(bundle).show(worn).first("warning") < 520


def test_no_deadband_is_seen_in_set_speeds_rounding_or_a_pump_that_runs_briefly():
    random = np.random.default_rng(0)
    noise = random.normal(0, 0.4, 3000)
    assert deadband(exported(0).vib.to_numpy()) == pytest.approx(0.2, rel=0.1)
    assert deadband(random.choice([700.0, 900, 1500], 100).repeat(30)) == 0
    assert deadband((50 + np.cumsum(noise) / 10).round()) == 0
    assert deadband(np.where(np.arange(3000) % 8 == 0, 22 + noise, 0.3)) == 0


def test_the_far_end_of_a_channel_that_idles_at_0_is_no_placeholder():
    pitch = np.random.default_rng(0).normal(-1, 2, 3000).clip(0)
    pitch[:40], pitch[40:50] = 85, -9999
    assert placeholders(pitch) == [-9999]
