"""A fleet that starts from nothing, on real Kafka."""

import json

import pytest

from agent.config.keys import load_config
from agent.history.archive import Archive
from tests.wearwatch.learner.machines import at, machine, worn

pytestmark = pytest.mark.needs_kafka


def publish(site, tables, since, until):
    rows = [
        (int(at(day)), name, row.to_dict())
        for name, table in tables.items()
        for day, row in table[(table.index >= since) & (table.index < until)].iterrows()
    ]
    messages = [
        (name.encode(), json.dumps({"asset": name, "time": time, "values": values}).encode())
        for time, name, values in sorted(rows, key=lambda row: row[:2])
    ]
    site.publish("plant", messages)


def learning(*workers):
    states = [sample for worker in workers for sample in worker.samples("wearwatch_assets")]
    return states and sum(s.value for s in states if s.labels["state"] == "learning")


def test_it_learns_scores_and_keeps_its_cases_through_a_switch_and_a_kill(site, wearwatch):
    tables = {f"pump-{n}": machine(n, 60) for n in range(3)}
    tables["oven"] = worn(machine(5, 60, kind=2, channels=("gas", "flue", "draught")), 16, 60, 1)
    limit = {"channel": "gas", "above": 1e6, "severity": "critical"}
    site.add_fleet("plant", "learn", learn_for="10d", retrain_every="1000d", limit=[limit])
    first, second = site.start(), site.start()
    tables["oven"].loc[2:2.2, "gas"] = 2e6
    publish(site, tables, 0, 5)
    first.wait_until(lambda: learning(first, second) == 4 and site.read("alerts"), "the assets")
    assert site.read("alerts")[0]["kind"] == "limit"

    publish(site, tables, 5, 10)
    first.wait_until(lambda: learning(first, second) == 0, "bundles for all")
    publish(site, tables, 10, 40)

    def wear():
        return [alert for alert in site.read("alerts") if alert["kind"] == "wear"]

    def stored():  # by the files, since the metric counts again what a handover stores again
        assets = Archive(load_config(site.config).history).assets("plant")
        return [asset.readings for asset in assets.values()]

    first.wait_until(lambda: wear() and stored() == 4 * [40 * 24], "a case, and its history")
    learned = wear()[0]["model"]
    learner, other = sorted((first, second), key=lambda w: -w.total("wearwatch_learner_working"))
    command = "--config", site.config, "--asset", "oven"
    assert "oven: retrained" in wearwatch("retrain", *command).stdout
    learner.kill()  # most likely before it has announced that
    other.wait_until(lambda: other.total("wearwatch_learner_working"), "the next learner")
    publish(site, tables, 40, 50)
    site.drain(other)
    wearwatch("event", "ack", "oven", "--config", site.config, "--time", at(49.9))
    other.wait_until(lambda: wear()[-1].get("acknowledged"), "the answer")
    assert wear()[-1]["model"] != learned
    assert {(alert["asset"], alert["case"]) for alert in wear()} == {("oven", wear()[0]["case"])}
    assert "resolved" not in {alert["status"] for alert in wear()}

    assert f"Bundle {learned}, in place of" in wearwatch("rollback", *command).stdout
    record = wearwatch("bundles", "--config", site.config).stdout
    assert "pump-0, pump-1, pump-2: learned" in record
    assert "oven: rolled back" in record
    assert "Now 2 bundles, for 4 assets." in record
