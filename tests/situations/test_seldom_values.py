"""A channel that comes far less often than the others, as a lab's result or a round's reading."""

import numpy as np
import pandas as pd
import pytest

from tests.situations.fans import Watch, train


def gearbox(seed, every, steps=2200, worn_from=np.inf):
    random, step = np.random.default_rng(seed), np.arange(steps)
    table = pd.DataFrame(random.normal([60, 20, 30], 1, (steps, 3)), columns=["temp", "amps", "fe"])
    table["fe"] = np.where(step % every == every // 2, table.fe + 12 * (step > worn_from), np.nan)
    return table.assign(hours=step / 4)


@pytest.mark.parametrize("every", [48, 336])
def test_it_opens_no_case_of_any_kind_until_it_rises(every):
    for seed in range(6):
        table = gearbox(10 + seed, every, 12_000, worn_from=10_000)
        (case,) = Watch(train([gearbox(seed, every)])).show(table).cases()
        assert case.kind == "wear" and 10_000 < case.opened < 10_000 + 3 * every


def test_it_is_missed_after_three_of_its_gaps():
    table = gearbox(1, 336, 3000)
    table.loc[1000:, "fe"] = np.nan
    (case,) = Watch(train([gearbox(0, 336)])).show(table).cases()
    assert (case.kind, case.opened) == ("sensor", 840 + 3 * 335)


def test_training_says_that_a_change_takes_its_values_to_show():
    fe = train([gearbox(0, 336)]).detector.report.sensitivity[-1]
    assert 3 * 336 < fe.steps < 5 * 336
