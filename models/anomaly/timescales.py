"""Running means of each channel over several timescales, each against its own threshold.

A channel is seen in three views: its residual from what the others say, its plain level, and the
unrest of its residual from step to step. A shock shows in the shortest mean at once, a small loss
in the longest, and a cycle that stops or quickens in the unrest. These are EWMA control charts.
The longest chart of unrest also counts flares: impacts and swings, each too brief for a case.

Bad at: slow wear in a channel that also wanders when healthy, which must first use up its room.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.compiled import compiled
from models.core.step import State

RESIDUAL, LEVEL, UNREST = range(3)
VIEWS = 3
SEVERE = 4.0  # times the threshold
SHOCK_READINGS = 3
_COUNT = 2  # a pool's row after the sums of two views
_RATE, _GAIN, _CLIP, _CAP = range(4)  # tables
# In float32, or the loops would work in float64.
_ZERO, _ONE, _NEARLY = np.float32(0), np.float32(1), np.float32(0.999)
_TINY = np.float32(1e-12)  # left to fade for ever, a number would turn denormal, which is slow
_SIGMAS = np.float32(4)  # standard deviations of a mean that a threshold stands for
_TELLING = np.float32(0.5)  # of the threshold
# Spreads of bias: between known loads or beyond known weather, and where a channel is lost.
_BENT, _LOST = np.float32(1.5), np.float32(3)
_WORSE = np.float32(1.5)  # times what was dismissed
_PEAK_FADE = np.float32(1 - 1 / 128)  # a step


class Verdicts(NamedTuple):
    """What the charts say at each reading. Within a step only a shock has a score."""

    score: Floats  # (readings,) the worst channel's; 1 is the threshold
    news: Floats  # (readings,) the same, beyond what a person has dismissed
    breadth: Floats  # (readings,) the root mean square over the channels
    shock: Floats  # (readings,) 1 while a channel has leapt far, for SHOCK_READINGS or more
    blind: Floats  # (readings,) 1 while a channel that was alarming is gone
    deviation: Floats  # (readings, channels) signed, in standard deviations of the telling mean
    shift: Floats  # (readings, channels) actual less expected; NaN where it is the unrest


@dataclass(frozen=True)
class Timescales:
    """The charts of one kind of asset. Channels are in standard deviations of the whole history."""

    view: Ints  # (charts,), from the residual's shortest to the unrest's longest
    span: Floats  # (charts,) in steps, never falling
    threshold: Floats  # (charts, channels); infinite for a chart that is not used
    widest: Floats  # (channels,) spread, with all channels at hand
    calm: Floats  # (2, channels): added to a step's change, and what is then usual for it
    usual_unrest: Floats  # (channels,)
    leeway: Floats  # (2, channels): how far a healthy asset's residual and level may sit from 0
    room: Floats  # (VIEWS, channels): how far they may then drift
    leap: Floats  # (channels,) the least change that is a shock; infinite for a counter
    patience: Floats  # (channels,) steps for which a missing channel's charts still speak
    drift_span: float  # steps over which drift is followed
    settling: int = 32  # first steps of a run, which show where the asset sits
    clip: float = 3.0  # thresholds of the shortest mean: the most that a step adds to a longer one
    cap: float = 1.2  # thresholds: no mean goes further, but the shortest as far as its step
    forget: float = 0.9  # a step, of a mean that a much shorter one has relieved
    wildest_unrest: float = 3.5  # so that one spike is not lasting unrest
    flare: float = 1.5  # thresholds of the shortest mean: a step that goes so far out is a flare
    flare_unrest: float = 18.0  # so that one step in twenty is enough
    recent_span: float = 16.0  # steps, of the error that a shock is measured from

    @classmethod
    def of(cls, view: Ints, drift_span: float, **arrays: Floats) -> Self:
        """Return charts from arrays of any type."""
        exact: Any = {name: np.ascontiguousarray(one, np.float32) for name, one in arrays.items()}
        return cls(view, drift_span=float(drift_span), **exact)

    def blank(self) -> State:
        channels = len(self.leap)
        shapes = {
            "pool": (3,), "recent": (2, 2), "means": (len(self.view),), "home": (2,),
            "drift": (VIEWS,), "level": (), "peak": (), "excused": (), "noise": (), "fence": (),
        }  # fmt: skip
        state = {name: np.zeros((*shape, channels), np.float32) for name, shape in shapes.items()}
        return state | {
            "leaps": np.zeros(channels, np.int8),  # in a row; -1 in one that was dismissed
            "side": np.zeros(channels, np.int8),  # of the trouble before the last repair
            "seen": np.zeros(channels, np.int16),  # steps, up to `settling`
            "missed": np.full(channels, np.iinfo(np.int16).max, np.int16),  # steps in a row
        }

    def advance(
        self, state: State, row: Ints, closes: Bools, z: Floats, error: Floats, spread: Floats,
        record: Floats | None = None,
    ) -> Verdicts:  # fmt: skip
        """Take (readings, channels) values, pooled until a reading `closes` a step.

        `record`, if given, gets the (readings, charts, channels) means.
        """
        verdicts = Verdicts(
            *np.full((5, len(z)), np.nan, np.float32), *np.full((2, *z.shape), np.nan, np.float32)
        )
        _advance(
            row, closes, z, error, spread, self.view, *self._tables, self.widest, self.calm,
            self.usual_unrest, self.leeway, self.room, self.leap, self.patience, self.settling,
            self._constants,
            state["pool"], state["recent"], state["means"], state["home"], state["drift"],
            state["level"], state["peak"], state["excused"], state["noise"], state["fence"],
            state["side"], state["leaps"], state["seen"], state["missed"], *verdicts,
            np.empty((0, *self.threshold.shape), np.float32) if record is None else record,
        )  # fmt: skip
        return verdicts

    @cached_property
    def _constants(self) -> Floats:
        rates = 1 / self.drift_span, 1 / self.recent_span
        unrest = self.wildest_unrest, self.flare, self.flare_unrest
        return np.array([*rates, self.cap, self.forget, *unrest], np.float32)

    @cached_property
    def _tables(self) -> tuple[Ints, Floats]:
        """Return each chart's place among the spans, and (4, charts, channels) for the loop."""
        scale = np.unique(self.span, return_inverse=True)[1]
        shortest = self.threshold[[np.argmax(self.view == view) for view in self.view]]
        bounded = np.where(scale > 0, 1, np.inf)[:, None]
        rate = np.broadcast_to(1 / self.span[:, None], self.threshold.shape)
        clip = self.clip * shortest * bounded
        clip[self.view == UNREST], clip[-1] = self.wildest_unrest - self.usual_unrest, np.inf
        tables = [rate, 1 / self.threshold, clip, self.cap * self.threshold]
        return scale, np.array(tables, np.float32)

    @staticmethod
    def dismiss(state: State, row: int) -> None:
        """Excuse each channel's present score, until it grows by half or has faded."""
        state["excused"][row] = _WORSE * state["peak"][row]
        state["leaps"][row] = -np.abs(np.sign(state["leaps"][row]))

    def take_as_drift(self, state: State, rows: Ints) -> None:
        """Take what is left of the offset of sound assets for drift, as far as there is room."""
        charts = [np.flatnonzero(self.view == view)[:2][-1] for view in (RESIDUAL, LEVEL)]
        room = self.room[:UNREST]
        state["drift"][rows, :UNREST] = state["means"][rows][:, charts].clip(-room, room)
        state["seen"][rows] = state["seen"][rows].clip(max=self.settling // 4)
        self.restart(state, rows)

    def repair(self, state: State, row: int, raised: Bools) -> None:
        """Let an asset settle anew, but no further towards the trouble of its `raised` channels."""
        side = np.where(state["level"][row], np.sign(state["level"][row]), state["side"][row])
        state["side"][row], state["fence"][row] = raised * side, state["home"][row, RESIDUAL]
        self.restart(state, row)
        state["seen"][row], state["peak"][row] = 0, raised

    @staticmethod
    def restart(state: State, rows: Ints | int) -> None:
        """Forget the evidence so far, since what is normal has changed."""
        for name in ("pool", "recent", "means", "level", "peak", "excused"):
            state[name][rows] = 0
        state["leaps"][rows] = state["leaps"][rows].clip(0)


@compiled
def _advance(
    row: Ints, closes: Bools, z: Floats, error: Floats, spread: Floats,
    view: Ints, scale: Ints, tables: Floats, widest: Floats, calm: Floats, usual_unrest: Floats,
    leeway: Floats, room: Floats, leap: Floats, patience: Floats, settling: int, constants: Floats,
    pool: Floats, recent: Floats, means: Floats, home: Floats, drift: Floats, level: Floats,
    peak: Floats, excused: Floats, noise: Floats, fence: Floats, side: Ints,
    leaps: Ints, seen: Ints, missed: Ints,
    score: Floats, news: Floats, breadth: Floats, shock: Floats, blind: Floats, deviation: Floats,
    shift: Floats, record: Floats,
) -> None:  # fmt: skip
    channels = z.shape[1]
    drift_rate, recent_rate, cap, forget, wildest_unrest, flare, flare_unrest = constants
    step, worst = np.empty((VIEWS, channels), np.float32), np.empty((VIEWS, channels), np.float32)
    fresh, excepted = np.empty(channels, np.float32), np.empty(channels, np.bool_)
    for at in range(len(z)):
        asset, leapt, allowed = row[at], False, _BENT
        for j in range(channels):
            allowed = _LOST if np.isnan(z[at, j]) else allowed
        for j in range(channels):
            if not np.isnan(z[at, j]):
                # A spread beyond the usual is no noise that averages out, but a bias to allow for.
                usual = min(spread[at, j], widest[j])
                bias = allowed * np.sqrt((spread[at, j] - usual) * (spread[at, j] + usual))
                away = error[at, j] - (home[asset, RESIDUAL, j] + drift[asset, RESIDUAL, j]) * usual
                pool[asset, RESIDUAL, j] += (error[at, j] - min(max(away, -bias), bias)) / usual
                pool[asset, LEVEL, j] += z[at, j]
                pool[asset, _COUNT, j] += 1
                # A shock is far from normal, and as far from where the channel just was.
                change = min(abs(error[at, j] - level[asset, j]), abs(error[at, j]))
                far = change > leap[j] and change * tables[_GAIN, 0, j] > SEVERE * spread[at, j]
                leaps[asset, j] = far * min(
                    leaps[asset, j] + (leaps[asset, j] >= 0), SHOCK_READINGS
                )
                leapt |= leaps[asset, j] == SHOCK_READINGS
        if closes[at]:
            # Calm and flares are no news in a wide spread, or where a person allows them.
            for j in range(channels):
                excepted[j] = spread[at, j] > widest[j] or noise[asset, j] > 0
            _close(
                asset, pool, recent, home, drift, peak, fence, side, excepted, seen, missed, calm,
                usual_unrest, leeway, settling, wildest_unrest, flare, flare_unrest, tables, step,
                fresh,
            )  # fmt: skip
            _chart(asset, step, fresh, view, scale, tables, forget, excused, means, worst)
            highest = newest = squares = np.float32(0)
            speaking = 0
            for j in range(channels):
                if missed[asset, j] > patience[j]:
                    blind[at] = 1 if peak[asset, j] >= 1 else blind[at]
                    continue
                own = max(worst[RESIDUAL, j], worst[LEVEL, j], worst[UNREST, j])
                sign, shift[at, j] = means[asset, 0, j], error[at, j]
                if own > _TELLING:
                    settled = home[asset, RESIDUAL, j] + drift[asset, RESIDUAL, j]
                    sign, shift[at, j] = _explain(
                        asset, j, view, tables, means, worst, z[at, j], error[at, j], spread[at, j],
                        recent[asset, 0, RESIDUAL, j] - settled,
                    )  # fmt: skip
                deviation[at, j] = np.copysign(_SIGMAS * own, sign)
                peak[asset, j] = max(own, peak[asset, j] * _PEAK_FADE) + _TINY
                excused[asset, j] = min(excused[asset, j], 2 * _WORSE * peak[asset, j])
                highest, newest = max(highest, own), max(newest, own / max(excused[asset, j], _ONE))
                squares += min(own, cap) * min(own, cap)
                speaking += 1
                if not np.isnan(z[at, j]):
                    level[asset, j] += recent_rate * (error[at, j] - level[asset, j])
                fresh[j] *= drift_rate * (own < 1)  # normal follows only what is not alarming
            for one in range(VIEWS):
                for j in range(channels):
                    moved = drift[asset, one, j] + fresh[j] * step[one, j]
                    drift[asset, one, j] = min(max(moved, -room[one, j]), room[one, j])
            shock[at] = 0
            if speaking:
                score[at], news[at], breadth[at] = highest, newest, np.sqrt(squares / speaking)
            for chart in range(len(view) if len(record) else 0):
                for j in range(channels):
                    record[at, chart, j] = means[asset, chart, j]
        for j in range(channels if leapt else 0):
            if leaps[asset, j] == SHOCK_READINGS and not np.isnan(z[at, j]):
                own = abs(error[at, j]) / spread[at, j] * tables[_GAIN, 0, j]
                deviation[at, j] = np.copysign(_SIGMAS * own, error[at, j])
                shift[at, j], shock[at] = error[at, j], 1
                score[at] = own if np.isnan(score[at]) else max(score[at], own)


@compiled
def _close(
    asset: int, pool: Floats, recent: Floats, home: Floats, drift: Floats, peak: Floats,
    fence: Floats, side: Ints, excepted: Bools, seen: Ints, missed: Ints, calm: Floats,
    usual_unrest: Floats, leeway: Floats, settling: int, wildest_unrest: float, flare: float,
    flare_unrest: float, tables: Floats, step: Floats, fresh: Floats,
) -> None:  # fmt: skip
    """Turn an asset's pooled readings into the step's (VIEWS, channels) distances from normal."""
    for j in range(len(fresh)):
        count, steps = pool[asset, _COUNT, j], seen[asset, j]
        fresh[j] = count > 0
        missed[asset, j] = 0 if count else min(missed[asset, j] + 1, 32767)
        if not count:
            step[RESIDUAL, j] = step[LEVEL, j] = step[UNREST, j] = 0
            continue
        now, last = pool[asset, RESIDUAL, j] / count, recent[asset, 0, RESIDUAL, j]
        unrest = min(np.sqrt((abs(now - last) + calm[0, j]) / calm[1, j]), wildest_unrest)
        unrest -= usual_unrest[j] + drift[asset, UNREST, j]
        settled = home[asset, RESIDUAL, j] + drift[asset, RESIDUAL, j]
        outward = np.copysign(tables[_GAIN, 0, j], now - settled)
        if (now - settled) * outward > flare and (last - settled) * outward < 1 and not excepted[j]:
            unrest = flare_unrest
        # A mean of several readings is calmer than one.
        step[UNREST, j] = 0 if not steps or (unrest < 0 and (count > 1 or excepted[j])) else unrest
        worn = False
        for one in range(UNREST):
            now, last = pool[asset, one, j] / count, recent[asset, 0, one, j]
            median = max(min(now, last), min(max(now, last), recent[asset, 1, one, j]))
            recent[asset, 0, one, j], recent[asset, 1, one, j], pool[asset, one, j] = now, last, 0
            drifted, own = drift[asset, one, j], home[asset, one, j]
            if 0 < steps < settling:
                # A repair may have undone the drift so far, or may not.
                least, most = min(-drifted, 0) - leeway[one, j], max(-drifted, 0) + leeway[one, j]
                if one == RESIDUAL and side[asset, j]:
                    least = fence[asset, j] if side[asset, j] < 0 else least
                    most = fence[asset, j] if side[asset, j] > 0 else most
                own += (median - drifted - own) / steps
                home[asset, one, j] = min(max(own, least), most)
                # An asset that is met in trouble has yet to show where it sits when healthy.
                worn |= peak[asset, j] >= 1 and not least <= own <= most
            step[one, j] = median - home[asset, one, j] - drifted  # a lone spike is lost
        pool[asset, _COUNT, j], seen[asset, j] = 0, min(steps + (not worn), settling)


@compiled
def _chart(
    asset: int, step: Floats, fresh: Floats, view: Ints, scale: Ints, tables: Floats, forget: float,
    excused: Floats, means: Floats, worst: Floats,
) -> None:  # fmt: skip
    """Move an asset's means on, and write each view's highest score."""
    for one in range(VIEWS):
        for j in range(len(fresh)):
            worst[one, j] = 0
    relieved, lasting = scale[-1] + 1, False  # from this scale on; by more than a flare
    for chart in range(len(view)):
        one, alarms = view[chart], 0
        idle = lasting if chart == len(view) - 1 else scale[chart] >= relieved
        keep, take = (forget, _ZERO) if idle else (_ONE, _ONE)
        for j in range(len(fresh)):
            mean, clip, cap = (
                means[asset, chart, j],
                tables[_CLIP, chart, j],
                tables[_CAP, chart, j],
            )
            if not scale[chart]:  # or two wild readings would last as long as a fault
                cap = max(cap, abs(step[one, j] if fresh[j] else mean))
            rate = take * fresh[j] * tables[_RATE, chart, j]
            mean = min(
                max(keep * mean + rate * (min(max(step[one, j], -clip), clip) - mean), -cap), cap
            )
            means[asset, chart, j] = mean + _TINY
            own = abs(mean) * tables[_GAIN, chart, j]
            worst[one, j] = max(worst[one, j], own)
            alarms += (own * fresh[j] > _ONE) & (excused[asset, j] < _ONE)
        # A long mean is for what the short ones can't see. Filled by what they can, it would hold
        # the case open long after the fault.
        if alarms:
            relieved = min(relieved, scale[chart] + 2)
            lasting |= scale[chart] == 1 and one == RESIDUAL


@compiled
def _explain(
    asset: int, j: int, view: Ints, tables: Floats, means: Floats, worst: Floats, z: float,
    error: float, spread: float, latest: float,
) -> tuple[Any, Any]:  # fmt: skip
    """Return the sign of a raised channel's trouble, and its shift; NaN if it is the unrest.

    The shift is 0 at a reading that doesn't show the trouble, as in another part of a cycle.
    `latest` is that step's own residual.
    """
    residual = level = unrest = _ZERO
    for chart in range(len(view)):
        mean = means[asset, chart, j]
        if abs(mean) * tables[_GAIN, chart, j] >= _NEARLY * worst[view[chart], j]:
            residual = mean if view[chart] == RESIDUAL else residual
            level = mean if view[chart] == LEVEL else level
            unrest = mean if view[chart] == UNREST else unrest
    if worst[UNREST, j] > max(worst[RESIDUAL, j], worst[LEVEL, j]) < 1:
        return unrest, np.float32(np.nan)
    # A bearing that is hot, but less so than the others, must not read as low.
    against = residual * level < 0 and worst[LEVEL, j] > _TELLING
    if against or worst[LEVEL, j] > worst[RESIDUAL, j]:
        return level, z if z * level > 0 else _ZERO
    if abs(error) / spread * tables[_GAIN, 0, j] >= 1 and error * residual > 0:
        return residual, error
    return residual, residual * spread if abs(latest - residual) < _SIGMAS else _ZERO
