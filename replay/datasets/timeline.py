"""Which columns hold a history's times, and the times of all its rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.messages.tags import words
from agent.progress_bars import note
from agent.tables.blocks import RowBlock
from agent.tables.header import TIME_WORDS, named, title
from agent.tables.texts import as_text, share
from agent.wording import listing
from models.core.arrays import DAY, NEVER, SECOND, Ints
from models.core.errors import InputError
from replay.datasets.columns import counted_days
from replay.datasets.time_parts import clock_parts, date_parts, joined_clock, joined_date
from replay.tables.dates import Order
from replay.tables.times import (
    EXCEL_1970,
    OrderInDoubt,
    TimeColumn,
    looks_like_dates,
    read_times,
    stated_offsets,
)
from replay.tables.zone_column import RowZones, find_zone_columns, read_zones
from replay.tables.zones import SEVERAL, find_zone, states_zone, zone_with

TIME_NAMES = f"({TIME_WORDS}|ts|tstamp|epoch|unixtime|timestring|sourcetimestamp|uhrzeit)"
TIME_NAMES += r"((utc|gmt)\d*|local|s|ms|us|ns)?"
_CLOCK_NAMES = f"{TIME_NAMES}|timeofday|(start|end|local)time"
_BARE_CLOCK_NAMES = "time|(uhr)?zeit"
_COUNTED = r"^([12]\d{9}(\d{3}){0,3}([.,]\d+)?|4\d{4}[.,]\d+)$"  # since 1970, or Excel's days
_WHOLE_DAYS = r"^[3-5]\d{4}([.,]0*)?$"  # Excel's, from 1982 to 2064
_DATE_NAME = r"(?<!up)(?<!to_)date(?![ds])|datum|stamp|ed_(at|on)$|^(day|when|start|failed)$"
_CLOCK = r"^\s*\d{1,2}:\d\d"
_SHARE_OF_DAY = r"^(0([.,]\d*)?|\d[.,]\d+[eE]-\d+)$"  # Excel's time of day
_COMPACT_DATE = r"^(19[7-9]|20\d)\d(0[1-9]|1[0-2])[0-3]\d$"
_COMPACT_CLOCK = r"^\d{1,6}$"  # HH, HHMM or HHMMSS, which as a number loses its first zeros
_DURATION = r"dur|dauer|down|run|hours|repa|ttr|lost|outage|labou?r"
_ZONE_SAMPLE = 2000  # rows whose offsets are looked at
_END = r"(?<![a-z])(ende?|finish|to|until|bis)(?![a-z])"


def counts_time(name: str, cells: pa.Array) -> bool:
    """Tell whether numbers are times. Whole days look like an hour meter, so the name must say."""
    return share(cells, _COUNTED) > 0.5 or _counts_days(name, cells)


def _counts_days(name: str, cells: pa.Array) -> bool:
    return bool(re.search(_DATE_NAME, words(name))) and share(cells, _WHOLE_DAYS) > 0.5


@dataclass(frozen=True)
class Timing:
    """The columns that together hold a time."""

    date: tuple[str, ...]  # one of times or of dates, or those of year, month and day
    clock: tuple[str, ...] = ()  # one of the time of day, or those of hour, minute and second
    digits: int = 0  # of a clock without separators
    counted: bool = False  # the clock is a number of hours, and perhaps of minutes and seconds
    zones: tuple[str, ...] = ()  # the first counts

    @staticmethod
    def of(column: str, sample: RowBlock, others: list[str]) -> "Timing":
        """Return a column with the others that hold the rest of its time."""
        zones = find_zone_columns(sample, (name for name in others if name != column))
        others = [name for name in others if name not in zones]
        timing = _in_parts(sample, list(dict.fromkeys([*others, column])))
        if timing is None or column not in timing.columns:
            timing = _with_other_half(column, sample, others)
        return replace(timing, zones=tuple(zones))

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.date, *self.clock, *self.zones

    def days(self, block: RowBlock) -> pa.Array:
        """Return a block's times, without a clock that has columns of its own."""
        dates = [block.cells[name] for name in self.date]
        return joined_date(*dates) if len(dates) > 1 else dates[0]

    def cells(self, block: RowBlock) -> pa.Array:
        """Return a block's times, with their parts joined."""
        date, clocks = self.days(block), [block.cells[name] for name in self.clock]
        if not clocks:
            return date
        if self.digits:
            clock = pc.utf8_lpad(as_text(clocks[0]), self.digits, "0")
        elif self.counted:
            clock = joined_clock(clocks)
        else:
            clock = _spelt(as_text(clocks[0]), _SHARE_OF_DAY, "%H:%M:%S")
        return pc.binary_join_element_wise(spelt_days(date), clock, " ")

    def zone(
        self, where: str, title: str, given: str | None, cells: pa.Array | None
    ) -> str | RowZones | None:
        """Return the zone of local times. `cells` are those of its column of zones, if any."""
        by_row = None
        if cells is not None and not states_zone(str(self)):
            by_row = read_zones(where, self.zones[0], cells, given)
        return by_row or find_zone(where, str(self), title, given)

    def __str__(self) -> str:
        return " ".join([*self.date, *self.clock])


