"""Cumulative cost curves and the economic replacement age.

An index is 100 x cumulative cost / purchase price. The method knows nothing of resale value,
interest or lost production.
"""

from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from models.core.arrays import DAY, Floats
from models.core.envelope import Format
from models.core.stored import read_stored
from models.planning.asset_names import AssetNames

FORMAT = Format("file")
YEAR = 365.25 * DAY
FURTHEST = 5  # times the oldest age on record, that an economic age is looked for

CurveKind = Literal["degree 2", "degree 3", "exponential"]


class Curve(msgspec.Struct, frozen=True):
    """An index against age: a x + b x^2 (+ c x^3), or a (exp(b x) - 1)."""

    kind: CurveKind
    coefficients: tuple[float, ...]

    def raw(self, age: Floats) -> Floats:
        """Return the formula's values, which for a polynomial can fall."""
        if self.kind == "exponential":
            return self.coefficients[0] * np.expm1(np.minimum(self.coefficients[1] * age, 200))
        return np.polyval([*self.coefficients[::-1], 0], age)

    def index(self, age: Floats) -> Floats:
        """Return the forecast index, which never falls: money spent stays spent."""
        index = np.maximum(self.raw(age), 0)
        if self.kind != "exponential":
            for turn in np.roots(np.polyder([*self.coefficients[::-1], 0])):
                if turn.imag == 0 and turn.real > 0:
                    peak = np.maximum(index, self.raw(turn.real))
                    index = np.where(age > turn.real, peak, index)
        return index


def economic_ages(curve: Curve, oldest: float, levels: Floats) -> Floats:
    """Return the age that minimises (100 + index) / age, for each multiple of the curve.

    It is NaN where that average is still falling at `FURTHEST` times the oldest age on record.
    """
    age = np.geomspace(oldest / 500, oldest * FURTHEST, 16_000)
    index, recorded = curve.index(age), np.searchsorted(age, oldest)
    ages = np.full(len(levels), np.nan)
    for place, level in enumerate(levels):
        average = (100 + level * index) / age
        # Past the record a curve may level off for ever, so there the first rise settles it.
        best = average[:recorded].argmin()
        rises = np.flatnonzero(np.diff(average[best:]) > 0)
        if len(rises):
            ages[place] = age[best + rises[0]]
    return ages


class AssetCost(msgspec.Struct, frozen=True, kw_only=True):
    """Where one asset stands. Ages are in the model's unit."""

    start: int  # time at age 0, where age is calendar time
    age: float  # at its last record
    earlier_meters: float = 0  # hours on meters that were since replaced
    index: float
    level: float  # its costs over the fleet curve's
    last_year: float  # cost of the year up to its last record
    next_year: float | None  # cost of the year after its last record; None if it is gone
    economic_age: float | None


class CostModel(msgspec.Struct, kw_only=True, dict=True):
    """What `wearwatch costs --out` writes and a fleet loads."""

    format: int = FORMAT.version
    unit: Literal["hours", "years"]
    price: float
    curve: Curve
    oldest: float  # the greatest age on record
    economic_age: float | None
    assets: dict[str, AssetCost]

    def asset(self, name: str) -> AssetCost | None:
        """Return an asset's figures, also under another spelling of its name."""
        return self.assets.get(self._names.find(name) or "")

    @cached_property
    def _names(self) -> AssetNames:
        return AssetNames(self.assets)

    def supports(self, age: float | None) -> bool:
        """Return whether the record reaches an age."""
        return age is not None and age <= self.oldest

    def words(self, age: float) -> str:
        """Return an age with its unit."""
        return f"{age:,.{0 if age >= 1000 else 1}f} {self.unit}"


def load_costs(path: str | Path) -> CostModel:
    """Return the cost model in a file."""
    return read_stored(Path(path), CostModel, FORMAT, "Make it with `wearwatch costs --out FILE`.")
