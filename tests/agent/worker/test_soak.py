"""The short form of `make soak`."""

import pytest

from benchmarks.soak.audit import compare
from benchmarks.soak.notifications import compare_requests
from benchmarks.soak.run import soak
from tests.kafka.broker import Broker

DIFFERENCES = ("lost", "duplicated", "changed", "spurious", "miscounted", "unscored")


@pytest.mark.needs_kafka
@pytest.mark.usefixtures("broker")  # which skips where none can run; the soak kills its own
def test_nothing_is_lost_doubled_or_changed_under_faults(tmp_path):
    names = ["compact", "join", "freeze", "broker_restart", "kill"]
    with Broker() as broker:
        figures = soak(broker, tmp_path, 150_000, names, seed=1, session=6, short=True)
    assert figures["alerts"] > 100
    assert all(figures["fate"][fate] for fate in ("repeated", "skipped", "late", "rejected"))
    assert {kind: figures[kind] for kind in DIFFERENCES} == dict.fromkeys(DIFFERENCES, 0)
    assert figures["history"] == dict.fromkeys(DIFFERENCES[:4], 0)


@pytest.mark.needs_kafka
def test_the_soak_reports_a_recovery_that_is_broken(broker, tmp_path):
    how = {"session": 6, "broken": True, "short": True}
    figures = soak(broker, tmp_path, 100_000, ["join", "join"], seed=1, **how)
    assert figures["lost"] + figures["changed"] + figures["spurious"] > 0
    assert any(figures["history"].values())


def test_the_audit_forgives_nothing():
    expected = [{"id": name, "rul": {"value": 20.4999}} for name in "abcd"]
    sent = [expected[0], {"id": "b", "rul": {"value": 20.5}}, expected[2], expected[2], {"id": "x"}]
    assert compare(sent, expected) == {
        "lost": ["d"],
        "duplicated": ["c"],
        "changed": ["b.rul.value: 20.5, not 20.4999"],
        "spurious": ["x"],
    }


def test_the_audit_of_requests_forgives_a_repeat_and_nothing_else():
    def alert(case, revision=1, status="opened"):
        fields = {"id": f"{case}{revision}", "case": case, "revision": revision, "status": status}
        return fields | {"severity": "warning", "summary": "", "shelved_until": None}

    def request(alert, answer=200, **more):
        key = alert["case"] + "-resolved" * (alert["status"] == "resolved")
        return answer, alert | {"key": key, "change": alert["status"], **more}

    opened = {case: alert(case) for case in "abcdef"}
    closed = {case: alert(case, 2, "resolved") for case in "def"}
    requests = [request(opened[case]) for case in "aabd"] + [request(opened["b"], link="other")]
    requests += [request(opened["c"], 503), request(closed["e"]), request(alert("x"))]
    assert compare_requests(requests, [*opened.values(), *closed.values()]) == {
        "lost": ["c", "d"],
        "changed": ["b.link: 'other', not None"],
        "spurious": ["x"],
        "out_of_order": ["e-resolved"],
    }
