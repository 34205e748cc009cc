"""Names that come once or a few times cost little, and keep no machine out."""

import json
from collections import Counter

import pytest

from agent.config.fleet import Fleet, load_fleet
from agent.config.keys import FleetConfig
from agent.engine.engine import Engine
from tests.agent.engine.rig import event
from tests.agent.intake.plant import Plant, learning, shaped, story, values_at

CROWD = 10


@pytest.fixture(autouse=True)
def small_crowd(monkeypatch):
    monkeypatch.setattr(Fleet, "crowd", CROWD)


def shown(plant):
    return set(plant.scorers[0].engines["pumps"].table().asset)


@pytest.mark.parametrize("fleet", [shaped, learning, lambda **more: shaped("umh", **more)])
def test_a_flood_of_names_is_forgotten_and_real_machines_are_not(fleet):
    plant = Plant(fleet(max_assets=40), partitions=1)
    hours = {"old": range(200), "rare": [0, 1, 190], "new": range(90, 200), "weekly": [20, 188]}
    for hour in range(200):
        for asset in (asset for asset, some in hours.items() if hour in some):
            plant.send(asset, hour)
        for number in range(4):
            plant.send(f"{hour}-{number}", hour)
        plant.cycle(1)
        if hour in (50, 90, 150):
            plant.restart_scorers()
    (scorer,), engine = plant.wait().scorers, plant.scorers[0].engines["pumps"]
    assert {asset: plant.hours(asset) for asset in hours} == {
        asset: list(some) for asset, some in hours.items()
    } | {"weekly": [188]}
    assert len(engine) < 2 * CROWD and {"old", "rare", "new"} <= shown(plant) <= set(hours)
    assert {alert.asset for alert in plant.alerts} <= set(hours)
    assert {rejection.reason for rejection in plant.rejections} == {"seen_once"}
    if plant.layout == "native":
        assert plant.counts["scored"] + len(plant.rejections) + scorer.held == 800 + 315


@pytest.mark.parametrize(("layout", "times"), [("native", 2), ("native", 5), ("umh", 2)])
def test_names_that_come_a_few_times_leave_room_for_a_new_machine(layout, times):
    def run(restarts):
        plant = Plant(shaped(layout, max_assets=20), partitions=1)
        for hour in range(130):
            names = ["pump-1", f"job-{hour // times}"] + ["died"] * (hour < 3)
            for asset in names + ["pump-2"] * (hour >= 110):
                plant.send(asset, hour, values_at(hour, 2.0 if asset == "pump-2" else 0.1))
            plant.cycle(1)
            if hour in restarts:
                plant.restart_scorers()
        return plant.wait(6, every=3)

    plant = run(())
    assert plant.hours("pump-2") == list(range(110, 130))
    assert {("pump-2", "wear"), ("died", "silence")} <= {(a.asset, a.kind) for a in plant.alerts}
    assert {reason for reason, _ in plant.reasons()} == {"seen_once"}
    assert len(plant.scorers[0].engines["pumps"]) < 15
    recovered = run((20, 60, 112))
    assert (recovered.reasons(), shown(recovered)) == (plant.reasons(), shown(plant))
    assert recovered.rows("pump-2") == plant.rows("pump-2")


def test_machines_that_report_or_have_reported_for_long_hold_up_no_new_one():
    plant = Plant(shaped(max_assets=8), partitions=1)
    for hour in range(40):
        for asset in "ABC" * (hour < 6) + "D" + "EFG" * (hour >= 37) + "H" * (hour == 39):
            plant.send(asset, hour)
        plant.cycle(1)
    assert plant.hours("H") == [39]


def test_a_full_fleet_refuses_a_machine_until_the_limit_is_raised():
    def run(plant, hours):
        for hour in hours:
            for asset in "ABC":
                plant.send(asset, hour)
            plant.cycle(1)
        return plant.wait(6, every=3)

    full = run(Plant(shaped(max_assets=2), partitions=1), range(3))
    refused = {(one.reason, json.loads(one.message)["asset"]) for one in full.rejections}
    assert refused == {("too_many_assets", "C")}
    mended = Plant(shaped(max_assets=3), partitions=1, now=full.now)
    mended.scorers = full.scorers
    assert run(mended.restart_scorers(), [3, 4]).hours("C") == [3, 4] and not mended.rejections


def test_a_large_fleet_loses_no_reading_and_has_the_same_alerts(monkeypatch):
    def run():
        plant = Plant(sources=2, partitions=1)
        for hour in range(9):
            for number in range(60):
                plant.send(f"m{number}", hour, values_at(hour, 2 * (number % 2)), number % 2)
            plant.cycle(1, most=20).cycle(1).restart_scorers()
        return plant.wait()

    crowded = run()
    monkeypatch.setattr(Fleet, "crowd", 1000)
    assert story(crowded.alerts) == story(run().alerts)
    assert len({alert.asset for alert in crowded.alerts}) == 30
    assert crowded.counts["scored"] == 540 and not crowded.rejections


def test_an_event_lets_a_name_in_and_time_alone_turns_the_others_away():
    plant = Plant(partitions=1)
    for number in range(CROWD + 5):
        plant.send(f"m{number}", 0)
    plant.wait(5).tell(event("repair", 0.5, "m12"))
    assert plant.wait().hours("m12") == [0] and plant.scorers[0].held == 4
    for hour in range(1, 172):
        plant.send("m0", hour)
    assert Counter(why for why, _ in plant.wait().reasons()) == {"seen_once": 4}


def test_without_a_crowd_a_machine_that_reported_once_gets_its_silence_case():
    plant = Plant(partitions=1)
    plant.send("once", 0)
    for hour in range(99):
        plant.send("A", hour)
    assert [(alert.asset, alert.kind) for alert in plant.wait().alerts] == [("once", "silence")]


@pytest.mark.parametrize("model", ["turbofan", "plant", "drive"])
def test_the_default_limit_is_300_mb_of_state(model):
    engine = Engine(fleet := load_fleet(FleetConfig("pumps", "pumps", f"builtin:{model}")))
    stores = engine._store, engine._monitors.of(engine._store.row("A"))[0].store
    size = sum(a[0].nbytes for store in stores for g in store.groups.values() for a in g.values())
    assert size * fleet.max_assets == pytest.approx(300e6, rel=0.2)
