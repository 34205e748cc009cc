"""Turns scores into steady signals: a delay before each rises, and a deadband before it falls."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from agent.config.fleet import Fleet
from agent.engine.scoring.signals import ADVICE, CRITICAL, FIRING, MODELS, RULES, WORSE
from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from models.anomaly.timescales import SEVERE
from models.core.arrays import DAY, Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.model import Trigger

STEPS_TO_CLEAR = 30
_RULES = Trigger("rules", "fails", 1.0, "info")
# A machine with a few fixed speeds comes back to each. One with many loads may not, and a case that
# waited for that would hide the next fault.
_FEW_REGIMES, _LONGEST_WAIT = 4, 7 * DAY
_UNKNOWN, _SEVERAL = np.int8(-1), np.int8(-2)  # in place of the regime in which a trigger fired
_NO_REGIMES, _NO_WAITS = np.zeros(0, np.int8), np.zeros(0, np.int32)
_UNEXPLAINED = Trigger("unexplained", "", 1.0, "warning", ends_with="anomaly")
_WORSE = Trigger("worse", "", 1.0, "warning")


class Fired(NamedTuple):
    """What is on at some readings. Arrays are (readings,)."""

    signals: Ints
    on: dict[str, Bools]  # by trigger
    void: Bools  # a fault has made the forecasts meaningless


class Triggers:
    """The alarm logic of one fleet, over the triggers that its models declare."""

    def __init__(self, fleet: Fleet, store: Store) -> None:
        bundle, config = fleet.bundle, fleet.config
        self._bundle, self._delay, self._deadband = bundle, config.delay, config.deadband
        self._triggers = [
            (model, trigger)
            for model in bundle.models.values()
            for trigger in model.triggers(fleet.setting(model))
        ]
        names = [one.name for one in (_RULES, _UNEXPLAINED, _WORSE)]
        names += [trigger.name for _, trigger in self._triggers]
        self._on = store.declare("latched", **dict.fromkeys(names, False))
        self._rising = store.declare("rising", **dict.fromkeys(names, np.int16(0)))
        self._falling = store.declare("falling", **dict.fromkeys(names, np.int16(0)))
        by_regime = [trigger.name for _, trigger in self._triggers if trigger.by_regime]
        self._fired_in = store.declare("fired_in", **dict.fromkeys(by_regime, _UNKNOWN))
        self._waited = store.declare("waited", **dict.fromkeys(by_regime, np.int32(0)))  # steps
        self._longest_wait = _LONGEST_WAIT // fleet.step
        self._worsening = [trigger for _, trigger in self._triggers if trigger.worse]
        # Beyond these, a dismissed case opens again.
        self._bars = store.declare(
            "bars", **{one.name: -np.inf if one.below else np.inf for one in self._worsening}
        )

    def dismiss(self, row: int, scores: Mapping[str, float]) -> None:
        """Note how bad things were when a person closed a wear case as a false alarm."""
        for trigger in self._worsening:
            assert trigger.worse
            self._bars[trigger.name][row] = trigger.worse(
                scores.get(trigger.news or trigger.output, 0)
            )
        for name in ("worse", *(trigger.name for _, trigger in self._triggers if trigger.voids)):
            self._on[name][row] = self._rising[name][row] = self._falling[name][row] = 0

    def forget_regimes(self, rows: Ints) -> None:
        """Forget where some assets fired, since another bundle numbers its regimes otherwise."""
        for fired_in in self._fired_in.values():
            fired_in[rows] = _UNKNOWN

    def firing(self, rows: Ints) -> Bools:
        """Return which of some assets have a model's trigger on."""
        on = [self._on[trigger.name][rows] for _, trigger in self._triggers]
        return np.any([np.zeros(len(rows), bool), *on], axis=0)

    def only_forecasts(self, row: int) -> bool:
        """Return whether a forecast fires, and nothing else does."""
        return {m.forecasts for m, trigger in self._triggers if self._on[trigger.name][row]} == {
            True
        }

    def dismissed(self, rows: Ints) -> Bools:
        """Return which of some assets still fire, no worse than at a false alarm."""
        barred = [np.isfinite(bars[rows]) for bars in self._bars.values()]
        return np.any(barred, axis=0) & self.firing(rows) & ~self._on["worse"][rows]

    def fire(
        self, runs: Runs, values: Floats, outputs: Mapping[str, Floats], life: Floats
    ) -> Fired:
        """Return the signals of readings, at which an output is NaN unless it is news.

        `life` is what is left at each. Nothing clears while a model is "blind": a sensor that dies
        takes the evidence with it, and that is no recovery. Nor is a change to a speed at which
        the fault doesn't show, which the (readings, channels) `values` tell.
        """
        on: dict[str, Bools] = {}
        void = np.zeros(len(life), bool)
        blinded = outputs["blind"] > 0 if "blind" in outputs else void.copy()
        for _, trigger in self._triggers:
            output = outputs[trigger.output]
            regime = self._regimes(trigger, runs, values, output) if trigger.by_regime else None
            on[trigger.name] = self._latch(trigger, runs, output, blinded, on, regime)
            if trigger.voids:
                void |= on[trigger.name]
        signals, warned = np.zeros(len(void), np.int64), np.zeros(len(void), bool)
        if "fails" in outputs or self._on["rules"][runs.rows].any():
            fails = outputs.get("fails", np.zeros(len(void), np.float32))
            signals |= self._latch(_RULES, runs, fails, blinded, on) * RULES
        forecast = np.zeros(len(void), bool)
        if (unexplained := self._unexplained(runs, outputs, life, blinded, on)) is not None:
            on["unexplained"] = unexplained
        # The forecasts go first: once one fires, the ageing that it explains is evidence for it.
        for model, trigger in reversed(self._triggers):
            if not (fires := on[trigger.name]).any():
                continue
            if model.forecasts:
                fires = on[trigger.name] = fires & ~void
                forecast |= fires
            urgent = fires
            if unexplained is not None and trigger.output == "anomaly_score":
                urgent = fires & unexplained
                # Without a life to show for it, what survivors do too is not even advice.
                fires = fires if self._bundle.rul else urgent | (fires & forecast)
            signals |= fires * MODELS[model.signal]
            if trigger.severity != "info":
                warned |= urgent
                signals |= urgent * CRITICAL * (trigger.severity == "critical")
        signals |= ((signals & FIRING & ~RULES > 0) & ~warned) * ADVICE
        signals |= (self._worse(runs, outputs) | void) * WORSE * (signals > 0)
        return Fired(signals, on, void)

    def _regimes(self, trigger: Trigger, runs: Runs, values: Floats, output: Floats) -> Ints | None:
        """Return the (readings,) regimes of the assets that may fire; None if none matter."""
        if not 1 < self._bundle.regimes.count <= _FEW_REGIMES:
            return None
        past = output <= trigger.limit if trigger.below else output >= trigger.limit
        troubled = self._on[trigger.name][runs.rows] | np.logical_or.reduceat(past, runs.first)
        regime = np.full(len(output), _UNKNOWN)
        if len(some := np.flatnonzero(np.repeat(troubled, runs.count))):
            regime[some] = self._bundle.regimes.nearest(values[some])[0]
        return regime

    def _unexplained(
        self, runs: Runs, outputs: Mapping[str, Floats], left: Floats, blinded: Bools,
        on: Mapping[str, Bools],
    ) -> Bools | None:  # fmt: skip
        """Return where the anomaly score is higher than ageing took it in training's runs."""
        levels, life = self._bundle.profile.ageing_scores, self._bundle.rul
        if not levels or (life and not life.beats_age):
            return None
        score, ordinary = outputs["anomaly_score"], np.array(levels[0])
        if life:
            band = np.fmax(left, 0) / life.cap * (len(levels) - 1)
            # The life model may be wrong, so it can't vouch for a severe anomaly.
            ordinary = np.minimum(levels, SEVERE).take(band.astype(np.int64), mode="clip")
        # Once up, it stays up as long as the anomaly does, wherever its own limit moves.
        beyond = np.where(score >= ordinary, np.float32(1), np.minimum(score, np.float32(0.999)))
        return self._latch(_UNEXPLAINED, runs, beyond, blinded, on)

    def _worse(self, runs: Runs, outputs: Mapping[str, Floats]) -> Bools | int:
        if not any(np.isfinite(bars[runs.rows]).any() for bars in self._bars.values()):
            return 0
        worse = np.full(len(runs.row), np.nan, np.float32)
        for trigger in self._worsening:
            value, bar = outputs[trigger.news or trigger.output], self._bars[trigger.name][runs.row]
            past = value < bar if trigger.below else value >= bar
            worse = np.fmax(worse, np.where(np.isnan(value), value, past))
        return self._latch(_WORSE, runs, worse, np.zeros(len(worse), bool), {})

    def _latch(
        self, trigger: Trigger, runs: Runs, value: Floats, blind: Bools, on: Mapping[str, Bools],
        regime: Ints | None = None,
    ) -> Bools:  # fmt: skip
        held = blind | on[trigger.held_by] if trigger.held_by else blind
        kept = on[trigger.ends_with] if trigger.ends_with else np.zeros(len(blind), bool)
        sign, name = -1.0 if trigger.below else 1.0, trigger.name
        limit = sign * float(np.float32(trigger.limit))
        return _latch(
            runs.row, value.astype(np.float32, copy=False), held, kept, sign, limit,
            limit - trigger.lead, limit - abs(limit) * self._deadband,
            trigger.delay or self._delay, self._on[name], self._rising[name], self._falling[name],
            _NO_REGIMES if regime is None else regime, self._fired_in.get(name, _NO_REGIMES),
            self._waited.get(name, _NO_WAITS), self._longest_wait,
        )  # fmt: skip


