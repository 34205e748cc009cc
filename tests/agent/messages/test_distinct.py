import numpy as np
import pytest

from agent.messages.distinct import distinct
from agent.messages.frames import PackedReadings, Sourced
from agent.messages.readings import Readings


def column(names):
    return np.array(names, object)


@pytest.mark.parametrize(("kinds", "size"), [(1, 0), (1, 1), (1, 50), (7, 300), (5_000, 4_000)])
def test_the_names_and_their_places_give_the_column_back(kinds, size):
    pool = column([f"pump-{at}" for at in range(kinds)])
    names = pool[np.random.default_rng(size).integers(0, kinds, 2 * size)][::2]
    found, place = distinct(names)
    assert found.tolist() == list(dict.fromkeys(names))
    assert found[place].tolist() == names.tolist()


def test_a_frame_stores_a_repeated_name_once_and_gives_each_reading_its_own():
    twin = "".join(["pump-", "1"])  # the same name in another object
    names, size = column(["pump-1", "pump-2", "pump-1", twin, "pump-2"]), 5
    values = np.ones((size, 1), np.float32)
    readings = Readings(names, np.arange(size), np.zeros(size), values, np.zeros(size, bool))
    packed = PackedReadings.pack(Sourced.of(readings, np.arange(size)), ["amps"])
    assert packed.asset.count("pump-2") == 1
    assert packed.unpack().asset.tolist() == names.tolist()
