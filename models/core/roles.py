"""What a channel is for: by its name, where a healthy history can't tell."""

import re
from collections.abc import Sequence

import numpy as np

from models.core.arrays import Bools, Floats, Ints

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
SETPOINT = re.compile(f"set.?(point|pt)|soll|{_WORD.format('sp|set|target')}", re.I)
# A count of trouble is a symptom, and no total.
_TOTAL = re.compile(
    f"^(?!.*{_WORD.format('per|rate')})"
    "(?!.*(err|fault|fail|alarm|trip|jam|reject|retr|realloc|particle|debris|wear|leak))"
    ".*([kmg]wh|energy|total|cumul|count|starts|cycles|shots|strokes|hours|run.?time|odo|mileage"
    f"|z(ä|ae)hler|{_WORD.format('cnt|km|m3|tonnes|tons|pieces')})",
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
