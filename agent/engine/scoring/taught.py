"""What people have told each asset is normal, and which of that holds at each reading."""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from agent.engine.state.runs import Runs
from agent.engine.state.store import Store
from models.anomaly.acceptance import allowance, misfit, votes
from models.anomaly.detector import Detector
from models.core.arrays import Floats, Ints
from models.core.step import State

MOST_STATES = 8
MOST_UNDONE = 10
_DECISIVE = 10  # votes
ByChannel = dict[str, float]  # by name, so that it outlasts the bundle


class Doubt(msgspec.Struct, frozen=True):
    """A channel's last offset may be a gain. Whichever has more votes holds, until one has won."""

    gain: ByChannel  # as in an `Allowance`, as are the votes
    level: ByChannel  # the healthy value at which the two agree
    votes: int


class Normal(msgspec.Struct, frozen=True):
    """An asset's accepted states, after one more answer."""

    time: int
    offsets: list[ByChannel]  # one for each state
    noise: ByChannel
    last: ByChannel  # what that answer moved
    own: ByChannel = {}  # as in an `Allowance`
    shares: list[ByChannel] = []  # of a reading, which each state takes from it besides its offset
    doubt: Doubt | None = None
    rest: int = 0  # steps for which a stop may look doubtful


class Correction(NamedTuple):
    """What is taken from some readings. Both are (readings, channels)."""

    amount: Floats
    share: Floats  # of each reading, within that amount

    def restore(self, values: Floats, expected: Floats) -> Floats:
        """Return what was `expected` of the corrected values, in terms of the `values` as read."""
        restored = values - (values - self.amount - expected) / (1 - self.share)
        return np.where(self.amount == 0, expected, restored)


