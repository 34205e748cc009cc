"""Gives a value that is sent again, with the time at which it last changed, the present time.

Heartbeats, key frames and wide formats do so. They say that the asset is alive and that the value
still holds, and a notice of bad quality says that it no longer does. By their old times they would
count as repeats, or as the work of a wrong clock.

The present is the newest time of the asset's other values. If there are none, it is the time at
which the message was sent, by the asset's clock. All this is learned anew after a restart.
"""

import numpy as np

from agent.config.fleet import Fleet
from agent.messages.sparse import Sparse
from agent.scorer.slots import TagSlots, covering
from models.core.arrays import NEVER, Floats, Ints
from models.core.compiled import compiled

# Of each tag of an asset: its own time and value, the time that it was given and when that message
# was sent, and the last batch of samples in which it had news.
_STAMP, _VALUE, _PLACED, _HEARD, _NEWS = range(5)
# Of each asset: the time of its last news, its partition and batch; the last batch with a series
# of one tag; the least time that news took to be sent, if known; a stamp at which it is stuck;
# whether a tag has come twice, and the newest time before that.
_NEWEST, _PARTITION, _BATCH, _SERIES, _DELAY, _TIMED, _STUCK, _BEGUN, _OPENING = range(9)
_FRESH, _FIRST, _AGAIN = range(3)
_SCAN = 500  # ms; news of other tags that is less far on may be of the same scan


