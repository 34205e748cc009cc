"""The peers call our compiled loops, and are only a fair match if they score as we do."""

import numpy as np
from msgspec.structs import astuple

from benchmarks.speed.peers.contest import BUNDLE, decode
from benchmarks.speed.workload import Turbofans
from models.core.step import score_runs


def test_the_per_key_peers_give_our_anomaly_scores():
    from benchmarks.speed.peers.per_key import Asset  # which compiles

    readings = [decode(message) for _, message in Turbofans(1).messages(400)]
    run = readings[: [reading.failure for reading in readings].index(True) + 1]
    asset = Asset()
    theirs = np.array([asset.score(reading)[1] for reading in run])
    values = np.array([astuple(reading.values) for reading in run], np.float32)
    ours = score_runs(BUNDLE.detector, np.array([0, len(run)]), values, values)["anomaly_score"]
    assert theirs[0] < 1 < theirs[-1]
    np.testing.assert_allclose(theirs, ours, atol=1e-3)
