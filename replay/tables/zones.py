"""The zone that a table's times are in."""

import re
import zoneinfo
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.progress_bars import note
from models.core.arrays import DAY, HOUR, MINUTE, NEVER, Floats, Ints
from models.core.errors import InputError

# Abbreviations that mean one thing; CST, IST and BST each mean several.
ABBREVIATIONS = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ABBREVIATIONS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ABBREVIATIONS |= {"MEZ": 1, "MESZ": 2, "JST": 9}
SEVERAL = "several"  # in place of the zone of a history whose rows are in more than one
_STATED_OFFSET = re.compile(
    r"(?i)(?:(?:UTC|GMT)(?![a-z])|(?<![\w:])(?=[-+]\d\d:\d\d))(?: ?([-+]\d\d?(?::?\d\d)?))?"
)
_STATED_ZONE = re.compile(
    r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[\w/]+"
    r"|(?<![^\W_])(?:(?:A?[ECMPW]|AK|NZ|[BHIJK])[SD]T/?|[CEW]ES?T/?|MES?Z/?){1,2}(?![\w.])"
    # As Windows names a zone, also after its offset in winter.
    r"|(?:Eastern|Central|Mountain|Pacific) Time|(?:\w+ ){1,2}(?:Standard|Daylight|European) Time"
    r"|(?<=\d:\d\d\) )[A-Z][a-z]+"
)


def find_zone(where: str, heading: str, title: str, given: str | None) -> str | None:
    """Return the zone of local times: as their column's heading or the title says, or as given."""
    text = " ".join(
        [heading, *re.findall(r"(?i)(?:time ?zone|zeitzone|(?:utc|gmt).offset)(.*)", title)]
    )
    offset, named = _STATED_OFFSET.search(text), _STATED_ZONE.search(text)
    if offset and not (named and given):
        shift = offset_of(offset[1] or "")
        if named:
            note(f"{where}: read as {offset[0]} all year. If its clock shifts, give --timezone.")
    elif named is None or given:
        return given
    elif re.search("/.*[a-z]", named[0]):
        return named[0]
    elif np.isnan(shift := ABBREVIATIONS.get(named[0], np.nan) * HOUR):
        raise InputError(
            f"{where}: its times are in {named[0]}, which is no single offset from UTC. "
            "Name the place with --timezone, such as America/Chicago."
        )
    else:
        note(f"{where}: read as {named[0]} all year. If its clock shifts, give --timezone.")
    return fixed_zone(shift)


def states_zone(heading: str) -> bool:
    """Tell whether a heading of times says which zone they are in."""
    return bool(_STATED_OFFSET.search(heading) or _STATED_ZONE.search(heading))


def fixed_zone(shift: float) -> str:
    """Return the zone that is so many ms ahead of UTC all year."""
    hours, minutes = divmod(int(abs(shift)) // MINUTE, 60)
    return f"{'-' if shift < 0 else '+'}{hours:02}:{minutes:02}"


@cache
def places() -> dict[str, str]:
    """Return the names of all zones, by their spelling in capitals."""
    names = sorted(zoneinfo.available_timezones() - {"Factory", "localtime"})
    return {name.upper(): name for name in names}


def zone_with(time: Ints, shift: Floats) -> str:
    """Return a zone that was `shift` ms ahead of UTC at each time, or SEVERAL if none was."""
    if (shift == shift[0]).all():
        return fixed_zone(shift[0])
    for place in places().values():
        with suppress(pa.ArrowInvalid):  # Arrow's zones are the system's, and may be fewer
            local = pc.local_timestamp(pa.array(time, pa.timestamp("ms", place)))
            if (np.asarray(local.cast(pa.int64())) - time == shift).all():
                return place
    return SEVERAL


def offset_of(zone: str) -> float:
    """Return the ms by which a zone such as +01:00 or CET is ahead of UTC, or NaN."""
    found = re.fullmatch(r"([A-Z]*) ?(?:([-+])(\d\d?):?(\d\d)?)?", zone)
    assert found is not None
    if found[2] is None:
        return ABBREVIATIONS.get(found[1], np.nan) * HOUR
    return int(f"{found[2]}1") * (int(found[3]) * HOUR + int(found[4] or 0) * MINUTE)


def to_utc(local: Ints, zone: str, series: Ints) -> Ints:
    """Return (rows,) times in UTC. `series` tells one asset's and tag's rows from the others."""
    try:
        stamps = pa.array(local, pa.timestamp("ms"))
        early, late = (
            np.array(
                pc.assume_timezone(stamps, zone, ambiguous=side, nonexistent="latest").cast("int64")
            )
            for side in ("earliest", "latest")
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"--timezone {zone}: no such zone. Name one like Europe/Berlin."
        ) from error
    # In the hour that comes twice, a series is in the second once its clock has stepped back.
    rows = np.flatnonzero(early != late)
    if len(local) and local[0] > local[-1]:
        rows = rows[::-1]  # newest first
    reached: dict[tuple[int, int], int] = {}
    for row in rows:
        key = (series[row], (local[row] + 12 * HOUR) // DAY)
        if local[row] <= reached.get(key, NEVER):
            early[row] = late[row]
        else:
            reached[key] = local[row]
    return early
