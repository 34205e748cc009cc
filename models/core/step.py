"""Driving a model through many assets' readings, in dense blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from models.core.arrays import Floats, Ints

State = dict[str, np.ndarray]  # name -> (assets, ...)

# Readings in one block: enough to hide the cost of a NumPy call, few enough to stay in cache.
BLOCK_READINGS = 8192

# glibc hands freed memory back to the system after every block, and taking it again nearly doubles
# a model's cost. Once one large array has been freed, it keeps twice that much: mallopt(3).
np.empty(2**24, np.uint8)


@dataclass(frozen=True, slots=True)
class Block:
    """The next `steps` readings of each of some assets. Nothing in it is padding."""

    rows: Ints  # (assets,), distinct rows of the state arrays
    values: Floats  # (steps, assets, channels) as measured; NaN is missing
    z: Floats  # (steps, assets, channels) in standard deviations from the regime's normal
    age: Ints  # (steps, assets), steps of this run that the agent saw before this one
    # (steps, assets, 2) float64, by the mended counter: the usage since the run's first reading,
    # and the age that the counter tells, or NaN. None where the bundle has no counter.
    usage: Floats | None = None


class Stateful(Protocol):
    """What keeps a row of state for each asset, as a `Model` does."""

    def blank(self) -> State: ...


class Stepper(Stateful, Protocol):
    """What can be driven through blocks."""

    def advance(self, state: State, block: Block) -> dict[str, Floats]: ...


def new_state(model: Stateful, assets: int) -> State:
    """Return blank state for so many assets."""
    return {name: np.repeat(one[None], assets, axis=0) for name, one in model.blank().items()}


def blocks(first: Ints, count: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Cut ragged runs into dense blocks: yield (assets,) run numbers, (steps, assets) positions.

    Run i holds positions first[i] to first[i] + count[i]. Each count is split into powers of two,
    so runs of any mix of lengths take a handful of blocks and no padding.
    """
    at, left = first.copy(), count.copy()
    while (longest := int(left.max(initial=0))) > 0:
        steps = min(1 << (longest.bit_length() - 1), BLOCK_READINGS)
        runs = np.flatnonzero(left >= steps)
        # Many assets side by side, in short blocks, suit a recurrent model best.
        depth = min(steps, max(8, 1 << ((BLOCK_READINGS // len(runs)) | 1).bit_length() - 1))
        width = BLOCK_READINGS // depth
        for start in range(0, len(runs), width):
            some = runs[start : start + width]
            for done in range(0, steps, depth):
                yield some, at[some] + np.arange(done, done + depth)[:, None]
        at[runs] += steps
        left[runs] -= steps


def advance_runs(
    model: Stepper,
    state: State,
    rows: Ints,
    count: Ints,
    values: Floats,
    z: Floats,
    age: Ints,
    usage: Floats | None = None,
) -> dict[str, Floats]:
    """Advance a model over readings grouped by asset, and return its outputs in their order.

    `rows` and `count` are (assets,); the other arrays have a row per reading.
    """
    if 0 < len(age) <= BLOCK_READINGS and (count == 1).all():  # as most live batches are
        used = None if usage is None else usage[None]
        block = Block(rows, values[None], z[None], age[None], used)
        return {name: output[0] for name, output in model.advance(state, block).items()}
    outputs: dict[str, Floats] = {}
    for runs, at in blocks(np.cumsum(count) - count, count):
        used = None if usage is None else usage.take(at, axis=0)
        block = Block(rows[runs], values.take(at, axis=0), z.take(at, axis=0), age[at], used)
        for name, output in model.advance(state, block).items():
            if name not in outputs:
                outputs[name] = np.empty((len(age), *output.shape[2:]), output.dtype)
            outputs[name][at] = output
    return outputs


def score_runs(
    model: Stepper, bounds: Ints, values: Floats, z: Floats, usage: Floats | None = None
) -> dict[str, Floats]:
    """Return a model's outputs over whole runs, each from blank state; see `run_bounds`."""
    count = np.diff(bounds)
    age = np.arange(bounds[-1]) - np.repeat(bounds[:-1], count)
    state = new_state(model, len(count))
    return advance_runs(model, state, np.arange(len(count)), count, values, z, age, usage)