class Taught:
    """Keeps the answers of the few assets that have any, oldest first.

    An asset's states are a (states, 2, channels) table of offsets and shares.
    """

    def __init__(self, channels: list[str], store: Store, assets: dict[str, list[Normal]]) -> None:
        self._channels, self._store, self.assets = channels, store, assets

    def accept(self, detector: Detector, state: State, row: int, time: int, window: Floats) -> bool:
        """Take an asset's (steps, channels) window as healthy. Return whether that is news."""
        asset = self._store.names[row]
        before = self._latest(asset)
        states = self._leading(before)
        in_use = states[_best(detector, window, states, self._array(before.own))]
        window = window - _amount(in_use, window)
        change = allowance(detector, state, row, window)
        if not (change.offset.any() or change.noise.any()):
            return False
        moved, doubt = self._named(change.offset), None
        step = np.array([change.offset, 0 * change.offset], np.float32)
        if len(moved) == 1 and self._array(before.last) @ change.offset >= 0:
            # One sensor reads otherwise. If its old level stayed normal, a fall to it would hide.
            states = states + step
            if gain := self._named(change.gain):
                level = {name: moved[name] / one for name, one in gain.items()}
                doubt = Doubt(gain, level, int(np.clip(change.votes, 1 - _DECISIVE, _DECISIVE - 1)))
        elif moved:
            states = np.stack(
                [states[0], *states[1:][2 - MOST_STATES :], in_use[change.step] + step]
            )
        noise, own = before.noise | self._named(change.noise), self._named(change.own)
        now = replace(before, time=time, noise=noise, last=moved, own=own)
        self._add(asset, self._with(now, states, doubt) if moved else now)
        return True

    def accept_rest(self, asset: str, time: int, steps: int) -> None:
        """Add the answer that a doubtful stop is an ordinary one."""
        self._add(asset, replace(self._latest(asset), time=time, rest=steps))

    def rest(self, asset: str) -> int:
        """Return for how many steps an asset's stops may look doubtful; 0 if nobody has said."""
        return self._latest(asset).rest

    def undo(self, asset: str) -> bool:
        """Take the last answer back. Return whether there was one."""
        answers = self.assets.pop(asset, [])
        if answers[:-1]:
            self.assets[asset] = answers[:-1]
        return bool(answers)

    def noise(self, asset: str) -> Floats:
        """Return (channels,) spreads that were accepted; 0 for the rest."""
        return self._array(self._latest(asset).noise)

    def correction(
        self, detector: Detector, runs: Runs, values: Floats, new: bool
    ) -> Correction | None:
        """Return what to take from (readings, channels) values, if anything. `new` ones vote."""
        if not self.assets:
            return None
        names = map(self._store.names.__getitem__, runs.rows.tolist())
        told = [(at, answers) for at, answers in enumerate(map(self.assets.get, names)) if answers]
        if not told:
            return None
        found = Correction(np.zeros_like(values), np.zeros_like(values))
        for at, answers in told:
            rows, now = slice(runs.first[at], runs.last[at] + 1), answers[-1]
            if new and now.doubt:
                in_use, answers[-1] = self._vote(detector, now, now.doubt, values[rows])
            else:
                states = self._leading(now)
                in_use = states[_best(detector, values[rows], states, self._array(now.own))]
            found.amount[rows], found.share[rows] = _amount(in_use, values[rows]), in_use[:, 1]
        return found

    def review(self, detector: Detector, asset: str, window: Floats) -> None:
        """Drop a sensor's correction that a new bundle, trained since, has made its own normal."""
        now = self.assets[asset][-1]
        states = self._leading(now)
        # What is left of each state, once the first one's correction is the bundle's own.
        rest = (states - states[0]) / (1 - states[0, 1])
        if np.mean(_best(detector, window, np.vstack([states, rest])) >= len(states)) > 0.5:
            self.assets[asset] = [self._with(replace(now, own={}), rest)]

    def _vote(
        self, detector: Detector, now: Normal, doubt: Doubt, values: Floats
    ) -> tuple[Floats, Normal]:
        """Return the state in use at each of an asset's readings, and its answer after them."""
        own, states = self._array(now.own), self._states(now)
        scaled, in_use = self._as_gain(states, doubt), states[_best(detector, values, states, own)]
        level, gain = self._array(doubt.level), self._array(doubt.gain)
        cast = votes(detector, values - _amount(in_use, values), level, gain, own)
        tally = doubt.votes + np.cumsum(cast)
        if len(won := np.flatnonzero(np.abs(tally) >= _DECISIVE)):
            tally[won[0] :] = tally[won[0]]
        if (leads := tally > 0).any():
            in_use[leads] = scaled[_best(detector, values[leads], scaled, own)]
        if len(won):
            return in_use, self._with(now, scaled if leads[-1] else states)
        return in_use, replace(now, doubt=replace(doubt, votes=int(tally[-1])))

    def _leading(self, now: Normal) -> Floats:
        states = self._states(now)
        return self._as_gain(states, now.doubt) if now.doubt and now.doubt.votes > 0 else states

    def _as_gain(self, states: Floats, doubt: Doubt) -> Floats:
        """Return states that also shrink what they leave of a reading, around a doubt's level."""
        gain = self._array(doubt.gain)
        return states + gain / (1 + gain) * ([-self._array(doubt.level), 1 + 0 * gain] - states)

    def _states(self, now: Normal) -> Floats:
        shares = now.shares or [{}] * len(now.offsets)
        pairs = zip(now.offsets, shares, strict=True)
        return np.array([[self._array(offset), self._array(share)] for offset, share in pairs])

    def _with(self, now: Normal, states: Floats, doubt: Doubt | None = None) -> Normal:
        offsets, shares = ([self._named(one) for one in states[:, part]] for part in range(2))
        return replace(now, offsets=offsets, shares=shares, doubt=doubt)

    def _add(self, asset: str, now: Normal) -> None:
        self.assets[asset] = [*self.assets.get(asset, [])[-MOST_UNDONE:], now]

    def _latest(self, asset: str) -> Normal:
        return self.assets.get(asset, [Normal(0, [{}], {}, {})])[-1]

    def _named(self, values: Floats) -> ByChannel:
        return {name: one for name, one in zip(self._channels, values.tolist(), strict=True) if one}

    def _array(self, named: ByChannel) -> Floats:
        return np.array([named.get(channel, 0) for channel in self._channels], np.float32)


def _amount(states: Floats, values: Floats) -> Floats:
    """Return what (..., 2, channels) states take from (..., channels) values."""
    return states[..., 0, :] + states[..., 1, :] * np.nan_to_num(values)


def _best(detector: Detector, values: Floats, states: Floats, own: Floats | float = 0) -> Ints:
    """Return (readings,) which of some states makes each the most normal."""
    if len(states) == 1:
        return np.zeros(len(values), np.int64)
    tried = (values[:, None] - _amount(states, values[:, None])).reshape(-1, values.shape[1])
    return misfit(detector, tried, own).reshape(len(values), -1).argmin(axis=1)
