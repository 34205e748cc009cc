"""Made-up tables of machine states, marked as people mark them."""

import numpy as np
import pandas as pd
import pytest

from models.core.history import Notation
from replay.datasets.states import read_states


@pytest.fixture
def states(save):
    def read(outcomes, fails=None, **columns):
        table = pd.DataFrame({"oil": np.arange(100) / 8, "broke": outcomes * 20, **columns})
        return read_states(save(table.to_csv(index=False)), "broke", [], fails, Notation())

    return read


@pytest.mark.parametrize(
    ("outcomes", "fails", "rows"),
    [
        (["X", "", "", "", ""], None, 100),
        (["1", "-", "-", "", ""], None, 100),
        (["Bearing", "Seal", "", "", ""], "bearing", 100),
        (["Bearing", "None", "None", "OK", ""], "bearing", 80),
        (["1", "0", "", "", ""], None, 40),
        (["Bad", "Fine", "Fine", "Fine", ""], "bad", 80),
    ],
)
def test_an_empty_cell_is_no_failure_where_only_failures_are_marked(states, outcomes, fails, rows):
    failed = states(outcomes, fails).failed
    assert (len(failed), failed.sum()) == (rows, 20)


def test_numbers_of_equipment_and_orders_are_no_inputs_and_downtime_is_pointed_out(states):
    ids = {"Equipment": 10_000 + np.arange(100) % 7, "Work order": 4000 + 3 * np.arange(100)}
    found = states([1, 0, 0, 0, 0], downtime=[2.5, 0, 0, 0, 0] * 20, **ids)
    assert [feature.column for feature in found.features] == ["oil", "downtime"]
    assert '"downtime" is set, the row failed' in found.notes[-1]
