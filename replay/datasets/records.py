"""Rows that each tell of an asset on a date, as a maintenance system exports them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from agent.tables.header import match, twins
from agent.wording import listed, quoted
from models.core.arrays import DAY, NEVER, Floats, Ints
from models.core.errors import InputError
from models.core.history import Notation
from models.planning.asset_names import asset_key
from models.planning.plan import name_key
from replay.datasets import stray_dates
from replay.datasets.logged_assets import look_alikes
from replay.datasets.timeline import Timing
from replay.tables.numbers import MONEY, is_figure
from replay.tables.times import TimeColumn, read_times, wall_clock
from replay.tables.whole import Table

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_LAST = 84_006 * DAY  # the year 2200
_CURRENCIES = {"USD": "$", "AUD": "$", "EUR": "€", "GBP": "£"}


class Records(Table):
    """The rows of a table that have an asset and a believable date."""

    def __init__(
        self,
        path: Path,
        asset: str,
        time: str,
        expected: Iterable[str | None],
        notation: Notation,
        keep_duplicates: bool = False,
        keep_dates: bool = False,
    ) -> None:
        super().__init__(path, notation, [asset, time, *filter(None, expected)])
        timing = Timing.of(self.name(time), self.rows, self.columns)
        self._time = timing.date[0]
        self.rows.cells[self._time] = pa.array(self._read_dates(timing, notation))
        given = (names := self.text(asset)).dropna()
        if 0 < 2 * len(given) < len(names) and given.is_unique:
            raise InputError(
                f"{path}: column {quoted(asset)} names each asset only once, and is empty in the "
                "other rows. Fill it in on every row."
            )
        self.leave_out(names.isna().to_numpy(), "without an asset")
        self.leave_out(self.time == NEVER, "without a date")
        self.leave_out((self.time < 0) | (self.time > _LAST), "dated before 1970 or after 2199")
        self._asset = self.name(asset)
        self._unify_assets()
        self.end = self._check_dates(keep_dates)
        if not keep_duplicates:
            frame = pa.table(self.rows.cells).to_pandas()
            twice = frame[frame.duplicated([self._time, self._asset], keep=False)].duplicated()
            self.leave_out(frame.index.isin(twice.index[twice]), "that repeat another exactly")

    @property
    def time(self) -> Ints:
        return np.asarray(self.rows.cells[self._time])

    def assets(self) -> tuple[Ints, list[str]]:
        """Return each row's asset, numbered in order of name, and the names."""
        number, names = pd.factorize(self.rows.cells[self._asset].to_pandas(), sort=True)
        return number, names.tolist()

    def _read_dates(self, timing: Timing, notation: Notation) -> Ints:
        # Work is booked to the date on the plant's calendar, so no zone may move it.
        cells = pa.chunked_array([wall_clock(timing.days(self.rows))])
        column = TimeColumn(str(self.path), " ".join(timing.date), cells, self.rows.lines)
        time = read_times(column, notation.dates)[0]
        # A year, a week or a period such as 202503 passes for seconds since 1970.
        if 0 <= time.max(initial=NEVER) < 365 * DAY and is_figure(cells.chunk(0)):
            low, high = (cells[row] for row in np.argsort(time)[[(time == NEVER).sum(), -1]])
            raise InputError(
                f"{self.path}: column {quoted(column.name)} holds numbers from {low} to {high}, "
                "and not all are dates. Write them like 2024-03-25, or name another with --time."
            )
        return time

    def _check_dates(self, keep: bool) -> int:
        """Deal with what looks like a mistyped year, and return the last date that doesn't."""
        asset, day = self.assets()[0], self.time // DAY
        far = stray_dates.far_out(asset, day)
        end = int(self.time[far == far.min()].max())
        stray = (far > stray_dates.STRAY) & (not keep)
        odd = np.flatnonzero((far > 0) & ~stray)
        note = "Kept {rows} dated long before or after the asset's others {lines}. Check the year."
        self.point_out(self.rows.lines[odd[np.argsort(-far[odd], kind="stable")]], note)
        note = "Kept {rows} whose date breaks the file's order {lines}. Check the year."
        self.point_out(self.rows.lines[stray_dates.out_of_order(asset, day) & (far == 0)], note)
        remedy = "Correct the year, or give --keep-dates."
        self.leave_out(stray, "dated over a year from the asset's or the log's others", remedy)
        return end

    def _unify_assets(self) -> None:
        """Give each asset its commonest spelling, and point out names that may be one asset."""
        place, texts = pd.factorize(self.text(self._asset))
        spelt, usual = texts.tolist(), dict[str, str]()
        keys = list(map(asset_key, spelt))
        for number in np.argsort(-np.bincount(place), kind="stable").tolist():
            usual.setdefault(keys[number], spelt[number])
        names = [usual[key] for key in keys]
        self.rows.cells[self._asset] = pa.array(names).take(place)
        merged = [
            f"{quoted(text)} as {quoted(name)}"
            for text, name in zip(spelt, names, strict=True)
            if text != name
        ]
        if merged:
            self.notes.append(
                f"Read the asset {listed(merged, 5)}. If they are different machines, rename one."
            )
        if apart := look_alikes(usual.values()):
            self.notes.append(
                f"Kept apart the assets {apart}. If they are one machine, rename one."
            )

    def find(self, names: Iterable[str]) -> str | None:
        """Return the first of these columns that the table has."""
        return next((found for name in names if (found := match(self.columns, name))), None)

    def about_work(self, name: str, asset: str) -> str:
        """Return a column. Of several of that name, one that only describes the asset isn't it."""
        same = twins(self.columns, name)
        varying = [c for c in same if self.text(c).groupby(self.text(asset)).nunique().max() > 1]
        if len(same) > 1 and len(varying) == 1:
            self.notes.append(f"Read {quoted(varying[0])}; its namesake only describes the asset.")
            return varying[0]
        return self.name(name)

    def amounts(self, name: str, any_unit: bool = False) -> Floats:
        """Return a column as float64, NaN for a blank or a word. It must hold some number."""
        if np.isnan(values := self.numbers(name, any_unit)).all():
            raise InputError(f"{self.path}: column {quoted(name)} holds no numbers. Name another.")
        return values

    def check_currency(self, name: str) -> None:
        """Point out the amounts whose cell or row names another currency than most do."""
        if column := self.find(["currency", "currency code", "währung"]):
            signs = self.text(column).dropna().str.upper()
        elif pa.types.is_string(self.rows.cells[name].type):
            signs = self.text(name).str.extract(f"({MONEY})")[0].dropna()
            signs = signs.replace(_CURRENCIES).str[-1]
        else:
            return
        other = signs.index[signs != next(iter(signs.mode()), "")]
        note = "Took {rows} in another currency at face value {lines}. Use one currency."
        self.point_out(self.rows.lines[other], note)


def number_names(cells: pd.Series, blanks: frozenset[str] = BLANKS) -> tuple[Ints, list[str]]:
    """Return each cell's number, or -1 for a blank, and the names in their commonest spelling."""
    place, distinct = pd.factorize(cells)
    counts = np.bincount(place[place >= 0], minlength=len(distinct))
    texts = distinct.tolist()
    keys = [name_key(unicodedata.normalize("NFKC", text)).removesuffix(".") for text in texts]
    spellings: dict[str, Counter[str]] = {}
    for text, key, count in zip(texts, keys, counts.tolist(), strict=True):
        if key not in blanks:
            spellings.setdefault(key, Counter())[" ".join(text.split())] += count
    codes = {key: code for code, key in enumerate(sorted(spellings))}
    names = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in codes]
    return np.array([*(codes.get(key, -1) for key in keys), -1])[place], names
