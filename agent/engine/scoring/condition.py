"""From an asset's new readings to its scores, and to the signals of its cases."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.cases import findings
from agent.engine.cases.cases import Finding
from agent.engine.cases.casework import Casework
from agent.engine.cases.wear import Wear, wear_finding
from agent.engine.cases.work import WorkHistory
from agent.engine.scoring.limits import Limits
from agent.engine.scoring.pacing import Ageing, Pacing
from agent.engine.scoring.prediction import COLUMNS, Prediction, Running
from agent.engine.scoring.shop_floor import ShopFloor
from agent.engine.scoring.symptoms import Shown, SymptomWatch
from agent.engine.scoring.taught import Normal
from agent.engine.scoring.triggers import Triggers
from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from agent.messages.alerts import CaseKind
from models.bundle.screen import UNMODELLED, UNWATCHED_LIMIT, Screen
from models.core.arrays import Bools, Floats, Ints
from models.core.runs import RUNNING

_ALARM_GROUPS = ("latched", "rising", "falling", "waited", "bars")
# What a repair makes new, besides what each model decides for itself.
_RUN_GROUPS = ("latest", "run", "window", "pool", "limits", "symptoms", *_ALARM_GROUPS)


class Judged(NamedTuple):
    """What came of some readings."""

    off: Bools  # (readings,), as is the next
    closes: Bools  # it closed a step of time
    scores: Floats | None  # (readings, SCORES); between two steps, those of the one before
    expected: Floats | None  # (readings, channels); NaN between two steps

    @classmethod
    def blank(cls, size: int, scores: bool, channels: int | None) -> "Judged":
        """Return room for so many readings; for their scores and expected values, if asked."""
        return cls(
            np.zeros(size, bool),
            np.zeros(size, bool),
            np.full((size, len(COLUMNS)), np.nan, np.float32) if scores else None,
            None if channels is None else np.full((size, channels), np.nan, np.float32),
        )


class _Change(NamedTuple):
    index: int  # type: ignore[assignment]  # of the reading
    kind: CaseKind
    signals: int
    describe: Callable[[], Finding]
    shown: Shown | None = None


class ConditionMonitor:
    """Watches the condition of the assets that share a bundle."""

    def __init__(
        self, fleet: Fleet, work: WorkHistory, casework: Casework, taught: dict[str, list[Normal]]
    ) -> None:
        """`fleet` has that bundle."""
        store = self.store = Store()
        self.fleet, self._work, self._casework = fleet, work, casework
        # owner: the asset's row in the engine, or -1 once it has left. source: its columns.
        self.link = store.declare(
            "link", owner=-1, source=np.full(len(fleet.channels), -1, np.int16), unmodelled=False
        )
        profile, config = fleet.bundle.profile, fleet.config
        ranges = {
            profile.channels.index(c): r for c, r in config.ranges.items() if c in profile.channels
        }
        self._screen = Screen(
            profile.limits, fleet.bundle.standstill, profile.cadence, ranges, config.delay
        )
        self._screened = store.declare("screen", **self._screen.blank())
        self._pacing = Pacing(profile.cadence, store)
        self._limits = Limits(fleet, store)
        self._triggers = Triggers(fleet, store)
        self.prediction = Prediction(fleet.bundle, store, taught)
        self.shop_floor = ShopFloor(fleet, store)
        self.symptoms = SymptomWatch(fleet.bundle, store)
        forecasts = [COLUMNS[s.name] for m in fleet.bundle.forecasters for s in m.scores]
        self._forecasts = np.array(forecasts, np.int64)
        self._voided = [value for m in fleet.bundle.forecasters for value in m.voided()]

    def admit(self, assets: list[str], owners: list[int]) -> Ints:
        """Give assets rows with blank state, and return those."""
        known, rows = len(self.store), self.store.rows(assets)
        if back := rows[rows < known].tolist():
            self.store.reset(back, *self.store.groups)
        self.link["owner"][rows] = owners
        return rows

    def rows(self) -> Ints:
        """Return the rows of the assets that are still here."""
        return np.flatnonzero(self.link["owner"][: len(self.store)] >= 0)

    def renew(self, rows: list[int]) -> None:
        """Start the next run of some assets."""
        self.store.reset(rows, *_RUN_GROUPS)
        self._pacing.repair(rows)
        self._screen.repair(self._screened, rows)
        for name, model in self.fleet.bundle.models.items():
            for row in rows:
                model.repair(self.prediction.states[name], row)

    def dismiss(self, row: int) -> None:
        """Take an asset's present scores as no cause for alarm."""
        latest = self.prediction.latest["scores"][row].tolist()
        self._triggers.dismiss(row, dict(zip(COLUMNS, latest, strict=True)))
        for name, model in self.fleet.bundle.models.items():
            model.dismiss(self.prediction.states[name], row)

    def only_forecasts(self, row: int) -> bool:
        return self._triggers.only_forecasts(row)

    def doubts_rest(self, row: int) -> bool:
        return Screen.doubts_rest(self._screened, row)

    def accept(self, row: int, time: int) -> None:
        """Take an asset's present behaviour as healthy. What a forecast still says fires anew."""
        self.prediction.accept(row, time)
        self.store.reset([row], "symptoms", *_ALARM_GROUPS)

    def accept_rest(self, row: int, time: int) -> None:
        """Take a doubtful stop as an ordinary one, which says nothing of how it ran before."""
        steps = Screen.accept_rest(self._screened, row)
        self.prediction.taught.accept_rest(self.store.names[row], time, steps)

    def undo(self, row: int) -> None:
        """Take the last acceptance back."""
        self.prediction.undo(row)
        self._screened["allowed"][row] = self.prediction.taught.rest(self.store.names[row])

    def rebuild(self, rows: Ints, parts: Collection[str]) -> None:
        """Bring some models' blank state up to date, as after a change of bundle."""
        self.prediction.rebuild(rows, parts, self._triggers.firing(rows))
        if "detector" in parts:
            self._triggers.forget_regimes(rows)
        for name in parts:
            for row in rows[self._triggers.dismissed(rows)].tolist():
                self.fleet.bundle.models[name].dismiss(self.prediction.states[name], row)

    def advance(
        self,
        runs: Runs,
        time: Ints,
        counter: Floats,
        columns: Floats,
        held: Bools | None,
        live: bool,
        every: bool,
    ) -> Judged:
        """Judge (readings, fleet's channels); if `live`, act on them; if `every`, return scores."""
        fleet = self.fleet
        measured = np.ascontiguousarray(columns[:, : len(fleet.bundle.profile.channels)])
        flag, closes = (
            columns[:, fleet.channels.index(RUNNING)],
            self._pacing.closes(runs, time, counter),
        )
        held = None if held is None else held[:, : measured.shape[1]]
        seen = self._screen.check(
            self._screened, runs.row, time, closes, measured, flag, counter, held
        )
        ageing = self._pacing.age(runs, time, counter, seen.off)
        crossed = self._limits.judge(runs, columns, closes, seen.off)
        rules = self.shop_floor.judge(runs, columns, ageing.elapsed, seen.off)
        before = self.prediction.latest["scores"][runs.rows] if every else None

        changes: list[_Change] = []
        scores = expected = None
        if len(on := np.flatnonzero(~seen.off)):
            some = slice(None) if len(on) == len(time) else on
            usage = None if ageing.usage is None else ageing.usage[some]
            running = Running(
                runs.where(~seen.off), time[some], seen.values[some], closes[some],
                ageing.steps[some], usage,
            )  # fmt: skip
            outputs, scores = self.prediction.advance(running)
            if rules:
                outputs["fails"] = np.where(closes, rules[0], np.nan)[some]
            life = scores[:, COLUMNS["rul"]]
            fired = self._triggers.fire(running.runs, running.values, outputs, life)
            if fired.void.any():
                scores[np.flatnonzero(fired.void)[:, None], self._forecasts] = self._voided
            self.prediction.note(running, outputs, scores)
            expected, followed = outputs.get("expected"), self.symptoms.follow(running, outputs)

            def wear(index: int) -> Finding:
                at = int(on[index])
                found = Wear(
                    int(fired.signals[index]),
                    [name for name, fires in fired.on.items() if fires[index]],
                    dict(zip(COLUMNS, scores[index].tolist(), strict=True)),
                    running.values[index],
                    outputs["deviation"][index] if "deviation" in outputs else None,
                    None if expected is None else expected[index],
                )
                inputs = rules[1][at] if rules else None
                return self._describe_wear(
                    int(runs.row[at]), ageing, at, counter[at], found, inputs
                )

            if live:
                reviews = self._casework.casebook.knows_any(fleet.bundle)
                looks = self.symptoms.worth_a_look(followed, fired.signals, reviews)
                for at in {*self._changed("wear", running.runs, fired.signals), *looks.tolist()}:
                    signals, shown = int(fired.signals[at]), self.symptoms.at(followed, at)
                    changes.append(_Change(int(on[at]), "wear", signals, partial(wear, at), shown))
        if live:

            def sensor(at: int) -> Finding:
                asset, unwatched = self.store.names[runs.row[at]], int(crossed.unwatched[at])
                if faults[at] & UNMODELLED:
                    return findings.unmodelled_finding(fleet, asset)
                return findings.sensor_finding(
                    fleet, asset, columns[at], counter[at], seen.faults[at], unwatched
                )

            def limit(at: int) -> Finding:
                asset = self.store.names[runs.row[at]]
                return findings.limit_finding(fleet, asset, columns[at], int(crossed.signals[at]))

            faults = seen.signals | (crossed.unwatched > 0) * UNWATCHED_LIMIT
            if not fleet.bundle.models:
                faults |= self.link["unmodelled"][runs.row] * UNMODELLED
            changes += self._changes("sensor", runs, faults, sensor)
            changes += self._changes("limit", runs, crossed.signals, limit)
            for at, kind, signals, describe, shown in sorted(changes, key=lambda one: one[:2]):
                owner = int(self.link["owner"][runs.row[at]])
                if kind == "wear":
                    self._casework.wear(owner, int(time[at]), signals, describe, shown)
                else:
                    self._casework.signal(owner, kind, int(time[at]), signals, describe)
        if before is None:
            return Judged(seen.off, closes, None, None)
        return Judged(
            seen.off, closes, *_with_stops(runs, seen.off, measured, before, scores, expected)
        )

    def _changes(
        self, kind: CaseKind, runs: Runs, signals: Ints, describe: Callable[[int], Finding]
    ) -> list[_Change]:
        changed = self._changed(kind, runs, signals)
        return [_Change(at, kind, int(signals[at]), partial(describe, at)) for at in changed]

    def _changed(self, kind: CaseKind, runs: Runs, signals: Ints) -> list[int]:
        """Return where an asset's signals differ from those before."""
        mirror, owners = self._casework.mirror[kind], self.link["owner"][runs.rows]
        if not (signals.any() or mirror[owners].any()):
            return []
        owned = Runs(self.link["owner"][runs.row])
        return np.flatnonzero(signals != owned.previous(signals, mirror)).tolist()

    def _describe_wear(
        self, row: int, ageing: Ageing, at: int, counter: float, wear: Wear, inputs: Floats | None
    ) -> Finding:
        asset, time = self.store.names[row], int(ageing.clock[at, 0])
        rule = None if inputs is None or np.isnan(inputs).all() else self.shop_floor.explain(inputs)
        economics = self._work.advisor.economic_note(asset, float(counter), time)
        return wear_finding(self.fleet, asset, wear, time, ageing.lived[at], rule, economics)


def _with_stops(
    runs: Runs,
    off: Bools,
    values: Floats,
    before: Floats,
    scores: Floats | None,
    expected: Floats | None,
) -> tuple[Floats, Floats]:
    """Return the scores and expected values of running machines, for all readings."""
    if scores is not None and expected is not None and not off.any():
        return scores, expected
    table = np.empty((len(off), len(COLUMNS)), np.float32)
    normal = np.full(values.shape, np.nan, np.float32)
    table[~off], normal[~off] = (
        np.nan if scores is None else scores,
        np.nan if expected is None else expected,
    )
    table = Runs(np.repeat(np.arange(len(runs.rows)), runs.count)).carry(table, ~off, before)
    table[off, COLUMNS["anomaly_score"]] = np.nan
    return table, normal