class Resends:
    """Follows the tags of one fleet."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._tags = fleet, TagSlots(state=np.zeros(5))
        self._assets, self._batches = np.zeros((0, 9)), 0

    def times(
        self, partition: int, message: Ints, asset: Ints, time: Ints, sent: Ints, cells: Sparse,
        pace: Ints | None = None,
    ) -> Ints:  # fmt: skip
        """Return the time of each point. One whose `sent` is NEVER keeps its own."""
        fleet, time, own = self._fleet, time.copy(), cells.moved(self._tags.columns(asset, cells))
        self._assets, steps = covering(self._assets, asset), fleet.steps(pace, len(time))
        slots = self._tags.start[asset][own.row] + own.column
        # A tag that seldom changes has a slow pace, and its heartbeats may be far quicker.
        spans = (steps.clip(max=fleet.step) // 2).clip(1), fleet.leaps(steps), fleet.config.lateness
        points = message, asset, time, sent, own.bounds, slots, own.value
        state = self._tags.arrays["state"], self._assets
        self._batches = _follow(*state, points, partition, self._batches, spans)
        return time


@compiled
def _follow(
    tags: Floats, assets: Floats, points: tuple, partition: int, batch: int, spans: tuple
) -> int:
    """Take the points that were sent together as a batch. Return the number of the last."""
    message, asset, times, sents, bounds, slots, values = points
    half_steps, leaps, lateness = spans

    # These are nested since Numba counts references to each array that a function is passed or
    # slices, which for a point of one tag takes several times as long as the work.
    def kind_of(at: int) -> int:
        own, time = asset[at], times[at]
        known = same = changed = False
        for cell in range(bounds[at], bounds[at + 1]):
            tag, value = slots[cell], values[cell]
            if tags[tag, _NEWS]:
                stamp, last, known = tags[tag, _STAMP], tags[tag, _VALUE], True
                same |= time == stamp or (np.isinf(value) and time < stamp - lateness)
                changed |= value != last and abs(value) < np.inf and abs(last) < np.inf
        if same and changed:
            assets[own, _STUCK] = time  # which is for the judge of clocks to see
        if same and not changed and assets[own, _STUCK] != time:
            return _AGAIN
        return _FRESH if known else _FIRST

    def take(at: int, batch: int) -> int:
        """Note a point that has news, and return its time."""
        own, time, sent = asset[at], times[at], sents[at]
        given, known = time, False
        for cell in range(bounds[at], bounds[at + 1]):
            tag = slots[cell]
            if tags[tag, _NEWS]:
                stamp, placed, known = tags[tag, _STAMP], tags[tag, _PLACED], True
                if tags[tag, _NEWS] == batch:
                    assets[own, _SERIES] = batch
                quicker = not assets[own, _TIMED] or sent - time < assets[own, _DELAY]
                if time != stamp and (time < stamp or quicker):
                    assets[own, _DELAY], assets[own, _TIMED] = sent - time, 1
                if stamp < time <= placed <= time + leaps[at]:  # a heartbeat has overtaken it
                    given = max(given, int(placed) + 1)
        for cell in range(bounds[at], bounds[at + 1]):
            tag = slots[cell]
            tags[tag, _STAMP], tags[tag, _VALUE], tags[tag, _NEWS] = time, values[cell], batch
            tags[tag, _PLACED], tags[tag, _HEARD] = given, sent
        here = assets[own, _PARTITION] == partition
        if not here or given > assets[own, _NEWEST] or (known and assets[own, _BATCH] != batch):
            assets[own, _NEWEST], assets[own, _PARTITION] = given, partition
            assets[own, _BATCH] = batch
        return given

    kinds, opening = np.zeros(len(times), np.int8), np.zeros(len(times), np.bool_)
    start = 0
    while start < len(times):
        stop, batch = start + 1, batch + 1
        while stop < len(times) and message[stop] == message[start] and sents[stop] == sents[start]:
            stop += 1
        for at in range(start, stop if sents[start] != NEVER else start):
            own, kinds[at] = asset[at], kind_of(at)
            if kinds[at] != _FIRST:
                assets[own, _BEGUN] = 1
            elif not assets[own, _BEGUN]:
                opening[at], assets[own, _OPENING] = True, max(assets[own, _OPENING], times[at])
            if kinds[at] != _AGAIN:
                times[at] = take(at, batch)
        for at in range(start, stop):
            if kinds[at] != _FRESH:
                some = slots[bounds[at] : bounds[at + 1]], values[bounds[at] : bounds[at + 1]]
                times[at] = _place(
                    tags, assets[asset[at]], some, times[at], sents[at], kinds[at], partition,
                    batch, half_steps[at], leaps[at],
                )  # fmt: skip
        start = stop
    # A subscription begins with each tag's present value, however old its time, in any order.
    for at in range(len(times)):
        newest = int(assets[asset[at], _OPENING]) if opening[at] else 0
        is_recent = abs(sents[at] - newest) <= leaps[at]
        if times[at] < newest - leaps[at] * (1 if is_recent else 2):
            times[at] = newest
    return batch


@compiled
def _place(
    tags: Floats, own: Floats, cells: tuple, time: int, sent: int, kind: int, partition: int,
    batch: int, half_step: int, leap: int,
) -> int:  # fmt: skip
    """Return the time of a point that was sent before, or that may be a tag's old first value."""
    now = own[_NEWEST] if own[_PARTITION] == partition else 0.0
    if kind == _FIRST:
        if time >= now - leap or own[_SERIES] == batch:
            return time
    else:
        placed, heard, turns = float(time), 0.0, False
        for at, tag in enumerate(cells[0]):
            if tags[tag, _NEWS] == batch and tags[tag, _STAMP] > time:
                return time  # its next value is in the same message
            placed, heard = max(placed, tags[tag, _PLACED]), max(heard, tags[tag, _HEARD])
            turns |= np.isinf(cells[1][at]) != np.isinf(tags[tag, _VALUE])
        with_news, least = own[_BATCH] == batch, min(half_step, _SCAN)
        if sent - heard >= half_step and not with_news:
            now = max(now, sent - own[_DELAY])
        if turns:
            now = max(now, placed + 1)
        elif not (time < now < placed - leap or now - placed >= (1 if with_news else least)):
            return int(placed)  # a repeat
    for at, tag in enumerate(cells[0]):
        tags[tag, _STAMP], tags[tag, _VALUE] = max(tags[tag, _STAMP], time), cells[1][at]
        tags[tag, _PLACED], tags[tag, _HEARD] = now, sent
        tags[tag, _NEWS] = max(tags[tag, _NEWS], 1)
    return int(now)
