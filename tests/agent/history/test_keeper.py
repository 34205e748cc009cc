import resource
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.config.fleet import load_fleet
from agent.config.keys import FleetConfig
from agent.history import merging
from agent.history.keeper import Keeper
from agent.history.layout import Part, sort_out
from agent.history.scan import Scan, Wanted
from models.core.arrays import DAY, HOUR, MINUTE
from models.core.errors import InputError
from tests.agent.engine.rig import at
from tests.agent.history.rig import PARTITION, Rig


def files(folder):
    return sorted(folder.glob("readings/**/*.parquet"))


def hours(rig, asset):
    table = pd.read_parquet(f"{rig.config.path}/readings", filters=[("asset", "=", asset)])
    return sorted((table["time"].astype("int64") - at(0)) // HOUR)


def fill(rig, segments):
    stored = []
    for hour in range(segments):
        for asset in "CAB"[hour % 2 :]:
            rig.send([hour], asset=asset, wear=hour + ord(asset))
        stored += rig.store()
    return stored


def test_small_files_are_merged_and_say_the_same(tmp_path):
    rig = Rig(tmp_path)
    fill(rig, 20)
    before = rig.archive.readings("pumps").history
    rig.tidy()
    assert len(files(tmp_path)) == 6  # two of eight, and the four since
    np.testing.assert_equal(vars(rig.archive.readings("pumps").history), vars(before))
    assert hours(rig, "C") == list(range(0, 20, 2))


def test_a_merge_keeps_channels_that_came_and_went(tmp_path):
    rig = Rig(tmp_path, load_fleet(FleetConfig("pumps", "pumps", "learn")))
    for hour in range(8):
        rig.send_own(f"fan-{hour % 3}", [hour], **{f"tag-{n}": hour for n in range(hour + 1)})
        rig.store()
    before = rig.archive.readings("pumps").history, rig.archive.assets("pumps")
    rig.tidy()
    assert len(files(tmp_path)) == 1
    np.testing.assert_equal(vars(rig.archive.readings("pumps").history), vars(before[0]))
    assert rig.archive.assets("pumps") == before[1]


def test_what_a_worker_stores_when_it_wakes_late_counts_once_and_is_cleared_away(tmp_path):
    rig = Rig(tmp_path)
    segments = fill(rig, 8)
    rig.tidy()
    for segment in segments:
        rig.keeper.store(PARTITION, segment)
    assert rig.archive.assets("pumps")["A"].readings == 8
    rig.tidy()
    assert (len(files(tmp_path)), hours(rig, "A")) == (1, list(range(8)))


def test_a_question_that_a_merge_overtakes_misses_nothing(tmp_path):
    rig = Rig(tmp_path)
    fill(rig, 32)
    times = set()
    for _, rows in Scan(rig.archive.storage, Wanted("readings", "pumps")).rows(lambda file: ()):
        if not times:
            rig.tidy()
        times |= set(rows.table["time"].to_pylist())
    assert len(times) == 32


@given(st.data())
def test_two_workers_that_merge_from_old_listings_never_overlap_in_part(data):
    sizes = data.draw(st.dictionaries(st.integers(0, 70), st.integers(1, 900_000), min_size=20))
    disk, listings = set(), []
    for number in sorted(sizes):
        disk.add(Part("", "a", number, number, rows=sizes[number]))
        listings.append((sort_out(disk)[0], number + 1))
        for block in merging.blocks(*data.draw(st.sampled_from(listings[-12:]))):
            merged = block[0]._replace(last=block[-1].last, rows=sum(p.rows for p in block))
            disk = {*disk, merged} - set(block)
        assert sum(p.rows for p in sort_out(disk)[0]) == sum(sizes[n] for n in sizes if n <= number)


def test_old_readings_are_thinned_then_dropped_and_those_around_a_case_stay(tmp_path):
    rig = Rig(tmp_path, thin_after=10 * DAY, thin_to=6 * HOUR, keep=30 * DAY, around_cases=DAY)
    for day in range(50):
        own = np.arange(24 * day, 24 * day + 24)
        rig.send(own, asset="calm")
        rig.send(own, asset="worn", score=3 if day == 5 else 0.1)
        rig.send(own, asset="broken", failure=own == 601)
        if day == 5:
            rig.tell("repair", own[-1], asset="worn")
        rig.tidy()

    calm, (case,) = hours(rig, "calm"), rig.archive.cases("pumps")
    assert 24 * 16 <= calm[0] <= 24 * 20  # a file outlasts a setting by an eighth at most
    assert [h for h in calm if 24 * 20 <= h < 24 * 38] == list(range(24 * 20, 24 * 38, 6))
    assert calm[-240:] == list(range(24 * 40, 24 * 50))
    around = range((case.opened - at(0)) // HOUR - 24, 24 * 7)
    assert [h for h in hours(rig, "worn") if h < 24 * 16] == list(around)
    assert set(range(601 - 24, 601 + 25)) <= set(hours(rig, "broken"))
    history, every = rig.archive.readings("pumps", ["broken"])
    assert (every, history.time[history.failure].tolist()) == (6 * HOUR, [at(601)])
    assert rig.archive.readings("pumps", start=at(24 * 40)).every == 0


def test_readings_that_are_no_faster_than_thin_to_all_stay(tmp_path):
    rig = Rig(tmp_path, thin_after=MINUTE, thin_to=HOUR)
    rig.send(np.arange(100) + np.random.default_rng(0).uniform(-0.1, 0.1, 100))
    rig.tidy()
    history, every = rig.archive.readings("pumps")
    assert (len(history), every) == (100, 0)


def test_a_damaged_file_is_named_and_the_others_are_still_merged(tmp_path, caplog):
    rig = Rig(tmp_path)
    fill(rig, 24)
    (damaged := files(tmp_path)[0]).write_bytes(b"PAR1")
    rig.tidy()
    assert f"{damaged} can't be read" in caplog.text
    assert len(files(tmp_path)) == 10


def test_an_empty_mount_point_is_not_taken_for_the_history(tmp_path):
    rig = Rig(tmp_path / "disk")
    shutil.rmtree(tmp_path / "disk")
    with pytest.raises(InputError, match="no longer at"):
        rig.keeper.settle_in(rig.recorder.stream, rig.config.path)
    assert not list(tmp_path.iterdir())
    Keeper(rig.config, accept_loss=True).settle_in(rig.recorder.stream, rig.config.path)
    assert rig.archive.storage.exists()


def test_a_write_that_fails_midway_leaves_nothing_and_can_be_repeated(tmp_path):
    rig = Rig(tmp_path)
    rig.send(range(5000))
    rig.recorder.cut(1, 0)
    segment, usual = rig.recorder.waiting[0].segment, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            rig.keeper.store(PARTITION, segment)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not [path for path in (tmp_path / "readings").rglob("*") if path.is_file()]
    rig.keeper.store(PARTITION, segment)
    assert len(hours(rig, "A")) == 5000
