"""Runs a bundle's models, and keeps the raw readings from which their state can be rebuilt."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from agent.engine.scoring import rings
from agent.engine.scoring.rings import BASELINE, WINDOW
from agent.engine.scoring.taught import Normal, Taught
from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from models.anomaly.acceptance import misfit
from models.anomaly.detector import Detector
from models.bundle.bundle import Bundle
from models.bundle.parts import SCORES
from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.step import advance_runs
from models.life.life import LifeModel

COLUMNS = {name: column for column, name in enumerate(SCORES)}
_USUAL_SPACING = 6  # of the baseline's steps, for the life model that a later bundle may have
_SETTLING, _FILLING = 3, 8  # replays of the baseline, and of the window to fill the longest mean


class Running(NamedTuple):
    """Readings of machines that run, grouped by asset."""

    runs: Runs
    time: Ints
    values: Floats  # (readings, channels), screened
    closes: Bools  # it closes a step of time
    steps: Ints  # of life
    usage: Floats | None  # (readings, 2), as in a `Block`


class Prediction:
    """Shows each model the readings in the way that it asks for."""

    def __init__(self, bundle: Bundle, store: Store, taught: dict[str, list[Normal]]) -> None:
        self._bundle, channels = bundle, len(bundle.profile.channels)
        self._store, self.taught = store, Taught(bundle.profile.channels, store, taught)
        self.states = {name: store.declare(name, **m.blank()) for name, m in bundle.models.items()}
        self.latest = store.declare(
            "latest", scores=_unknown(len(SCORES)), deviation=_unknown(channels)
        )
        self.window = store.declare("window", **rings.blank_window(channels))
        # The network's own baseline may be longer. The first few steps alone show just one duty.
        network = bundle.rul.network if isinstance(bundle.rul, LifeModel) else None
        self._spacing = max(network.scale.settling // BASELINE, 1) if network else 1
        self._spacing = self._spacing if bundle.forecasters else _USUAL_SPACING
        self._pool = store.declare(
            "pool", sums=np.zeros((2, channels * bool(bundle.forecasters)), np.float32)
        )
        self.trend = store.declare("trend", **rings.blank_trend(len(SCORES)))

    def advance(self, running: Running) -> tuple[dict[str, Floats], Floats]:
        """Return the models' outputs, NaN between steps, and (readings, SCORES) carried on."""
        runs, window = running.runs, self.window
        columns = running.time, running.values, running.closes, running.steps
        number, age = rings.extend_window(window, runs.row, *columns, self._spacing)
        if running.usage is not None:
            window["usage"][runs.rows] = running.usage[runs.last]
        detector = self._bundle.detector
        told = self.taught.correction(detector, runs, running.values, True) if detector else None
        seen = running._replace(values=running.values - told.amount) if told else running
        outputs, scores = self._score(seen, number, age, self._bundle.models)
        if told:
            outputs["expected"] = told.restore(running.values, outputs["expected"])
        return outputs, scores

    def note(self, running: Running, outputs: dict[str, Floats], scores: Floats) -> None:
        """Keep what people are shown of readings that were just advanced over."""
        runs = running.runs
        self.latest["scores"][runs.rows] = scores.take(runs.last, axis=0)
        if not len(closed := np.flatnonzero(running.closes)):
            return
        if "deviation" in outputs:
            closing = runs.where(running.closes)
            self.latest["deviation"][closing.rows] = outputs["deviation"][closed[closing.last]]
        count = self.window["count"]
        rings.extend_trend(self.trend, count, runs.row, running.time, running.closes, scores)

    def recent(self, row: int) -> Floats:
        """Return an asset's latest (steps, channels) values, oldest first."""
        count = self.window["count"][row]
        return self.window["values"][row, np.arange(max(count - WINDOW, 0), count) % WINDOW]

    def accept(self, row: int, time: int) -> None:
        """Take an asset's present behaviour as healthy."""
        detector, window = self._bundle.detector, self.recent(row)
        if not (detector and len(window)):
            return
        if self.taught.accept(detector, self.states["detector"], row, time, window):
            self._relearn(detector, row)

    def undo(self, row: int) -> None:
        """Take back the last time that an asset's behaviour was accepted."""
        if self._bundle.detector and self.taught.undo(self._store.names[row]):
            self._relearn(self._bundle.detector, row)

    def rebuild(self, rows: Ints, parts: Collection[str], troubled: Bools) -> None:
        """Bring some models' blank state up to date from each asset's baseline and window."""
        if detector := self._bundle.detector if "detector" in parts else None:
            self._review(detector, rows)  # first, or forecasts would see a dropped offset as wear
        for name, model in self._bundle.models.items():
            if name in parts and model.forecasts:
                self._replay(name, rows)
        if detector:
            # A sound asset settles where it is now, or its drift would look like a sudden step.
            sound = rows[~troubled]
            self._replay("detector", sound, baseline=False)
            detector.timescales.take_as_drift(self.states["detector"], sound)
            # Faint trouble takes more readings to show than are kept, and its case must not end.
            for turn in range(_SETTLING + _FILLING if troubled.any() else 0):
                self.states["detector"]["age"][rows[troubled]] = -1
                self._replay("detector", rows[troubled], turn < _SETTLING, turn >= _SETTLING)

    def _review(self, detector: Detector, rows: Ints) -> None:
        """Keep what is particular to each asset, unless a new bundle has learned it since."""
        state = self.states["detector"]
        for row in rows[self.window["count"][rows] > 0].tolist() if self.taught.assets else ():
            if (asset := self._store.names[row]) in self.taught.assets:
                self.taught.review(detector, asset, self.recent(row) / state["gain"][row])
                detector.allow(state, row, self.taught.noise(asset))
        for row in rows[(state["gain"][rows] < 1).any(axis=1)].tolist() if "gain" in state else ():
            window, gain = self.recent(row), state["gain"][row]
            if misfit(detector, window).sum() <= misfit(detector, window / gain).sum():
                gain[:] = 1

    def _relearn(self, detector: Detector, row: int) -> None:
        detector.allow(self.states["detector"], row, self.taught.noise(self._store.names[row]))
        for name, model in self._bundle.models.items():
            if model.forecasts:
                self._store.reset([row], name)
                self._replay(name, np.array([row]))

    def _replay(self, name: str, rows: Ints, baseline: bool = True, window: bool = True) -> None:
        count, spacing = self.window["count"][rows, None], self.window["spacing"][rows, None]
        first, last = np.arange(BASELINE) * spacing, count + np.arange(-WINDOW, 0)
        # To a forecast, a step of the baseline stands for those up to the next.
        held = (count - first).clip(0, spacing if self._bundle.models[name].forecasts else 1)
        times = np.hstack([held * baseline, (last >= BASELINE * spacing * baseline) & window])
        if not (kept := np.repeat(np.arange(times.size), times.ravel())).size:
            return
        recent = self.window["values"][rows[:, None], last % WINDOW]
        values = np.hstack([self.window["baseline"][rows], recent]).reshape(times.size, -1)[kept]
        later = np.arange(len(kept)) - kept.searchsorted(kept)
        number = np.hstack([first, last]).ravel()[kept] + later
        age = np.hstack([first, (last + self.window["age"][rows, None] - count).clip(0)])
        age = age.ravel()[kept] + later
        runs, every = Runs(np.repeat(rows, times.sum(axis=1))), np.ones(len(age), np.int64)
        usage = self.window["usage"][runs.row] if self._bundle.profile.cadence.has_usage else None
        values = self._corrected(runs, values)
        self._score(Running(runs, number, values, every > 0, every, usage), number, age, [name])

    def _corrected(self, runs: Runs, values: Floats) -> Floats:
        """Return stored values less what was accepted, but for those from before the change."""
        detector = self._bundle.detector
        if not (detector and (told := self.taught.correction(detector, runs, values, False))):
            return values
        told.amount[misfit(detector, values) < misfit(detector, values - told.amount)] = 0
        return values - told.amount

    def _score(
        self, running: Running, number: Ints, age: Ints, parts: Collection[str]
    ) -> tuple[dict[str, Floats], Floats]:
        runs, size = running.runs, len(number)
        outputs: dict[str, Floats] = defaultdict(lambda: _unknown(size))  # where no step ends
        scores, fresh = _unknown(size, len(SCORES)), np.zeros((size, len(SCORES)), bool)
        lives = None
        for name, model in self._bundle.models.items():
            if name not in parts:
                continue
            if model.forecasts:
                lives = lives or self._lives(running, age)
                own, stepped = self._forecast(name, lives, running.steps), running.steps > 0
            else:
                values, stepped = running.values, running.closes
                own = advance_runs(
                    model, self.states[name], runs.rows, runs.count, values, values, number
                )
            outputs |= own
            for score in model.scores:
                value, column = outputs[score.name], COLUMNS[score.name]
                scores[:, column], fresh[:, column] = value, stepped | ~np.isnan(value)
        _carry(runs.row, scores, fresh, self.latest["scores"])
        return outputs, scores

    def _lives(self, running: Running, age: Ints) -> tuple:
        """Return `advance_runs`'s arguments: each step's mean, repeated for steps it skipped."""
        runs, steps, values, usage = running.runs, running.steps, running.values, running.usage
        if steps.min() == 0 or self._pool["sums"][runs.rows, 1].any():
            values = _pooled(runs.row, values, steps, self._pool["sums"])
        if not (steps == 1).all():
            source = np.repeat(np.arange(len(steps)), steps)
            age = age[source] - (np.cumsum(steps)[source] - 1 - np.arange(len(source)))
            values, usage = values[source], None if usage is None else usage[source]
        z = self._bundle.regimes.standardise(values)
        return runs.rows, np.add.reduceat(steps, runs.first), values, z, age, usage

    def _forecast(self, name: str, lives: tuple, steps: Ints) -> dict[str, Floats]:
        outputs = advance_runs(self._bundle.models[name], self.states[name], *lives)
        if (steps == 1).all():
            return outputs
        ends = np.cumsum(steps) - 1
        return {
            key: np.where(steps > 0, one[ends], np.float32(np.nan)) for key, one in outputs.items()
        }


@compiled
def _pooled(row: Ints, values: Floats, steps: Ints, pool: Floats) -> Floats:
    """Return values in which a reading that takes a step is the mean of those since the last."""
    means = values.copy()
    for at in range(len(row)):
        sums, counts = pool[row[at]]
        for j in range(values.shape[1]):
            if not np.isnan(values[at, j]):
                counts[j] += 1
                sums[j] += (values[at, j] - sums[j]) / counts[j]  # kept as a mean, for precision
            if steps[at]:
                means[at, j] = sums[j] if counts[j] else np.nan
                sums[j] = counts[j] = 0
    return means


@compiled
def _carry(row: Ints, scores: Floats, fresh: Bools, latest: Floats) -> None:
    """Give each score that is not `fresh` the value of the last that was."""
    for at in range(len(row)):
        for column in range(scores.shape[1]):
            if fresh[at, column]:
                latest[row[at], column] = scores[at, column]
            scores[at, column] = latest[row[at], column]


def _unknown(*shape: int) -> Floats:
    return np.full(shape, np.nan, np.float32)
