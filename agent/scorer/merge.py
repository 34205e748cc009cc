"""Holds back the readings that an older one of their asset, or an event, may yet overtake."""

from dataclasses import replace

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.store import Store
from agent.messages.distinct import distinct
from agent.messages.frames import KEYED, UNKEYED, Sourced
from agent.scorer.held import Held, by_time
from agent.scorer.pending_events import PendingEvents
from agent.scorer.watermark import Watermark
from models.core.arrays import NEVER, Bools, Ints

# Values held. Past the first, intake should pause the sources that run ahead; past the second,
# the oldest readings go on without waiting.
CROWDED, MOST_HELD = 1_000_000, 10_000_000
# For this many steps an asset's readings wait, after one that shows ...
_PROBATION = 8  # ... a new asset, under a key that may or may not keep it on one partition
_DISTRUST = 1000  # ... that the asset comes through several partitions
_LEAST_WIDTH = 24  # values, which take as much memory as the rest of a reading

Part = tuple[Sourced, Ints]  # readings, and their assets' rows


class Merge:
    """Merges one fleet's source partitions by event time."""

    def __init__(self, fleet: Fleet, store: Store, pending_events: PendingEvents) -> None:
        self.fleet, self.store, self.pending_events = fleet, store, pending_events
        self.held, self.watermark = Held(), Watermark()
        # An asset's readings wait until the level reaches its gate.
        self._route = store.declare("route", partition=np.int32(-1), gate=NEVER, pace=np.int32(0))

    @property
    def crowded(self) -> bool:
        """Return whether so much is held that sources which run ahead should pause."""
        return len(self.held) * self._width > CROWDED

    @property
    def _width(self) -> int:
        """Return how many values the usual held reading counts as."""
        if not self.fleet.open:
            return len(self.fleet.channels)
        return max(self.held.cells // max(len(self.held), 1), _LEAST_WIDTH)

    def add(self, readings: Sourced, row: Ints) -> list[Part]:
        """Hold the readings that must wait, and return the others."""
        # Intake learns an asset's pace anew after a restart.
        known = self._route["pace"][row]
        if readings.pace is not None:
            paced = readings.pace > 0
            self._route["pace"][row[paced]] = readings.pace[paced]
            readings = replace(readings, pace=np.where(paced, readings.pace, known))
        waits = self._must_wait(readings, row, known)
        passed = []
        if readings.error.any() and not self.watermark.live:
            # A replay's stamps are kept, so waiting for a wrong one's time would order nothing.
            wrong = np.unique(row[readings.error != 0])
            waits &= ~np.isin(row, wrong)
            passed = self.held.where(lambda batch: np.isin(self._rows(batch), wrong))
        elif not waits.any():
            return [(readings, row)]
        if waits.any():
            self.held.add(readings if waits.all() else readings.take(waits))
        direct = [] if waits.all() else [(readings.take(~waits), row[~waits])]
        return self._in_order(passed) + direct

    def _must_wait(self, readings: Sourced, row: Ints, pace: Ints) -> Bools:
        """Return which readings wait. `pace` is their assets', as known before them."""
        watermark, gate, home = self.watermark, self._route["gate"], self._route["partition"]
        if self.fleet.config.lateness:
            return np.ones(len(row), bool)

        def close_gates(which: Bools, steps: int) -> None:
            if which.any():
                step = self.fleet.steps(readings.pace, len(row)).clip(self.fleet.step)
                np.maximum.at(gate, row[which], (readings.time + steps * step)[which])

        if len(watermark.sources) > 1:
            before, keying = home[row], readings.keying
            new = (before < 0) | (pace == 0) & self.fleet.open  # steps can't be counted yet
            if (new | (before != readings.partition) | (keying == UNKEYED)).any():
                home[row] = readings.partition
                moved = (home[row] != readings.partition) | (before != home[row]) & (before >= 0)
                close_gates(new & (keying == KEYED), _PROBATION)
                close_gates(moved | (keying == UNKEYED), _DISTRUST)
        else:
            home[row] = 0  # so that its move is seen if the topic gains partitions
        if any(watermark.events_behind):
            close_gates(np.ones(len(row), bool), 0)
            return np.ones(len(row), bool)
        if self.pending_events.assets:
            awaited = map(self.pending_events.assets.__contains__, readings.asset.tolist())
            close_gates(np.fromiter(awaited, bool, len(row)), 0)
        return gate[row] > watermark.level

    def free(self, old_level: int) -> list[Part]:
        """Return the held readings whose wait is over, in time order."""
        watermark, held = self.watermark, self.held
        most = MOST_HELD // self._width
        until, future = watermark.horizon, watermark.wall + self.fleet.config.max_skew
        if len(held) > most:
            until = max(until, held.time_of(len(held) - most * 3 // 4))
        elif any(watermark.events_behind):
            return []
        parts = held.up_to(until)
        if watermark.live and held.latest > future:
            parts += held.where(lambda batch: batch.time > future)
        if len(held) and watermark.level > old_level and not self.fleet.config.lateness:
            gate = self._route["gate"][: len(self.store)]
            if ((gate > old_level) & (gate <= watermark.level)).any():
                parts += held.where(lambda batch: gate[self._rows(batch)] <= watermark.level)
        return self._in_order(parts)

    def _in_order(self, parts: list[Sourced]) -> list[Part]:
        if not parts:
            return []
        readings = by_time(Sourced.join(parts))
        return [(readings, self._rows(readings))]

    def _rows(self, readings: Sourced) -> Ints:
        names, place = distinct(readings.asset)
        return self.store.rows(names)[place]