def _in_parts(sample: RowBlock, columns: list[str]) -> Timing | None:
    """Return the time of a table that has columns of year, month and day."""
    if not (date := date_parts(sample, columns)):
        return None
    others = [name for name in columns if name not in date]
    for name in named(others, f"{_CLOCK_NAMES}|hour|stunde"):
        if _is_clock(name, sample.cells[name]):
            return Timing(date, (name,))
    if hours := clock_parts(sample, others):
        return _with_hours(date, hours, sample)
    for name in named(others, _BARE_CLOCK_NAMES):
        if digits := _digits(sample.cells[name]):
            return Timing(date, (name,), digits)
    return Timing(date)


def _with_hours(date: tuple[str, ...], clock: tuple[str, ...], sample: RowBlock) -> Timing:
    digits = _digits(sample.cells[clock[0]])  # a logger's "hour" may be 1430
    return Timing(date, clock[:1], digits) if digits > 2 else Timing(date, clock, counted=True)


def _with_other_half(column: str, sample: RowBlock, others: list[str]) -> Timing:
    """Return a column with its other half, where a table keeps date and clock apart."""
    cells, pair = sample.cells[column], [column, *others]
    days = [n for n in named(pair, "date|datum") if share(sample.cells[n], _COMPACT_DATE) == 1]
    for clock in named(pair, _BARE_CLOCK_NAMES) if days else ():
        if column in (days[0], clock) and (digits := _digits(sample.cells[clock])):
            return Timing((days[0],), (clock,), digits)

    def is_date(name: str) -> bool:
        own = sample.cells[name]
        return name in days or looks_like_dates(own) or _counts_days(name, own)

    if _is_clock(column, cells):
        dates = [name for name in others if is_date(name)]
        return Timing((dates[0],), (column,)) if len(dates) == 1 else Timing((column,))
    if share(cells, ":") > share(cells, r"\b00:00(:00)?$") or not is_date(column):
        return Timing((column,))
    clocks = [name for name in others if _is_clock(name, sample.cells[name])]
    columns = list(sample.cells)
    beside = [name for name in clocks if columns.index(name) == columns.index(column) + 1]
    akin = [name for name in clocks if _subject(name) == _subject(column) != set()]
    found = [name for name in beside + akin if not re.search(_DURATION, words(name))]
    ends = bool(re.search(_END, words(column)))
    found += named(clocks, _CLOCK_NAMES)
    found.sort(key=lambda name: bool(re.search(_END, words(name))) > ends)
    # Beside a date, "hr" is as likely the hours run that day.
    hours = clock_parts(sample, others) if named([column], "date|datum|day") else ()
    if not found and named(hours[:1], "hour|hourofday|stunde"):
        return _with_hours((column,), hours, sample)
    return Timing((column,), tuple(found[:1]))


def _subject(name: str) -> set[str]:
    """Return what a column is the date or time of. Its words are cut short, as SAP cuts them."""
    own = set(re.findall(r"[^\W\d_]{3,}", words(title(name)))) - set(TIME_WORDS.split("|"))
    return {word[:4] for word in own}


def _is_clock(name: str, cells: pa.Array) -> bool:
    if named([name], _CLOCK_NAMES) and share(cells, _SHARE_OF_DAY):
        return bool(pc.all(pc.match_substring_regex(as_text(cells), _SHARE_OF_DAY)).as_py())
    return share(cells, _CLOCK) > 0.5


def _digits(cells: pa.Array) -> int:
    """Return how many digits a clock without separators has, or 0 for any other column."""
    if share(texts := as_text(cells), _COMPACT_CLOCK) < 1:
        return 0
    digits: int = pc.max(pc.utf8_length(texts)).as_py()
    return digits + digits % 2


