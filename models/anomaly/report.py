"""What training found of a detector: what it can notice, and what it left out."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Sensitivity(NamedTuple):
    """The changes of one channel that would open a case, in its own unit."""

    channel: str
    size: float  # its usual distance from zero
    sudden: float  # noticed within the delay
    least: float  # the smallest step that is noticed at all
    steps: int  # that this takes
    creep: float  # how far a change may get that is slow enough to pass for drift


class Episode(NamedTuple):
    """A stretch of a history that is not taken as normal."""

    asset: str
    first: int  # time
    last: int
    channel: str
    high: bool


@dataclass(frozen=True)
class Report:
    readings: int  # healthy ones that were learned from
    assets: int
    states: int
    weather: list[str]  # channels that explain others, and open no case of their own
    sensitivity: list[Sensitivity]
    episodes: list[Episode] = field(default_factory=list)
    bad: float = 0.0  # the share of the readings that lie in them
    cleaned: bool = True  # false where they were too many to leave out
    totals: list[str] = field(default_factory=list)  # channels that only count up
    setpoints: list[str] = field(default_factory=list)  # as the weather, but set by people
    unrelated: list[str] = field(default_factory=list)  # such as the number of a recipe
