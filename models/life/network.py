"""Remaining useful life from an LSTM that carries its state along an asset's run.

The network sees a reading's trends, their mean over the first readings of the run, and the run's
age. It was also trained on runs joined in mid-life, so it judges whether those first readings were
healthy. It gives a log-normal belief about the life left, from which the interval follows.

Bad at: failures that give no sign or that training never saw, and a future load unlike the past.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from models.core.arrays import Floats, Ints
from models.core.recurrence import hold, recur
from models.core.runtime import session
from models.core.step import Block, State, blocks
from models.life.trends import Trends


class NetworkScale(msgspec.Struct, frozen=True, kw_only=True):
    """How the network's steps and outputs map to an asset's readings and life."""

    stride: int  # readings averaged into one step of the network; 1 unless lives are long
    settling: int  # first readings of a run, whose mean is its baseline
    units: int
    # The belief is about log((life / cap + offset) / (1 + offset)), which is finite at failure.
    offset: float
    reach: float  # the interval's half-width, in the belief's standard deviations

    def interval(self, belief: Floats) -> tuple[Floats, Floats, Floats]:
        """Return life and its interval in caps, from (..., 3) mean, centre and spread."""
        low, high = (
            1 + np.expm1(np.minimum(belief[..., 1] + side * belief[..., 2], 0)) * (1 + self.offset)
            for side in (-self.reach, self.reach)
        )
        return belief[..., 0], low, high


@dataclass
class Network:
    """The LSTM as it is served."""

    scale: NetworkScale
    trends: Trends
    graph: bytes  # ONNX

    def blank(self) -> State:
        trends = self.trends.count
        state = {
            "hidden": np.zeros(self.scale.units, np.float32),
            "cell": np.zeros(self.scale.units, np.float32),
            "latest": np.full(trends, np.nan, np.float32),
            "baseline": np.zeros(trends + 1, np.float32),  # sums, then their count
        }
        if self.scale.stride > 1:
            state["pool"] = np.zeros(trends + 1, np.float32)  # sums, then their count
            state["belief"] = np.full(3, np.nan, np.float32)
        return state

    def advance(self, state: State, block: Block) -> tuple[Floats, Floats, Floats]:
        """Return the (steps, assets) life, and the ends of its interval, in caps."""
        rows, age = block.rows, block.age
        values, z = block.values.reshape(age.size, -1), block.z.reshape(age.size, -1)
        trends = self.trends.of(values, z).reshape(*age.shape, -1)
        trends = hold(trends, state["latest"].take(rows, axis=0))
        state["latest"][rows] = trends[-1]
        unknown = np.isnan(trends[..., 0])
        counted = np.concatenate([trends, np.ones((*age.shape, 1), np.float32)], axis=2)
        counted[unknown] = 0

        sums = state["baseline"].take(rows, axis=0)[None]
        if (early := age < self.scale.settling).any():
            sums = recur(np.ones_like(counted), counted * early[..., None], sums[0])
            state["baseline"][rows] = sums[-1]
        baseline = _mean(sums).repeat(len(age) // len(sums), axis=0)

        if self.scale.stride == 1:
            belief = self._believe(state, rows, counted[..., :-1], baseline, age)
        else:
            belief = self._believe_by_strides(state, rows, counted, baseline, age)
        belief[unknown] = np.nan
        return self.scale.interval(belief)

    def save(self, folder: Path) -> None:
        (folder / "lstm.json").write_bytes(msgspec.json.encode(self.scale))
        (folder / "lstm.onnx").write_bytes(self.graph)
        self.trends.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        scale = msgspec.json.decode((folder / "lstm.json").read_bytes(), type=NetworkScale)
        return cls(scale, Trends.load(folder), (folder / "lstm.onnx").read_bytes())

    @cached_property
    def _session(self) -> Any:
        return session(self.graph)

    def _believe(
        self, state: State, rows: Ints, trends: Floats, baseline: Floats, age: Ints
    ) -> Floats:
        """Run the network over (steps, assets, ...) inputs; return (steps, assets, 3) beliefs."""
        inputs = {
            "trends": np.ascontiguousarray(trends),
            "baseline": baseline,
            "age": age.astype(np.float32),
            "hidden": state["hidden"].take(rows, axis=0)[None],
            "cell": state["cell"].take(rows, axis=0)[None],
        }
        belief, hidden, cell = self._session.run(None, inputs)
        state["hidden"][rows], state["cell"][rows] = hidden[0], cell[0]
        return belief

    def _believe_by_strides(
        self, state: State, rows: Ints, counted: Floats, baseline: Floats, age: Ints
    ) -> Floats:
        """Step the network on the mean of each completed stride, and hold its belief between."""
        strides, phase = np.divmod(age, self.scale.stride)
        keep = np.broadcast_to((phase > 0)[..., None], counted.shape).astype(np.float32)
        pool = recur(keep, counted, state["pool"][rows])
        state["pool"][rows] = pool[-1]
        asset, step = np.nonzero((phase == self.scale.stride - 1).T)
        count = np.bincount(asset, minlength=len(rows))
        belief = np.full((*age.shape, 3), np.nan, np.float32)
        for some, positions in blocks(np.cumsum(count) - count, count):
            at = step[positions], asset[positions]
            belief[at] = self._believe(
                state, rows[some], _mean(pool[at]), baseline[at], strides[at]
            )
        belief = hold(belief, state["belief"][rows])
        state["belief"][rows] = belief[-1]
        return belief


def _mean(sums: Floats) -> Floats:
    """Return means from (..., n + 1) sums and their count; with no count, the fleet's normal."""
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1)
