"""What a machine at rest looks like. Off is a learned state like any other.

A pump that runs dry collapses in several channels too, and a dead sensor in one. So where the
collapse alone proves too little, other channels are witnesses that the machine still runs.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.stored import load_fields, save_fields

LONG_REST = 30  # steps, in which what a machine has heated begins to cool
REST_MARGIN = 3  # times as long as a known stop, for which another may look as doubtful


@dataclass(frozen=True)
class Standstill:
    """Bounds on magnitudes. Axis 0 is without a `running` channel, then with one that says off."""

    down: Floats  # (2, channels): below this a channel is down; 0 for one that can't tell
    quorum: Ints  # (2, channels + 1): how many must be down, by how many that can tell are present
    ceiling: Floats  # (channels,): nothing rises above this by being switched off
    moves: Bools  # (channels,): it goes on changing at rest, as the weather does
    grace: int = 3  # steps for which `running` may say off while the machine still runs down
    # (channels,): from this level a channel says that the machine runs. Infinite, or none, if not.
    witness: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    patience: int = 0  # steps of rest that half of them may deny; with 0 it is then no rest
    # The rest is for a machine that training never saw stop, and is otherwise empty.
    # (channels,): if all that are above 0 here are below it, the machine seems to have stopped.
    halt: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    sag: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # well below running
    # (channels,): up to here a temperature may still be warming up. Minus infinity for the others.
    warm: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    def save(self, folder: Path) -> None:
        save_fields(folder / "standstill.npz", self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return load_fields(folder / "standstill.npz", cls)
