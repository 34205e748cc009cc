"""Channels that leave their trained range in good health."""

import numpy as np
import pytest

from models.core.roles import unrelated
from tests.situations.fans import Watch, changed, fan, train, worn
from wearwatch.reports.train_report import cautions


def metered(seed, start=0):
    table = fan(seed)
    energy = start + table.amps.cumsum()
    starts = start + np.cumsum(np.random.default_rng(seed).random(len(table)) < 0.01)
    return table.assign(
        kwh=energy % 2**15, tag_7=energy, starts=starts, pressure_sp=6.5, error_count=3
    )


@pytest.fixture(scope="module")
def bundle():
    return train([metered(0)])


def test_totals_that_grow_or_start_anew_and_a_new_setpoint_open_nothing(bundle):
    later = changed(metered(0, 10**7), 500, pressure_sp=7)
    assert Watch(bundle).show(later).alerts == []
    said = dict(cautions(bundle))
    assert said["Totals"].startswith("kwh, tag_7") and "starts" in said["Totals"]
    assert said["Setpoints"].startswith("pressure_sp") and "Not watched" not in said


def test_wear_and_a_count_of_errors_still_open_a_case(bundle):
    assert Watch(bundle).show(worn(metered(0, 10**7), 400)).first("warning") < 520
    assert Watch(bundle).show(changed(metered(0), 400, error_count=5)).first("warning") < 410


def labelled(seed, recipes=(11, 12, 40), rssi=-60):
    table = fan(seed)
    random, turn = np.random.default_rng(seed), (table.index // 36).astype(int)
    return table.assign(
        RecipeNo=np.take(recipes, turn, mode="wrap"),
        tag_9=np.cumsum(random.normal(0, 25, len(table))) % 360,
        rssi=random.normal(rssi, 2, len(table)).round(),
    )


def test_a_new_recipe_a_turn_of_the_compass_and_a_weak_radio_open_nothing_and_hide_nothing():
    bundle, later = train([labelled(0)]), labelled(0, (11, 90_210, 40), -95)
    assert Watch(bundle).show(later).alerts == []
    assert dict(cautions(bundle))["Unrelated"].startswith("RecipeNo, tag_9, rssi")
    assert 400 < Watch(bundle).show(worn(later, 400)).first("warning") < 520


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("program|Line1.Batch|tool_no|ActiveRecipe|OrderID|shift|Wind Direction (deg)", True),
        ("error_code|status|phase_shift|product_temp|batch_weight|order|NO|yaw_error|tool", False),
        ("wind_direction_deviation|heading_motor_amps|pilot|slot", False),
    ],
)
def test_which_names_are_unrelated(names, expected):
    names = ["amps", *names.split("|")]
    assert set(unrelated(names, np.ones((3, len(names))))[1:]) == {expected}


def test_a_measurement_is_judged_though_it_has_a_codes_name_or_an_angles_range():
    random = np.random.default_rng(0)
    drive = np.where(random.random(2000) < 0.3, 0, random.uniform(0, 359, 2000))
    assert not unrelated(["product", "kw"], np.column_stack([random.random(2000), drive])).any()
