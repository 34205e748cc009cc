"""What a channel is for: by its name, where a healthy history can't tell."""

import re
from collections.abc import Sequence

import numpy as np

from models.core.arrays import Bools, Floats, Ints
from models.core.channels import circles

_WORD = r"(^|[\W_])({})\d*($|[\W_])"
WEATHER = re.compile(
    r"ambient|outdoor|outside|weather|umgebung|au(ss|ß)en|irradia|wind.?(speed|dir)"
    r"|(^|[\W_])(t_?)?(amb|oat)($|[\W_])",
    re.I,
)
# These are near zero whenever a machine stands.
DRIVE = re.compile(
    "^(?!.*(wind.?speed|factor|temp|set|ref))"
    f".*(speed|rpm|current|power|torque|drehzahl|{_WORD.format('amps?|amperes?|kw|strom')})",
    re.I,
)
VIBRATION = re.compile("vib|accel|schwing", re.I)
TEMPERATURE = re.compile("temp|therm|winding|°[cf]|deg_?[cf]", re.I)
OPENING = re.compile("valve|damper|vane|opening|pct|percent|%|ventil|klappe", re.I)
SETPOINT = re.compile(f"set.?(point|pt)|soll|{_WORD.format('sp|set|target')}", re.I)
# A count of trouble is a symptom, and no total.
_TOTAL = re.compile(
    f"^(?!.*{_WORD.format('per|rate')})"
    "(?!.*(err|fault|fail|alarm|trip|jam|reject|retr|realloc|particle|debris|wear|leak))"
    ".*([kmg]wh|energy|total|cumul|count|starts|cycles|shots|strokes|hours|run.?time|odo|mileage"
    f"|z(ä|ae)hler|{_WORD.format('cnt|km|m3|tonnes|tons|pieces')})",
    re.I,
)
_CODE = re.compile(
    r"(^|[\W_])(active|current)?((program|recipe|rezept|product|sku|batch|lot|job|operator)"
    r"|(prog|program|recipe|rezept|product|article|artikel|material|part|batch|lot|job|order"
    r"|auftrag|operator|shift|tool|mou?ld|step|serial)[\W_]?(no|nr|num|number|id|code))\W*$"
    r"|(^|[./:])(shift|schicht)$",
    re.I,
)
_COMPASS_OR_RADIO = re.compile(
    r"(wind.?(dir|direction|richtung)|(yaw|nacelle).?(angle|pos|position|dir|direction)"
    rf"|signal.?(strength|quality)|{_WORD.format('azimuth|heading|rssi|rsrp|lqi')})"
    r"([\W_]+(avg|mean|deg|dbm))*\W*$",
    re.I,
)
_RESETS = 0.2  # of its rises, at most; an hourly total that starts anew each shift has fewer


def named(role: re.Pattern[str], channels: Sequence[str]) -> Bools:
    """Return (channels,) whether each has a name of some role."""
    return np.array([bool(role.search(channel)) for channel in channels], bool)


def totals(channels: Sequence[str], values: Floats, run: Ints, failure: Bools) -> Bools:
    """Return which of (readings, channels) add up a machine's work, as an energy meter does.

    Such a channel leaves any range in good health. Its name says so, and it falls only to start
    anew. Or it never falls and seldom rests, and there is no `failure` that it might foretell.
    """
    found = named(_TOTAL, channels)
    for j in np.flatnonzero(found | (not failure.any())):
        known = ~np.isnan(values[:, j])
        column, within = values[known, j], np.diff(run[known]) == 0
        old, new = column[:-1][within], column[1:][within]
        rises, falls = np.count_nonzero(new > old), np.count_nonzero(new < old)
        anew = falls <= _RESETS * rises and np.count_nonzero(new < old / 2) >= 0.8 * falls
        found[j] = (found[j] and anew and column.any()) or (not falls and rises > len(new) / 2)
    return found & ~found.all()


def unrelated(channels: Sequence[str], values: Floats) -> Bools:
    """Return which of (readings, channels) say nothing of health, however far they move.

    Those are the number of a recipe or batch, a compass direction, and a radio link's strength.
    """
    found = named(_COMPASS_OR_RADIO, channels) | [circles(column) for column in values.T]
    for j in np.flatnonzero(named(_CODE, channels)):
        found[j] |= not (values[:, j] % 1 > 0).any()
    return found & ~found.all()
