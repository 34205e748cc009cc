"""Decides which values the models may see: not those of a machine at rest, nor of a broken sensor.

Whatever it sets aside could be the failure. So a reading counts as off only if it looks like rest,
a wild channel counts as a broken sensor only if it is alone, and all that is set aside for long is
named as a fault. Training and the engine screen readings through this same loop.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from models.bundle.limits import SHORTEST_FAULT, SensorLimits
from models.core.arrays import HOUR, Bools, Floats, Ints
from models.core.cadence import Cadence
from models.core.compiled import compiled
from models.core.pauses import MISSED_REPORTS
from models.core.step import State
from models.regimes.standstill import LONG_REST, REST_MARGIN, Standstill

SOUND, STUCK, OUT_OF_RANGE, MISSING, NEVER_SENT = range(5)
# After the channels, faults have a column for each of these.
FLAG, METER, REST = range(3)  # `running`, the usage counter, and a rest that may be none
DENIED = 2  # a fault of REST, as 1 is for never having been seen to run
_WARMING, _LONGEST_WARMING = 5, 6 * HOUR  # times as long as a stop lasted; and at most
_STEPS_TO_CLEAR = 30
_REPEATS_HEARD = 2  # from this many of a fine channel, the models don't get it: it may have stuck
_LONGEST_FIRST_REST = 200  # steps
_FEWEST_LEVELS = 10
_RISE = 1.25  # from one reading to the next; a season, or heat from before the stop, is slower
_UNWATCHED = 2**30
_CHANNEL_BITS = 57
UNMODELLED, UNWATCHED_LIMIT = 1 << 58, 1 << 59  # left for the engine's own doubts


class Screened(NamedTuple):
    """What is left of some readings."""

    values: Floats  # (readings, channels), NaN where set aside
    off: Bools  # (readings,)
    faults: Ints  # (readings, channels + 3) int8: SOUND, STUCK and so on
    signals: Ints  # (readings,), a bit for each fault; channels past the first few dozen share


class Screen:
    """The checks of one kind of asset."""

    def __init__(
        self,
        limits: SensorLimits,
        standstill: Standstill,
        cadence: Cadence,
        ranges: Mapping[int, tuple[float, float]] | None = None,
        delay: int = 5,
    ) -> None:
        """`ranges` replace some channels' learned ones. A wild value is a fault after `delay`."""
        bounds = np.array([limits.low, limits.high, limits.far_below, limits.far_above], float)
        for channel, stated in (ranges or {}).items():
            bounds[:2, channel] = stated
        # No sensor reads this much, and the square of anything less still fits a float32.
        widest = np.array([[-1e18], [1e18]] * 2)
        self._bounds = np.where(np.abs(bounds) < 1e18, bounds, widest).astype(np.float32)
        repeats = [one or _UNWATCHED for one in limits.repeats]
        self._patience = np.array([repeats, limits.absence, limits.optional], np.int64)
        self._stops = [(j, np.float32(one)) for j, own in enumerate(limits.stops) for one in own]
        self._standstill, self._delay = standstill, delay
        self._longest_warming = _LONGEST_WARMING // cadence.step if len(standstill.warm) else 0
        self._longest_gap = MISSED_REPORTS * cadence.step
        self._longest_rest = cadence.longest_rest if cadence.has_usage else 2**62

    def blank(self) -> State:
        channels = self._bounds.shape[1]
        return {
            "last": np.full(channels, np.nan, np.float32),  # the last value that was sent
            "grain": np.full(channels, np.inf, np.float32),  # the least that it ever changed by
            "stale": np.zeros(channels + 3, np.int32),  # steps without news, or of doubt
            "wild": np.zeros(channels, np.int16),  # readings in a row
            "fault": np.zeros(channels + 3, np.int8),
            "sound": np.zeros(channels + 3, np.int8),  # steps in a row, during a fault
            "before": np.zeros(channels, np.float32),  # magnitudes, before any rose as others fell
            "meter": np.array([np.nan, 0, np.nan]),  # value, ms run at it, time of last running
            "cold": np.zeros((), np.int32),  # steps for which it may still be warming up
            "allowed": np.zeros((), np.int32),  # steps of doubtful rest that a person has accepted
        }

    def repair(self, state: State, rows: list[int]) -> None:
        """Forget some assets' faults, since their sensors may be new."""
        for name in ("wild", "fault", "sound"):
            state[name][rows] = 0
        state["stale"][rows] = state["stale"][rows].clip(-1, 0)
        state["meter"][rows, 1] = 0

    @staticmethod
    def doubts_rest(state: State, row: int) -> bool:
        """Return whether an asset has a case for a stop that may be none."""
        return bool(state["fault"][row, REST - 3])

    @staticmethod
    def accept_rest(state: State, row: int) -> int:
        """End the doubt about an asset's stop. Return for how many steps to allow its like."""
        at = row, REST - 3
        steps = max(LONG_REST, REST_MARGIN * abs(int(state["stale"][at])), state["allowed"][row])
        state["fault"][at], state["stale"][at] = SOUND, min(state["stale"][at], -1)
        state["allowed"][row] = min(steps, _UNWATCHED)
        return int(state["allowed"][row])

    def check(
        self, state: State, row: Ints, time: Ints, closes: Bools, values: Floats, flag: Floats,
        usage: Floats, held: Bools | None = None,
    ) -> Screened:  # fmt: skip
        """Screen (readings, channels) values. `flag` is the `running` channel, or NaN.

        A value that is `held` was not sent again because it didn't change, so it is not stuck.
        Nor is one at an end stop.
        """
        held = np.zeros(values.shape, bool) if held is None else np.array(held, order="C")
        for channel, stop in self._stops:
            held[:, channel] |= values[:, channel] == stop
        size, still = len(row), self._standstill
        result = Screened(
            values.copy(), np.zeros(size, bool), np.zeros((size, values.shape[1] + 3), np.int8),
            np.zeros(size, np.int64),
        )  # fmt: skip
        _check(
            row, time.astype(float), closes, flag.astype(np.float32), usage.astype(float), held,
            self._bounds, self._patience, self._delay, self._longest_rest, self._longest_gap,
            still.down, still.quorum, still.ceiling, still.moves, still.grace, still.witness,
            still.patience, still.halt, still.sag, still.warm, self._longest_warming,
            state["last"], state["grain"], state["stale"], state["wild"], state["fault"],
            state["sound"], state["before"], state["meter"], state["cold"], state["allowed"],
            *result,
        )  # fmt: skip
        return result


