"""Cuts each asset's readings into the steps that its bundle was trained on."""

from typing import NamedTuple

import numpy as np

from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from models.core.arrays import Bools, Floats, Ints
from models.core.cadence import Cadence
from models.core.compiled import compiled
from models.core.meter import blank_meter, read_meters


class Ageing(NamedTuple):
    """How some readings use up their assets' lives."""

    steps: Ints  # (readings,) of life since the reading before; 0 within a step
    clock: Floats  # (readings, 2): time and mended usage
    elapsed: Floats  # (readings, 2): the same since the reading before
    lived: Floats  # (readings, 2): the same since the start of the run
    usage: Floats | None  # (readings, 2), as in a `Block`


class Pacing:
    """The detector steps by time, so that no counter can stop it. Life steps by usage."""

    def __init__(self, cadence: Cadence, store: Store) -> None:
        self._cadence = cadence
        unknown = np.full(2, np.nan)
        self._run = store.declare(
            "run", clock=unknown, origin=unknown, off=False, meter=blank_meter(),
            pace=np.full(3, np.nan),  # the first time, the last slot of time, the last counter
        )  # fmt: skip

    def repair(self, rows: list[int]) -> None:
        """Let the age of assets, whose run was just reset, count from here."""
        self._run["meter"][rows] = blank_meter(repaired=True)

    def closes(self, runs: Runs, time: Ints, counter: Floats) -> Bools:
        """Return the readings that close a step: the first of each, by time or by usage."""
        cadence = self._cadence
        leap = cadence.life_per_step / 2 if cadence.paced_by_usage else np.inf
        pace = self._run["pace"]
        return _closes(
            runs.row, time.astype(float), counter.astype(float), cadence.step, leap, pace
        )

    def age(self, runs: Runs, time: Ints, counter: Floats, off: Bools) -> Ageing:
        """Return the steps of life that readings take."""
        cadence, mended, age = self._cadence, counter, None
        if cadence.has_usage:
            mended, age = read_meters(self._run["meter"], runs.row, time, counter, off, cadence)
        clock = np.column_stack([time, mended])
        run = (self._run[name] for name in ("clock", "origin", "off"))
        before, origin, was_off = _look_back(runs.row, clock, off, *run)
        steps, lived = cadence.steps(clock, before, origin), clock - origin
        # Steps that were skipped while the machine stood still took none of its life.
        steps = np.where(was_off, np.minimum(steps, 1), steps)
        usage = None if age is None else np.column_stack([lived[:, 1], age])
        return Ageing(steps, clock, clock - before, lived, usage)


@compiled
def _closes(
    row: Ints, time: Floats, counter: Floats, step: int, leap: float, pace: Floats
) -> Bools:
    closes = np.empty(len(row), np.bool_)
    for at in range(len(row)):
        own = pace[row[at]]
        if np.isnan(own[0]):
            own[0] = time[at]
        # The first reading sits in the middle of its step, so that jitter skips none.
        slot = np.floor((time[at] - own[0]) / step + 0.5)
        closes[at] = slot != own[1] or counter[at] - own[2] >= leap
        own[1], own[2] = slot, counter[at]
    return closes


@compiled
def _look_back(
    row: Ints, clock: Floats, off: Bools, last: Floats, first: Floats, stood: Bools
) -> tuple[Floats, Floats, Bools]:
    """Return the clock of the reading before each and of its run's first, and if that was off."""
    before, origin, was_off = np.empty_like(clock), np.empty_like(clock), np.empty_like(off)
    for at, asset in enumerate(row):
        begins = np.isnan(last[asset, 0])
        for column in range(2):
            if begins:
                first[asset, column] = clock[at, column]
            before[at, column], origin[at, column] = last[asset, column], first[asset, column]
            last[asset, column] = clock[at, column]
        was_off[at], stood[asset] = stood[asset], off[at]
    return before, origin, was_off