@compiled
def _latch(
    row: Ints, value: Floats, held: Bools, kept: Bools, sign: float, due: float, high: float,
    low: float, delay: int, on: Bools, rising: Ints, falling: Ints, regime: Ints, fired_in: Ints,
    waited: Ints, longest_wait: int,
) -> Bools:  # fmt: skip
    """Rise when `due`, after `delay` high values in a row. Unknown ones don't break a row."""
    result = np.empty(len(row), np.bool_)
    for at in range(len(row)):
        asset, now = row[at], sign * value[at]
        if not np.isnan(now):
            rising[asset] = min(rising[asset] + 1, delay) if now >= high else 0
            clear = on[asset] and now < min(low, high) and not held[at]
            counts = True
            if len(regime):
                away = on[asset] and 0 <= fired_in[asset] != regime[at]
                waited[asset] = waited[asset] + 1 if away else 0
                counts = not away or waited[asset] > longest_wait
                if waited[asset] == STEPS_TO_CLEAR and now >= due:  # too late for an echo
                    fired_in[asset] = _SEVERAL
            falling[asset] = min(falling[asset] + counts, STEPS_TO_CLEAR) if clear else 0
            if rising[asset] >= delay and now >= due:
                if len(regime) and (fired_in[asset] == _UNKNOWN or not on[asset]):
                    fired_in[asset] = regime[at]
                on[asset] = True
            elif falling[asset] >= STEPS_TO_CLEAR and not kept[at]:
                on[asset] = False
        result[at] = on[asset]
    return result
