"""The engine with trained models, on the simulated plant."""

import csv
import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.messages.events import encode_event
from agent.messages.readings import Event
from models.core.arrays import DAY, HOUR
from replay.offline.scoring import offline_fleet, score_history
from replay.simulator import simulate_plant


@pytest.fixture(scope="module")
def fleet():
    return offline_fleet("builtin:plant")


@pytest.fixture(scope="module")
def plant():
    return simulate_plant(11, assets=6, days=40)


@pytest.fixture(scope="module")
def healthy():
    return simulate_plant(12, assets=3, days=40, wears=False).history


def run(fleet, chunks, events=()):
    outcomes = [outcome for _, outcome in score_history(fleet, chunks, events)]
    scores = {k: np.concatenate([o.scores[k] for o in outcomes]) for k in outcomes[0].scores}
    return scores, [alert for outcome in outcomes for alert in outcome.alerts]


def gist(alerts):
    return sorted((a.id, a.status, a.time, a.severity, a.evidence.models) for a in alerts)


def wear(alerts):
    return [a for a in alerts if a.kind == "wear" and a.severity != "info"]


@settings(max_examples=12)
@given(cuts=st.sets(st.integers(1, 5000), min_size=1, max_size=25))
def test_scores_and_alerts_do_not_depend_on_the_cuts(fleet, plant, cuts):
    history = plant.history.take(np.argsort(plant.history.time, kind="stable"))
    scores, alerts = run(fleet, [history], plant.events)
    chunks = [history.take(slice(*pair)) for pair in pairwise([0, *sorted(cuts), None])]
    cut_scores, cut_alerts = run(fleet, chunks, plant.events)
    assert wear(alerts)
    assert {one.id: one for one in cut_alerts} == {one.id: one for one in alerts}
    for name, column in scores.items():
        np.testing.assert_array_equal(cut_scores[name], column, err_msg=name)


def test_healthy_machines_that_stop_and_change_load_open_no_case(fleet, healthy):
    assert wear(run(fleet, [healthy])[1]) == []


def test_a_standstill_is_seen_without_a_running_channel(fleet, healthy):
    values = healthy.values.copy()
    values[:, healthy.channels.index("running")] = np.nan
    no_counter = np.full(len(healthy), np.nan)
    assert wear(run(fleet, [replace(healthy, values=values, usage=no_counter)])[1]) == []


@pytest.mark.parametrize("fault", ["held", 0, -9999])
def test_any_sensor_that_fails_is_a_sensor_case_and_not_wear(fleet, healthy, fault):
    running = healthy.values[:, healthy.channels.index("running")] == 1
    one = healthy.take(running & (healthy.asset == 0))
    watched = zip(fleet.bundle.profile.channels, fleet.bundle.profile.limits.repeats, strict=True)
    for channel in [name for name, repeats in watched if repeats]:
        values, column = one.values.copy(), one.channels.index(channel)
        values[200:, column] = values[200, column] if fault == "held" else fault
        alerts = run(fleet, [replace(one, values=values)])[1]
        assert wear(alerts) == [], channel
        assert [a.evidence.sensors[0].channel for a in alerts if a.kind == "sensor"] == [channel]


def test_an_asset_met_already_worn_is_not_its_own_baseline(fleet, plant):
    end = int(np.flatnonzero(plant.history.failure)[-1]) + 1
    scores, alerts = run(fleet, [plant.history.take(slice(end - 60, end))])
    assert wear(alerts)[0].evidence.sensors
    assert scores["rul"][-1] < fleet.bundle.rul.cap / 4


@pytest.mark.parametrize("channel", ["flow", "pressure", "current", "motor_temp"])
def test_a_sudden_fault_that_training_never_saw_opens_a_case(fleet, healthy, channel):
    one = healthy.take(healthy.asset == 0)
    values = one.values.copy()
    values[500:, one.channels.index(channel)] *= 0.6
    assert wear(run(fleet, [replace(one, values=values)])[1])


def test_scores_stay_sane_in_a_run_far_longer_than_any_in_training(fleet):
    scores, alerts = run(fleet, [simulate_plant(13, assets=1, days=2000, wears=False).history])
    assert wear(alerts) == []
    assert np.nanmedian(scores["rul"][-1000:]) > 0.9 * fleet.bundle.rul.cap


def test_the_command_writes_a_row_a_reading_and_applies_events(wearwatch, plant, tmp_path):
    plant.write(tmp_path)
    out, alerts, events = tmp_path / "out.csv", tmp_path / "alerts.jsonl", tmp_path / "told.jsonl"
    command = [
        "score",
        "builtin:plant",
        tmp_path / "readings.csv",
        "--out",
        out,
        "--alerts",
        alerts,
    ]
    wearwatch(*command)
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert len(rows) == len(plant.history)
    assert ",".join(rows[0]) == (
        "asset,time,anomaly,anomaly_score,health_state,rul,rul_low,rul_high,failure_risk"
    )
    assert rows[0]["anomaly"] == rows[0]["anomaly_score"] == ""
    first = json.loads(alerts.read_text().splitlines()[0])

    time = int(np.datetime64(first["time"].rstrip("Z"), "ms").astype(int)) + HOUR
    typed = first["asset"].upper().replace("-0", " ")
    told = Event(id="1", fleet="plant", asset=typed, time=time, kind="shelve", until=time + DAY)
    events.write_bytes(encode_event(told) + b"\n\n")
    wearwatch(*command, "--events", events)
    assert any(json.loads(line)["shelved_until"] for line in alerts.read_text().splitlines())

    written = out.read_bytes()
    assert "--fleet" in wearwatch(*command, "--events", events, "--fleet", "x", ok=False).stderr
    events.write_text("{}\n")
    assert "line 1" in wearwatch(*command, "--events", events, ok=False).stderr
    assert out.read_bytes() == written


def test_threads_give_the_result_of_one_engine(fleet, plant, monkeypatch):
    scores, alerts = run(fleet, [plant.history], plant.events)
    monkeypatch.setattr("replay.offline.scoring._ASSETS_A_THREAD", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    shared_scores, shared_alerts = run(fleet, [plant.history], plant.events)
    assert gist(shared_alerts) == gist(alerts)
    np.testing.assert_allclose(shared_scores["rul"], scores["rul"], rtol=1e-3)
