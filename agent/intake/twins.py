"""Finds a channel that two sensors feed, of which one would hide the other."""

from typing import NamedTuple

import numpy as np

from agent.messages.sparse import Sparse
from agent.scorer.slots import TagSlots
from models.core.arrays import Ints
from models.core.compiled import compiled


class Twin(NamedTuple):
    """A value that is not from the same sensor as its channel's last."""

    point: int
    tag: int
    other: int  # the tag that sent the last value, which may be the same
    at_once: bool  # the two have one time; otherwise their tags take turns


class Twins:
    """Follows each channel's last value."""

    def __init__(self, firsts: Ints | None = None) -> None:
        """`firsts` has for each of the first tags the first of those that feed its channel."""
        self._firsts = firsts
        self._last = TagSlots(stamp=-1, value=np.nan, sender=-1, before=-1)

    def follow(self, asset: Ints, time: Ints, cells: Sparse) -> list[Twin]:
        """Return the first twin, and those that lose their value to another tag's."""
        channel = cells.column
        if self._firsts is not None:
            channel = np.where(
                channel < len(self._firsts), self._firsts.take(channel, mode="clip"), channel
            )
        column = self._last.columns(asset, Sparse(cells.bounds, channel, cells.value))
        slots = np.where(column < 0, -1, self._last.start[asset][row := cells.row] + column)
        _, *state = self._last.arrays.values()
        other, at_once = _follow(tuple(state), slots, time[row], cells.column, cells.value)
        found = other >= 0
        if not found.any():
            return []
        chosen = at_once & (other != cells.column)
        chosen[found.argmax()] = True
        columns = (one[chosen].tolist() for one in (row, cells.column, other, at_once))
        return list(map(Twin, *columns))


@compiled
def _follow(state: tuple, slots: Ints, time: Ints, tags: Ints, values: np.ndarray) -> tuple:
    stamp, last, sender, before = state
    other, at_once = np.full(len(slots), -1), np.zeros(len(slots), np.bool_)
    for at, slot in enumerate(slots):
        if slot < 0 or not abs(values[at]) < np.inf:
            continue
        if values[at] != last[slot] and (time[at] == stamp[slot] or tags[at] == before[slot]):
            other[at], at_once[at] = sender[slot], time[at] == stamp[slot]
        if tags[at] != sender[slot]:
            before[slot] = sender[slot]
        stamp[slot], last[slot], sender[slot] = time[at], values[at], tags[at]
    return other, at_once