def spelt_days(cells: pa.Array) -> pa.Array:
    """Return dates as text that a clock can follow."""
    texts = pc.replace_substring_regex(as_text(cells), r"[ T]00:00[:.0]*$", "")  # a workbook's
    return _spelt(texts, _WHOLE_DAYS, "%Y-%m-%d")


def _spelt(texts: pa.Array, pattern: str, form: str) -> pa.Array:
    """Return texts with Excel's numbers among them written out."""
    if not share(texts, pattern):
        return texts
    numbers = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
    days = pc.subtract(pc.replace_substring(numbers, ",", ".").cast(pa.float64()), EXCEL_1970)
    seconds = pc.round(pc.multiply(days, DAY // SECOND)).cast(pa.int64())
    return pc.coalesce(pc.strftime(seconds.cast(pa.timestamp("s")), form), texts)


def find_times(sample: RowBlock, columns: Collection[str]) -> list[str]:
    """Return the columns that could be the time; a usual name goes before others."""
    usual = named(columns, TIME_NAMES)
    dated = [name for name in columns if looks_like_dates(sample.cells[name])]
    hinted = named(columns, "t|day|when|.*(stamp|date|datum|(?<!run)time).*|.*ed(at|on)")
    found = [name for name in usual if name in dated] or usual or dated
    found = found or [name for name in hinted if counts_time(name, sample.cells[name])]
    # Of a day and an exact time, the one that tells more readings apart. Where the names say
    # nothing, the other must be as good as constant, like the day of an export.
    variety = {name: len(sample.cells[name].unique()) for name in found}
    least = max(variety.values(), default=0) / (1 if usual else 10)
    return [name for name in found if variety[name] >= least]


def find_time(where: str, sample: RowBlock, columns: list[str]) -> str | None:
    """Return the column of times where it is obvious, None if there is none, or else raise."""
    found = find_times(sample, columns)
    if parts := _in_parts(sample, columns):
        # Beside a whole time, year, month and day only repeat it, or are those of something else.
        cells = sample.cells
        whole = [n for n in found if looks_like_dates(cells[n]) or counts_time(n, cells[n])]
        variety = [len(Timing.of(name, sample, columns).cells(sample).unique()) for name in whole]
        if len(parts.cells(sample).unique()) > max(variety, default=0):
            return parts.date[0]
    if len(found) > 1:
        raise InputError(f"{where}: {listing(found)} could each be the time. Name one with --time.")
    return next(iter(found), None)


def zone_of_all(files: list[tuple[int, TimeColumn]], time: Ints) -> str | None:
    """Return the zone that the files are in: as named, or else as their times' offsets show."""
    if zones := {zone for _, column in files for zone in column.zones()}:
        return zones.pop() if len(zones) == 1 else SEVERAL
    stride, moments, shifts = len(time) // _ZONE_SAMPLE + 1, list[int](), list[float]()
    for start, column in files:
        own = time[start : start + len(column.cells) : stride]
        # A slice with a step would first copy the whole column.
        sample = [column.cells[row] for row in range(0, len(column.cells), stride)]
        shift = stated_offsets(pa.array(sample, column.cells.type))
        stated = ~np.isnan(shift) & (own != NEVER)
        moments.extend(own[stated])
        shifts.extend(shift[stated])
    return zone_with(np.array(moments), np.array(shifts)) if moments else None


def read_all_times(
    where: str, files: list[tuple[int, TimeColumn]], dates: Order | None, series: Ints
) -> Ints:
    """Return (rows,) times from each file's first row and column of times.

    `series` is (rows,), alike for the rows of one asset and tag.
    """
    if not files:
        note(f"{where}: has no column of times, so each row counts as a day.")
        order = np.argsort(series, kind="stable")
        count = np.empty(len(series), np.int64)
        count[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
        return counted_days(count, where)
    if sum(len(column.cells) for _, column in files) < len(series):
        raise InputError(f"{where}: only some files have times. Name the column with --time.")
    time, shown, in_doubt = np.empty(len(series), np.int64), set(), []
    for start, column in files:
        rows = slice(start, start + len(column.cells))
        try:
            time[rows], order_shown = read_times(column, dates, series[rows])
            shown |= {order_shown} - {None}
        except OrderInDoubt:
            in_doubt.append((rows, column))
    # A day's file may leave the order of day and month to the files around it.
    dates = shown.pop() if len(shown) == 1 else dates
    for rows, column in in_doubt:
        time[rows] = read_times(column, dates, series[rows])[0]
    return time
