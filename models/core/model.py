"""What a model declares: its state, its scores, when they open a case, and how to say so.

The engine, the metrics, the console and `train` know models only through this. A new one is a
subclass, and a line in `models/bundle/parts.py`.
"""

import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

from models.core.arrays import Floats
from models.core.cadence import Cadence
from models.core.step import Block, State
from models.core.support import RunFacts, Support

DELAY = 5  # steps in a row before a trigger fires, unless a fleet says otherwise


class Score(NamedTuple):
    """An output that people see: a column of `score`, a metric, a field of an alert's evidence."""

    name: str
    title: str
    meaning: str
    share: bool = False  # people read it as a percentage


class Trigger(NamedTuple):
    """A limit on an output. Past it, the model fires with this severity."""

    name: str  # of its stored state; unique among all models
    output: str
    limit: float
    severity: Literal["info", "warning", "critical"]
    below: bool = False
    delay: int | None = None  # steps in a row; None for the fleet's delay
    lead: float = 0.0  # the count of steps starts this far before the limit
    # After a false alarm at some value: the value from which things are clearly worse.
    worse: Callable[[float], float] | None = None
    news: str | None = None  # the output to compare with that, if it is not `output`
    held_by: str | None = None  # an earlier trigger of the model; while it is on, so is this
    ends_with: str | None = None  # the same, but this need not wait any longer to clear
    by_regime: bool = False  # only steps in the regime in which it fired count towards clearing
    voids: bool = False  # while it is on, what the forecasting models say means nothing


class Setting(NamedTuple):
    """What a model's triggers may depend on."""

    planning_time: float | None  # in the cadence's unit
    cadence: Cadence
    delay: int
    others: Collection[str]  # the signals of the bundle's other models


class Model:
    """A trained model. Its outputs don't depend on how readings are cut into blocks."""

    signal: ClassVar[str]  # its name in an alert's `evidence.models`
    title: ClassVar[str]  # within a sentence
    heading: ClassVar[str]  # in the accounts of `check` and `train`
    scores: ClassVar[tuple[Score, ...]]
    # True: it counts down to failure, so it gets each step's mean, repeated for steps that were
    # skipped. False: it gets every reading, and a step closes where `Block.age` rises.
    forecasts: ClassVar[bool] = True

    @staticmethod
    def support(runs: RunFacts) -> Support:
        """Return whether runs, of which some failed, are enough to train a forecast on."""
        raise NotImplementedError

    def blank(self) -> State:
        """Return the state of one asset that is new, without the asset axis."""
        raise NotImplementedError

    def advance(self, state: State, block: Block) -> dict[str, Floats]:
        """Update `state[name][block.rows]` in place; return (steps, assets, ...) outputs."""
        raise NotImplementedError

    def triggers(self, setting: Setting) -> list[Trigger]:
        raise NotImplementedError

    def notice(self, setting: Setting) -> float:
        """Return how long before a failure a forecast is meant to fire, in the cadence's unit."""
        return 0.0

    def describe(self, scores: Mapping[str, float], on: Collection[str]) -> tuple[str, str]:
        """Return what the asset does ("is wearing out") and a sentence, given the triggers `on`."""
        raise NotImplementedError

    def account(self, setting: Setting) -> str:
        """Return what training found, for people."""
        raise NotImplementedError

    def distance(self, scores: Mapping[str, Floats]) -> Floats:
        """Return how far some assets are from failure, from 0 to 1, to rank them by."""
        raise NotImplementedError

    def voided(self) -> list[float]:
        """Return its scores while a sudden fault makes forecasts meaningless."""
        return [math.nan] * len(self.scores)

    def outlook(self, scores: Mapping[str, float]) -> tuple[str, str]:
        """Return an asset's forecast in a few words, and what those refer to."""
        return "", ""

    def repair(self, state: State, row: int) -> None:
        """Start an asset's next run."""
        for name, first in self.blank().items():
            state[name][row] = first

    def dismiss(self, state: State, row: int) -> None:
        """Note that a person took an asset's present state for a false alarm."""

    def save(self, folder: Path) -> None:
        """Write JSON, ONNX and .npz files into an existing, empty folder."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        raise NotImplementedError


def threshold(model: Model, setting: Setting) -> float | None:
    """Return the value of a model's first score at which it first fires."""
    limits = (one.limit for one in model.triggers(setting) if one.output == model.scores[0].name)
    return next(limits, None)
