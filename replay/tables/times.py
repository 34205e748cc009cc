"""Cells as times: ISO 8601, other spellings, epoch numbers and Excel's day counts."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.messages.times import from_epoch
from agent.tables.header import quoted, tidy
from agent.tables.texts import share
from models.core.arrays import DAY, HOUR, MINUTE, NEVER, SECOND, Bools, Floats, Ints
from models.core.errors import InputError
from replay.tables.dates import Order, possible_orders, read_date
from replay.tables.zone_column import RowZones
from replay.tables.zones import SEVERAL, offset_of, to_utc

_AFTER_CLOCK = (
    r"(?:[.,:](?P<fraction>\d+))?)?)? *(?P<half>[AaPp]\.?[Mm]\.?)? *"
    r"(?P<zone>[A-Z]{0,4} ?(?:[-+]\d{1,2}(?::?\d\d)?)?)(?: [A-Z]{3,4})?)?$"
)
# After a date without spaces, any separators or none will do. Other dates end where a clock begins.
_STAMPS = (
    r"^(?P<date>\d{8}|\d{1,4}[-/._](?:\d\d?|[A-Za-z]{3})[-/._]\d+(?:\b|_))"
    r"(?:(?:,? +|[-._T:]?)(?P<hour>\d\d?)(?:[-._:h]?(?P<minute>\d\d)(?:[-._:]?(?P<second>\d\d)"
    + _AFTER_CLOCK,
    r"^(?P<date>.{6,40}?)(?:(?:,? +(?:at )?|[T_:])"
    r"(?P<hour>\d\d?)[:.](?:(?P<minute>\d\d)(?:[:.](?P<second>\d\d)" + _AFTER_CLOCK,
)
_COMPACT = r"^(19[7-9]|20\d)\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?$"  # 20240325143000
_NUMBER = r"^-?\d+([.,]\d*)?([eE][-+]?\d{1,2})?$"
_NO_DATE = re.compile(rf"{_NUMBER}|\d\d?:\d\d:\d\d$")
# SAP and MySQL write a date that never came in zeros, and Excel as day 0 of 1900.
_ZERO_DATE = "00+[-/.]00[-/.]00+|0{8}|(0?0[-/.]0?1|0?1/0?0)[-/.]1900"
_NO_TIME = rf"(?i)^(-|#|#?n/?a|na[tn]|null|none|({_ZERO_DATE})[0 :.T]*)?$"
EXCEL_1970 = 25569
_EXCEL_DAYS = (20_000, 80_000)  # 1954 to 2119
_LAST = 253402300800000  # the year 10000
_SLICE = 2**19
_DAY_NUMBER = rf"^[2-7]\d{{4}}([.,]\d*)?$|{_COMPACT}"
_NO_DAY_NUMBER = r"^(0|19000101|2958465|99991231)([.,]0*)?$"  # calendars' first and last days
_OFFSET = r"([T ]\d\d?:\d\d[\d:.]*) ?(Z|[-+]\d\d(:?\d\d)?|(UTC|GMT)[-+:\d]*|[A-Z]{1,3}T) *$"


class OrderInDoubt(InputError):
    """No date in a column shows whether the day or the month comes first."""


@dataclass(frozen=True)
class TimeColumn:
    """A column of times as its file holds it."""

    where: str
    name: str
    cells: pa.ChunkedArray
    lines: Ints
    zone: str | RowZones | None = None  # of times without an offset; UTC without it

    def refuse(self, row: int, problem: str) -> str:
        cell = quoted(str(self.cells[row])) if self.cells[row].is_valid else "the empty cell"
        return (
            f"{self.where}, line {self.lines[row]}: {cell} in column {quoted(self.name)} {problem}"
        )

    def zones(self) -> set[str]:
        """Return the zones that the table is known to be in."""
        zones = self.zone.zones if isinstance(self.zone, RowZones) else [self.zone]
        return set(filter(None, zones))

    def check(self, bad: Bools) -> None:
        if bad.any():
            raise InputError(
                self.refuse(int(bad.argmax()), "is not a time. Write it like 2024-03-25 14:30:00.")
            )


def read_times(
    column: TimeColumn, dates: Order | None, series: Ints | None = None
) -> tuple[Ints, Order | None]:
    """Return (rows,) times, NEVER for an empty cell, and the order of day and month if it shows.

    `series` tells the rows of one asset and tag from the others, for the hour that autumn repeats.
    """
    cells, order = _without_placeholders(column.cells), None
    local: Bools | bool
    if cells.null_count == len(cells):
        return np.full(len(cells), NEVER), None
    compact = share(cells, _COMPACT) > 0.5
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        time, local = _milliseconds(cells), getattr(cells.type, "tz", None) is None
    elif (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)) and not compact:
        time, local = _from_numbers(column, cells)
    elif (iso := _from_iso(cells := cells.cast(pa.string()))) is not None:
        time, local = iso
    else:
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pc.replace_substring_regex(cells, "[\xa0\u202f]", " ")
        cells = pc.ascii_trim(cells, " \t\n'")
        cells = pc.if_else(pc.match_substring_regex(cells, _NO_TIME), None, cells)
        if share(cells, _NUMBER) > 0.5 and share(cells, _COMPACT) <= 0.5:
            numeric = pc.match_substring_regex(cells, _NUMBER)
            column.check(np.asarray(pc.invert(numeric).fill_null(False)))
            time, local = _from_numbers(column, pc.replace_substring(cells, ",", "."))
        else:
            time, local, order = _from_spellings(column, cells, dates)
    if column.zone:
        time = time.copy()
        for zone, rows in _by_zone(column, column.zone, np.flatnonzero(local & (time != NEVER))):
            groups = np.zeros(len(rows), np.int64) if series is None else series[rows]
            time[rows] = to_utc(time[rows], zone, groups)
    return time, order


def _without_placeholders(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Empty the numbers that stand for no date among dates, which would make seconds of all."""
    if share(cells, f"{_DAY_NUMBER}|{_NO_DAY_NUMBER}") < 1:
        return cells
    rest = pc.if_else(pc.match_substring_regex(cells.cast("string"), _NO_DAY_NUMBER), None, cells)
    return rest if share(rest, _DAY_NUMBER) == 1 else cells