@compiled
def _check(
    row: Ints, time: Floats, closes: Bools, flag: Floats, usage: Floats, held: Bools,
    bounds: Floats, patience: Ints, delay: int, longest_rest: int, longest_gap: int,
    down: Floats, quorum: Ints, ceiling: Floats, moves: Bools, grace: int, witness: Floats,
    longest_denial: int, halt: Floats, sag: Floats, warm: Floats, longest_warming: int,
    last: Floats, grain: Floats, stale: Ints, wild: Ints, fault: Ints, sound: Ints, before: Floats,
    meter: Floats, cold: Ints, allowed: Ints, values: Floats, off: Bools, faults: Ints,
    signals: Ints,
) -> None:  # fmt: skip
    channels = values.shape[1]
    found = np.zeros(channels + 3, np.int8)
    for at in range(len(row)):
        asset, step = row[at], int(closes[at])
        found[:] = SOUND
        denied, patient = False, max(longest_denial, allowed[asset])
        if flag[at] == 0 or np.isnan(flag[at]):
            told = int(flag[at] == 0)
            halted = not told and _halted(values[at], bounds, fault[asset], halt)
            resting, risen, telling = _rests(
                values[at], bounds, fault[asset], down[told], quorum[told], ceiling,
                before[asset], halted,
            )  # fmt: skip
            if halted and not (resting or risen):
                # Too few channels have collapsed to be sure. Once a person has vouched for such a
                # stop, it takes a second channel to tell it from a dead sensor.
                resting, patient = True, max(grace, allowed[asset])
                denied = not allowed[asset] or _sagging(values[at], sag) < 2
                stale[asset, channels + REST] = min(stale[asset, channels + REST], -1)
            elif not told and (resting or not telling):
                heard, alive = _witnesses(values[at], bounds, fault[asset], witness)
                denied = alive > 0 and 2 * alive >= heard
                if resting:
                    resting = longest_denial > 0 or not denied
                elif quorum[0, 0] == 1:  # the one channel that shows a stop is out of order
                    resting = heard > 0 and not (denied or risen)
            doubt = (stale[asset, channels + FLAG] + step) * (told and not resting)
            if doubt > grace or (told and (risen or fault[asset, channels + FLAG])):
                found[channels + FLAG] = STUCK
            stale[asset, channels + FLAG] = min(doubt, _UNWATCHED)
            off[at] = resting or (told and not found[channels + FLAG])
        else:
            stale[asset, channels + FLAG] = 0
            _note(values[at], before[asset])
        if not (off[at] and np.isnan(flag[at])):
            stale[asset, channels + REST] = -1
        elif stale[asset, channels + REST] >= 0:
            stale[asset, channels + REST] = min(stale[asset, channels + REST] + step, _UNWATCHED)
            found[channels + REST] = stale[asset, channels + REST] >= _LONGEST_FIRST_REST
        elif denied:  # counted down from -1, which stands for having run
            stale[asset, channels + REST] = max(stale[asset, channels + REST] - step, -_UNWATCHED)
            found[channels + REST] = DENIED * (-stale[asset, channels + REST] > patient)
        if _frozen(meter[asset], time[at], usage[at], off[at], longest_gap) > longest_rest:
            found[channels + METER] = STUCK
        _mask(
            values[at], held[at], off[at], step, bounds, patience, delay, moves, last[asset],
            grain[asset], stale[asset], wild[asset], fault[asset], found,
        )  # fmt: skip
        if off[at]:
            cold[asset] = min(cold[asset] + _WARMING * step, longest_warming)
        elif cold[asset]:  # training saw no warming up, so only heat beyond all of it is judged
            cold[asset] -= step
            for j in range(len(warm)):
                values[at, j] = np.nan if values[at, j] <= warm[j] else values[at, j]
        for j in range(channels + 3):
            if found[j]:
                fault[asset, j], sound[asset, j] = found[j], 0
            elif fault[asset, j] and not off[at]:
                sound[asset, j] += step * (j >= channels or not np.isnan(values[at, j]))
                fault[asset, j] *= sound[asset, j] < _STEPS_TO_CLEAR
            if fault[asset, j]:
                faults[at, j] = fault[asset, j]
                signals[at] |= 1 << (j % _CHANNEL_BITS if j < channels else 60 + j - channels)


