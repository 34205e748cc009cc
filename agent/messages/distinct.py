"""Finds the few names in a column that repeats them, as single tags repeat their asset's."""

import numpy as np

from models.core.arrays import Ints, Texts
from models.core.compiled import compiled

_SCATTER = 0x1E3779B97F4A7C15  # odd, and without pattern: the multiplier of a hash


def distinct(names: Texts) -> tuple[Texts, Ints]:
    """Return the objects in a column in the order met, and the place of each row's among them.

    Only their addresses are compared, which is ten times as fast as a dict. So a name that stands
    in two objects is returned twice.
    """
    first, place = _number(np.frombuffer(names.astype(object, copy=False).tobytes(), np.intp))
    return names if len(first) == len(names) else names[first], place


@compiled
def _number(keys: Ints) -> tuple[Ints, Ints]:
    """Return where each different key first stands, and each key's place among those."""
    size = 2
    while size < 2 * len(keys):
        size *= 2
    slots, count = np.full(size, -1, np.int32), 0
    first, place = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    for at, key in enumerate(keys):
        slot = (key * _SCATTER >> 32) & (size - 1)
        while slots[slot] >= 0 and keys[first[slots[slot]]] != key:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], first[count], count = count, at, count + 1
        place[at] = slots[slot]
    return first[:count], place