def wall_clock(cells: pa.Array) -> pa.Array:
    """Return times as the local clock showed them, without their offsets from UTC."""
    if pa.types.is_string(cells.type):
        return pc.replace_substring_regex(cells, _OFFSET, r"\1")
    return pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells


def stated_offsets(cells: pa.Array) -> Floats:
    """Return the ms by which each time says that it is ahead of UTC, or NaN."""
    if getattr(cells.type, "tz", None):
        return (_milliseconds(wall_clock(cells)) - _milliseconds(cells)).astype(float)
    stamps = [_stamp(tidy(text or "")) for text in cells.cast(pa.string()).to_pylist()]
    return np.array([offset_of(one["zone"]) if one and one["zone"] else np.nan for one in stamps])


def _stamp(text: str) -> re.Match[str] | None:
    return re.match(_STAMPS[0], text) or re.match(_STAMPS[1], text)


def _by_zone(column: TimeColumn, zone: str | RowZones, rows: Ints) -> list[tuple[str, Ints]]:
    """Return each zone with those of the `rows` that are in it, or raise if one has none."""
    if zone == SEVERAL and len(rows):
        raise InputError(
            column.refuse(rows[0], "has no zone, and the history is in several. ")
            + 'Give --timezone, or add a column "Time zone".'
        )
    if isinstance(zone, str):
        return [(zone, rows)] * (zone != SEVERAL)
    code = zone.code[rows]
    if len(lost := rows[np.array([name is None for name in zone.zones])[code]]):
        raise InputError(f"{column.where}, line {column.lines[lost[0]]}: {zone.problem(lost[0])}")
    return [
        (name, rows[np.array([one == name for one in zone.zones])[code]]) for name in column.zones()
    ]