@compiled
def _rests(
    values: Floats, bounds: Floats, fault: Ints, down: Floats, quorum: Ints, ceiling: Floats,
    before: Floats, halted: bool,
) -> tuple[bool, bool, int]:  # fmt: skip
    """Return whether a reading looks like rest, whether a channel has risen, and how many tell."""
    present, fallen, risen = 0, 0, False
    for j in range(len(values)):
        if bounds[0, j] <= values[j] <= bounds[1, j] and not fault[j]:
            present += down[j] > 0
            fallen += abs(values[j]) < down[j]
            risen |= abs(values[j]) > ceiling[j] and abs(values[j]) > _RISE * before[j]
    if fallen < quorum[present] and not halted:
        _note(values, before)
    elif not risen:
        for j in range(len(values)):  # a slow rise is followed only as far as the ceiling
            if not np.isnan(values[j]):
                before[j] = min(abs(values[j]), max(before[j], ceiling[j]))
    return fallen >= quorum[present] and not risen, risen, present


@compiled
def _halted(values: Floats, bounds: Floats, fault: Ints, halt: Floats) -> bool:
    """Return whether all sound channels that stand for the drive are down."""
    halted = False
    for j in range(len(halt)):
        if halt[j] > 0 and bounds[0, j] <= values[j] <= bounds[1, j] and not fault[j]:
            if abs(values[j]) >= halt[j]:
                return False
            halted = True
    return halted


