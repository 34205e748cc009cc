"""Times that a table keeps in parts: year, month and day, or hour, minute and second."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from agent.tables.blocks import RowBlock
from agent.tables.header import named
from agent.tables.texts import as_text, share

# Each part's names, and what its cells look like. Of two columns MM and mm, the first is the month.
_Parts = Sequence[tuple[str, str]]
_DATE: _Parts = (
    ("year|yr|yyyy|yy|jahr", r"^\s*((19|20)\d\d|\d\d?)([.,]0*)?\s*$"),
    ("month|mon|mo|mm|monat", r"^\s*(\d\d?([.,]0*)?|\pL{3,}\.?)\s*$"),
    ("dayofmonth|day|dd|dy|tag", r"^\s*\d\d?([.,]0*)?\s*$"),
)
_CLOCK: _Parts = (
    ("hour|hourofday|hr|hh|stunde", r"^\s*\d{1,4}([.,]\d*)?\s*$"),
    ("minute|min|mi|mn|mm", r"^\s*\d\d?([.,]\d*)?\s*$"),
    ("second|sec|ss|sekunde", r"^\s*\d\d?([.,]\d*)?\s*$"),
)


def date_parts(sample: RowBlock, columns: Collection[str]) -> tuple[str, ...]:
    """Return the columns of year, month and day, if there are all three."""
    found = _find(sample, columns, _DATE)
    return found if len(found) == len(_DATE) else ()


def clock_parts(sample: RowBlock, columns: Collection[str]) -> tuple[str, ...]:
    """Return the columns of hour, minute and second, as far as there are any."""
    least = named(columns, "min") if named(columns, "max") else []
    return _find(sample, [name for name in columns if name not in least], _CLOCK)


def joined_date(year: pa.Array, month: pa.Array, day: pa.Array) -> pa.Array:
    """Return dates as text, null where a part is empty."""
    year = pc.replace_substring_regex(_padded(year), r"^(69|[7-9]\d)$", r"19\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    return pc.binary_join_element_wise(year, _padded(month), _padded(day), "-")


def joined_clock(parts: Sequence[pa.Array]) -> pa.Array:
    """Return times of day as text, from the hour and perhaps the minute and the second."""
    texts = list(map(_padded, parts))
    # In brackets, 6.25 hours are refused, and not read as 06:25.
    texts[:2] = [pc.replace_substring_regex(one, r"^(.*\D.*)$", r"(\1)") for one in texts[:2]]
    return pc.binary_join_element_wise(*texts, *["00"] * (3 - len(texts)), ":")


def _find(sample: RowBlock, columns: Collection[str], parts: _Parts) -> tuple[str, ...]:
    found: list[str] = []
    for names, look in parts:
        fitting = [name for name in named(columns, names) if share(sample.cells[name], look) > 0.5]
        if not (fitting := [name for name in fitting if name not in found]):
            break
        found.append(fitting[0])
    return tuple(found)


def _padded(cells: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(as_text(cells), r"[.,]0*$", "")
    return pc.replace_substring_regex(texts, r"^(\d([.,]\d+)?)$", r"0\1")
