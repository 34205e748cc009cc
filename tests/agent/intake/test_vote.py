"""One wrong clock, of a worker or of Kafka, changes no alert and moves no reading."""

from functools import cache

import numpy as np
import pytest

from models.core.arrays import DAY, HOUR, MINUTE, SECOND
from models.core.cadence import Cadence
from tests.agent.engine.rig import at, event
from tests.agent.intake.plant import Plant, shaped, story, values_at

ASSETS, ROUNDS = "ABC", 32
ERRORS = [-2 * DAY, -90 * SECOND, 10 * MINUTE]


def run(wrong=None, error=0, since=0, *, appended=False, fast="", backlog=()):
    """Report each minute. B fails and is shelved, and C falls silent. Worker 1 hears nothing.

    From round `since` a clock is wrong. Records are stamped by Kafka's if they are `appended`.
    """
    fleet = shaped(cadence=Cadence(MINUTE, "days", MINUTE / DAY))
    plant = Plant(fleet, sources=2, workers=2, partitions=1, now=at(0))
    for n in range(ROUNDS):
        plant.clock_errors[wrong] = error * (n >= since)
        for asset in ASSETS if n < 18 else "AB":
            hour = n / 60 + 7 * (asset == fast and n >= 12)
            plant.send(asset, hour, values_at(n, 2.0 if asset == "B" else 0.1))
            plant.topics["pumps", 0][-1].timestamp += plant.clock_errors["kafka"] * appended
        if n == 9:
            plant.tell(event("shelve", n / 60, "B", until=at(0.3)))
        if n in backlog:
            plant.now += MINUTE
            plant.restart()
            continue
        for _ in range(len(backlog) * (n - 1 in backlog)):
            plant.cycle(0, most=3)
        plant.cycle(0.2).cycle(4).cycle(55.8)
    return plant


@cache
def sound(**options):
    return run(**options)


def assert_unchanged(plant, **options):
    right = sound(**options)
    assert {"wear", "silence"} <= {alert.kind for alert in right.alerts}
    assert story(plant.alerts) == story(right.alerts)
    assert [plant.hours(asset) for asset in ASSETS] == [right.hours(asset) for asset in ASSETS]
    assert not plant.rejections
    assert plant.ticks()[-1].now == right.ticks()[-1].now


@pytest.mark.parametrize("since", [0, 8])
@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("wrong", [0, 1, "kafka"])
def test_one_wrong_clock_changes_nothing(wrong, error, since):
    assert_unchanged(run(wrong, error, since))


@pytest.mark.parametrize("error", ERRORS)
def test_a_wrong_broker_that_stamps_the_records_changes_nothing(error):
    assert_unchanged(run("kafka", error, 8, appended=True))


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("wrong", [0, "kafka"])
def test_a_backlog_does_not_vote_for_a_clock_that_is_behind(wrong, error):
    assert_unchanged(run(wrong, error, 10, backlog=range(10, 16)), backlog=range(10, 16))


@pytest.mark.parametrize("error", [*ERRORS, 7 * HOUR])
@pytest.mark.parametrize("wrong", [0, "kafka"])
def test_a_device_with_a_wrong_clock_is_still_found_and_outvoted(wrong, error):
    plant = run(wrong, error, fast="A")
    assert [alert.asset for alert in plant.alerts if alert.kind == "clock"] == ["A"]
    np.testing.assert_allclose(plant.hours("A"), np.arange(ROUNDS) / 60, atol=1e-3)
    assert_unchanged(plant, fast="A")