@compiled
def _sagging(values: Floats, sag: Floats) -> int:
    count = 0
    for j in range(len(sag)):
        count += abs(values[j]) < sag[j]
    return count


@compiled
def _witnesses(values: Floats, bounds: Floats, fault: Ints, witness: Floats) -> tuple[int, int]:
    """Return how many witnesses are sound, and how many of them say that the machine runs."""
    present, alive = 0, 0
    for j in range(len(witness)):
        if bounds[0, j] <= values[j] <= bounds[1, j] and not fault[j] and witness[j] < np.inf:
            present += 1
            alive += abs(values[j]) >= witness[j]
    return present, alive


@compiled
def _note(values: Floats, before: Floats) -> None:
    for j in range(len(values)):
        before[j] = before[j] if np.isnan(values[j]) else abs(values[j])


@compiled
def _frozen(meter: Floats, time: float, usage: float, off: bool, longest_gap: int) -> float:
    """Return for how many ms a machine has run since its counter last changed."""
    if usage != meter[0] and not np.isnan(usage):
        meter[0], meter[1] = usage, 0
    elif not (off or np.isnan(meter[0]) or np.isnan(meter[2])):
        meter[1] += min(time - meter[2], longest_gap)  # it may have stood still unheard
    meter[2] = np.nan if off else time
    return meter[1]


@compiled
def _mask(
    values: Floats, held: Bools, off: bool, step: int, bounds: Floats, patience: Ints, delay: int,
    moves: Bools, last: Floats, grain: Floats, stale: Ints, wild: Ints, fault: Ints, found: Ints,
) -> None:  # fmt: skip
    """Set aside the values that bring no news or can't be, and note the faults that they show."""
    far, placeholder, highest = 0, np.nan, np.nan
    for j in range(len(values)):
        value = values[j]
        if value > bounds[1, j]:
            placeholder, highest = value if value == highest else placeholder, value
        if not fault[j] and value >= bounds[0, j]:
            far += value < bounds[2, j] or value > bounds[3, j] or value > bounds[1, j]
    unheard = True
    for j in range(len(values)):
        unheard &= np.isnan(last[j]) and np.isnan(values[j])
    for j in range(len(values)):
        value, repeats = values[j], patience[0, j]
        same = value == last[j]
        if off and not moves[j]:
            continue
        if np.isnan(value):
            stale[j] = min(stale[j] + step, _UNWATCHED)
            if stale[j] >= patience[1, j] and not np.isnan(last[j]):
                found[j] = MISSING
            elif stale[j] >= patience[1, j] and (unheard or not patience[2, j]):
                found[j] = NEVER_SENT
            continue
        if not same and abs(value - last[j]) < grain[j]:
            grain[j] = abs(value - last[j])
        last[j], fine = value, repeats <= SHORTEST_FAULT
        if bounds[3, j] - bounds[2, j] < _FEWEST_LEVELS * grain[j] < np.inf:
            repeats = _UNWATCHED  # it comes rounded more coarsely than in training
        outside = value < bounds[0, j] or value > bounds[1, j]
        # A dead sensor often drops to a rail. Coarse channels repeat at any level.
        beyond = value < bounds[2, j] or value > bounds[3, j]
        railed = same and fine and beyond and not (off or held[j])
        # Sensors break one at a time. Several that go far together show a machine in trouble.
        together = far > 1 and not (off or fault[j]) and bounds[0, j] <= value != placeholder
        if together and (outside or beyond):
            stale[j], wild[j], values[j] = 0, 0, min(value, np.float32(1e18))
            continue
        stale[j] = min(stale[j] + step * (not held[j]), _UNWATCHED - 1) if same else 0
        wild[j] = min(wild[j] + 1, delay) if outside else 0
        if wild[j] >= delay or stale[j] >= max(repeats, delay if railed else SHORTEST_FAULT):
            found[j] = OUT_OF_RANGE if outside else STUCK
        if (
            outside
            or railed
            or stale[j] >= (_REPEATS_HEARD if repeats <= SHORTEST_FAULT else repeats)
        ):
            values[j] = np.nan