def looks_like_dates(cells: pa.Array) -> bool:
    """Tell whether most of a column's first cells are dates, with or without a time of day."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return True
    if not pa.types.is_string(cells.type):
        return False
    texts = cells.drop_null()[:20].to_pylist()
    if all(map(re.compile(_NUMBER).match, texts)):
        return False
    texts = [text for text in map(tidy, texts) if not re.match(_NO_TIME, text)]
    stamps = map(_stamp, texts)
    dates = [stamp["date"] for stamp in stamps if stamp and not _NO_DATE.match(stamp.string)]
    known = [d for d in dates if read_date(d, "dmy") or read_date(d, "mdy") is not None]
    return 2 * len(known) > len(texts)


def _milliseconds(cells: pa.ChunkedArray) -> Ints:
    stamps = cells.cast(pa.timestamp("ms", getattr(cells.type, "tz", None)), safe=False)
    return np.asarray(stamps.cast(pa.int64()).fill_null(NEVER))


def _from_iso(cells: pa.ChunkedArray) -> tuple[Ints, bool] | None:
    for unit in ("us", "ns"):
        for zone in (None, "UTC"):
            try:
                cells[:50].cast(pa.timestamp(unit, zone))
                return _milliseconds(cells.cast(pa.timestamp(unit, zone))), zone is None
            except pa.ArrowInvalid:
                continue
    return None


def _from_numbers(column: TimeColumn, cells: pa.ChunkedArray) -> tuple[Ints, bool]:
    numbers = np.asarray(cells.cast(pa.float64(), safe=False))
    known = ~np.isnan(numbers)
    low, high = numbers.min(where=known, initial=np.inf), numbers.max(where=known, initial=0)
    local = True
    if _EXCEL_DAYS[0] <= low and high < _EXCEL_DAYS[1]:
        time = (numbers - EXCEL_1970) * DAY
        # Written with a few decimals, a day count misses its second by a little.
        seconds = np.rint(time / SECOND) * SECOND
        time = seconds if np.nanmax(np.abs(seconds - time)) < 50 else time
    else:
        local = False
        time = from_epoch(numbers)
    column.check(known & ~(np.abs(time) < _LAST))
    return np.where(known, np.rint(time), NEVER).astype(np.int64), local


def _from_spellings(
    column: TimeColumn, cells: pa.ChunkedArray, given: Order | None
) -> tuple[Ints, Bools, Order | None]:
    dates: dict[str, int] = {}
    parts = [
        _split(cells[start : start + _SLICE].combine_chunks(), dates)
        for start in range(0, len(cells), _SLICE)
    ]
    code, clock, local = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    orders = possible_orders(list(dates), given)
    days = [np.array(read, float) for read in orders.values()]
    time = days[0][code] + clock
    known = np.asarray(cells.is_valid())
    column.check(known & np.isnan(time))
    if len(orders) > 1:
        row = int((known & (days[0] != days[1])[code]).argmax())
        words = {"dmy": "day", "mdy": "month", "ymd": "year"}
        raise OrderInDoubt(
            column.refuse(row, f"could have the {' or the '.join(words[o] for o in orders)} first")
            + f", and no other date settles it. Give {' or '.join(f'--dates {o}' for o in orders)}."
        )
    shown = any(read_date(date, "dmy") != read_date(date, "mdy") for date in dates)
    return (
        np.where(known, time, NEVER).astype(np.int64),
        local,
        next(iter(orders)) if shown else None,
    )


def _split(cells: pa.Array, dates: dict[str, int]) -> tuple[Ints, Floats, Bools]:
    """Return each cell's index in `dates`, its time of day in UTC (or NaN), and if it is local."""
    distinct = cells.fill_null("").dictionary_encode()
    found = pc.extract_regex(distinct.dictionary, _STAMPS[0])
    if found.null_count > bool(cells.null_count):
        found = pc.coalesce(found, pc.extract_regex(distinct.dictionary, _STAMPS[1]))

    def number(field: str, prefix: str = "0") -> Floats:
        digits = pc.binary_join_element_wise(prefix, found.field(field), "")
        return np.asarray(digits.cast(pa.float64()))

    hour, minute, second = number("hour"), number("minute"), number("second")
    half = np.asarray(pc.binary_length(found.field("half"))) > 0
    afternoon = np.asarray(pc.starts_with(found.field("half"), "p", ignore_case=True))
    possible = (hour <= np.where(half, 12, 24)) & (minute < 60) & (second <= 60)
    hour = np.where(half, hour % 12 + 12 * afternoon, hour)
    clock = hour * HOUR + minute * MINUTE + second * SECOND
    clock += np.floor(number("fraction", "0.") * SECOND + 1e-6)
    zones = found.field("zone").dictionary_encode()
    clock -= np.array([offset_of(zone) for zone in zones.dictionary.to_pylist()])[zones.indices]
    local = np.asarray(pc.binary_length(found.field("zone"))) == 0
    days = found.field("date").dictionary_encode()
    code = np.array([dates.setdefault(day, len(dates)) for day in days.dictionary.to_pylist()])
    rows = np.asarray(distinct.indices)
    return code[days.indices][rows], np.where(possible, clock, np.nan)[rows], local[rows]
