"""A column that says which zone each row's time is in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from agent.progress_bars import note
from agent.tables.blocks import RowBlock
from agent.tables.header import named
from agent.tables.texts import Names, share
from agent.wording import listing, quoted
from models.core.arrays import HOUR, MINUTE, Ints
from replay.tables.zones import ABBREVIATIONS, fixed_zone, places

_SURE_NAMES = "(local|site)?timezone(name|id|code)?|zeitzone|tz(name|id|info)"
_SURE_NAMES += "|(utc|gmt|tz|(time)?zone)offset(h|hours|min|minutes|s|seconds)?|offset(from)?utc"
_NUMBER = r"^\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*$"
_OFFSET = re.compile(
    r"\(?(?:UTC|GMT)? ?(?:(?P<hours>[-+]?\d\d?(?:[.,]\d+)?)"
    # Without a sign or a colon, 330 may be minutes; -300 may be too, or a spreadsheet's -0300.
    r"|(?P<clock>[-+]?\d\d?:[0-5]\d|[-+]\d\d[0-5]\d)(?::00)?)\)?"
)


@dataclass(frozen=True)
class RowZones:
    """The zones of a table's rows."""

    column: str
    code: Ints  # (rows,), index into texts and zones
    texts: list[str]  # as the file has them
    zones: list[str | None]  # None where neither the text nor the user says

    def problem(self, row: int) -> str:
        """Return what is wrong with a row that has no zone, and what to do."""
        text, column = self.texts[self.code[row]], f"column {quoted(self.column)}"
        said = f"{column} is empty"
        if text:
            said = f"{quoted(text)} in {column} is no zone, or could mean several"
        return (
            f"{said}. Write one like America/Chicago or -06:00, "
            "or name the place of such rows with --timezone."
        )


def find_zone_columns(sample: RowBlock, columns: Iterable[str]) -> list[str]:
    """Return the columns that hold zones, the clearest first."""
    columns, found = list(columns), {}
    sure = named(columns, _SURE_NAMES)
    for name in [*sure, *named(columns, "tz|zone|offset")]:
        cells = sample.cells[name]
        texts = cells.drop_null().unique().cast(pa.string()).to_pylist()
        clear = bool(texts) and all(map(_zone_of, texts))
        words = bool(texts) and share(cells, _NUMBER) < 0.5
        # Tz may be a torque, a zone part of a hall, and an offset a sensor's.
        is_tz = named([name], "tz") and (words or (clear and not named(columns, "t[xy]")))
        if name in sure or is_tz or (words and clear):
            found[name] = clear
    return sorted(found, key=lambda name: not found[name])


def read_zones(where: str, column: str, cells: pa.Array, given: str | None) -> RowZones | None:
    """Return each row's zone, or None if no row has one. `given` stands for the unclear ones."""
    names = Names()
    code, texts = names.codes(cells), names.all()
    if not texts:
        return None
    zones = list(map(_zone_of, texts))
    # CET beside CEST is winter time, but alone it is often written all year.
    if len(texts) == 1 and ABBREVIATIONS.get(texts[0].upper()):
        if given:
            zones = [None]
        else:
            note(f"{where}: read as {texts[0]} all year. If its clock shifts, give --timezone.")
    unclear = [text for text, zone in zip(texts, zones, strict=True) if not zone]
    if given and unclear:
        note(f"{where}: read {listing(unclear, 5)} in column {quoted(column)} as {given}.")
    if (code < 0).any():
        code, texts, zones = np.where(code < 0, len(texts), code), [*texts, ""], [*zones, None]
    return RowZones(column, code, texts, [zone or given for zone in zones])


def _zone_of(text: str) -> str | None:
    """Return the zone that a cell names, if it can mean only one."""
    text = text.strip().upper().replace("\N{MINUS SIGN}", "-")
    if text in ABBREVIATIONS:
        return fixed_zone(ABBREVIATIONS[text] * HOUR)
    if not (found := _OFFSET.fullmatch(text)):
        return places().get(text.replace(" ", "_"))
    if clock := found["clock"]:
        minutes = abs(int(clock[:-2].rstrip(":"))) * 60 + int(clock[-2:])
        shift = float(minutes * MINUTE * (-1 if clock[0] == "-" else 1))
    else:
        shift = float(found["hours"].replace(",", ".")) * HOUR
    return fixed_zone(shift) if abs(shift) <= 14 * HOUR and shift % (15 * MINUTE) == 0 else None
