import msgspec
import numpy as np
import pytest

from agent.engine.engine import Engine
from agent.messages.readings import Batch, Readings
from models.bundle.limits import no_limits
from models.core.envelope import Format
from models.core.errors import InputError
from models.regimes.fit_standstill import unseen_standstill
from models.regimes.regimes import Regimes
from tests.agent.engine.rig import Rig, event, readings


def test_replaying_from_an_older_snapshot_repeats_and_loses_no_alert():
    rig = Rig(rul=True)
    batches = [
        Batch(readings(rig.fleet, range(40), score=2)),
        Batch(
            readings(rig.fleet, range(40, 140), score=2),
            [(5, event("ack", 45)), (20, event("repair", 60))],
        ),
        Batch(readings(rig.fleet, range(140, 170), score=2), [(0, event("repair", 60))]),
    ]
    rig.feed(batches[0])
    snapshot = list(rig.engine.snapshot())
    rig.feed(batches[1])
    engine = Engine(rig.fleet)
    for record in rig.records.values():
        engine.load_cases(record)
    for chunk in snapshot:
        engine.restore(chunk)
    engine.replaying = True
    assert engine.feed(batches[1]).alerts == []
    engine.replaying = False
    expected = rig.feed(batches[2]).alerts
    assert expected
    assert engine.feed(batches[2]).alerts == expected


def test_a_new_bundle_keeps_cases_and_windows_and_sends_nothing():
    rig = Rig()
    rig.send(range(100), score=2, wear=np.arange(100))
    profile = msgspec.structs.replace(
        rig.fleet.bundle.profile,
        channels=["score", "heat", "flow", "wear"],
        limits=no_limits(4),
    )
    wider = np.ones((1, 4), np.float32)
    standstill = unseen_standstill(np.zeros(4), np.full(4, np.inf))
    rig.fleet.bundle.detector.units = np.ones(4)
    rig.restart(id="new", profile=profile, regimes=Regimes(wider, wider), standstill=standstill)
    detail = rig.engine.detail("A")
    assert detail.values[:, 3].tolist() == list(range(70, 100))
    assert np.isnan(detail.values[:, 1]).all()
    assert rig.engine.table().scores["anomaly_score"].tolist() == [2]
    assert rig.send(range(100, 150), score=2).alerts == []
    assert [case.case for case in rig.engine.open_cases()] == [rig.alerts[0].case]


def test_chunks_fit_a_kafka_record():
    rig = Rig()
    rig.feed(Batch(Readings.join([readings(rig.fleet, [0], asset=f"泵-{n}") for n in range(1500)])))
    chunks = list(rig.engine.snapshot())
    assert len(chunks) > 3
    assert max(map(len, chunks)) < 900_000
    rig.restart()
    assert len(rig.engine) == 1500


def test_damaged_and_newer_state_is_refused():
    rig = Rig()
    rig.send(range(10))
    *_, chunk = rig.engine.snapshot()
    with pytest.raises(InputError, match="checkpoint is damaged"):
        rig.engine.restore(chunk[:-1] + bytes([chunk[-1] ^ 1]))
    with pytest.raises(InputError, match="case record is damaged"):
        rig.engine.load_cases(b"x")
    with pytest.raises(InputError, match="format 99"):
        rig.engine.restore(Format("", [dict] * 98).seal({}))
