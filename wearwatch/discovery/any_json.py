"""Works out where the rows, times, tags and values stand in JSON of no known make."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import chain
from math import isfinite
from typing import Any

from agent.messages.quality import QUALITY_NAMES
from agent.messages.times import read_times
from agent.shapes.base import RECORD_KEY, RECORD_TIME, TIME_KEYS
from agent.shapes.batch import flatten
from agent.shapes.cells import NESTED, VQT, from_text
from agent.shapes.hints import VALUE_KEYS
from agent.shapes.rows import ASSET, TAG, Rows
from agent.shapes.sensors import is_bookkeeping, last_words
from agent.tables.header import named
from models.core.arrays import NEVER
from wearwatch.discovery.labels import Keys, Row, asset_keys, by_tag, names_machines, tag_fields

_DEEPEST = 6
_MOST_ROWS = 2000
_OF_TIME = re.compile(r"t|(.*_)?(ts|(date_?)?time(_?stamp)?|date|at|epoch|origin)(_.*)?")
_AFTERWARDS = re.compile(r"sent|received|ingest|publish|server|updated|processed")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_EARLIEST = 5e11  # ms, in 1985; a smaller number is rather a duration
_CONTAINERS = ("data", "values", "payload", "readings", "measurements", "metrics", "tags", "fields",
    "sensors", "telemetry", "object")  # fmt: skip
_FLAGS = "success|substituted"  # Litmus's and PI's, beside a value
_VALUE = re.compile("|".join([*VALUE_KEYS, "payload", "(double|float|integer|numeric)_value"]))


def json_keys(documents: list[Any], keys: list[str]) -> Iterator[Keys]:
    """Yield the keys that may read decoded messages, the likeliest first. `keys` are records'."""
    if 2 * sum(type(one) in (dict, list) for one in documents) <= len(documents):
        for more in asset_keys([Row({}, (key,)) for key in keys if key]) if any(keys) else ():
            yield {"shape": "json", "tag": RECORD_KEY, **more}
        return
    rows, steps = Rows(documents), _steps(_objects(documents))
    for step in steps:
        rows.descend(step)
    inner = [_leaves(item) for item in rows.items[:_MOST_ROWS]]
    around = {path for level in rows.levels() for item in level[:100] for path in _leaves(item)}
    outer = {path: rows.find(path) for path in sorted(around)[:100]}
    leaves = [
        own | {p: column[at] for p, column in outer.items() if p not in own and column[at]}
        for at, own in enumerate(inner)
    ]
    time = _time(leaves, inner[0] if inner else ()) or RECORD_TIME
    base = {"rows": ".".join(steps), "time": "" if time in TIME_KEYS else time}
    table = [
        Row(
            _labels(every, time) | ({RECORD_KEY: keys[at]} if keys[at] else {}), _sensors(own, time)
        )
        for own, every, at in zip(inner, leaves, rows.message.tolist(), strict=False)
    ]
    if TAG in steps:
        table = [row._replace(tags=(tag,)) for row, tag in zip(table, rows.held[TAG], strict=False)]
    for layout, laid_out in _layouts(table, TAG in steps):
        for more in [{}] if ASSET in steps else asset_keys(laid_out):
            found = {key: path for key, path in (more | base | layout).items() if path}
            yield {"shape": "flat" if found.keys() <= {"asset", "time"} else "json", **found}


def _layouts(table: list[Row], tagged: bool) -> Iterator[tuple[Keys, list[Row]]]:
    """Yield the keys that say where tags and values stand, each with the rows that they give."""
    counts = Counter(tag for row in table for tag in row.tags)
    if tagged:
        yield {}, table
        return
    values = [tag for tag in counts if _VALUE.fullmatch(last_words(tag))]
    if len(values) == 1 and 2 * counts[values[0]] > len(table) and len(counts) <= 2:
        fields, value = tag_fields(table), "" if values == ["value"] else values[0]
        if not fields and len(counts) == 1 and all(RECORD_KEY in row.labels for row in table):
            fields = [RECORD_KEY]
        for field in fields:
            yield {"tag": field, "value": value}, by_tag(table, field)
    above = {tag.partition(".")[0] for tag in counts}
    value = above.pop() if len(above) == 1 and all("." in tag for tag in counts) else ""
    if value and last_words(value) in _CONTAINERS:
        cut = len(value) + 1
        yield {"value": value}, [r._replace(tags=tuple(t[cut:] for t in r.tags)) for r in table]
    yield {}, table


def _steps(objects: list[dict[str, Any]], depth: int = _DEEPEST) -> list[str]:
    """Return the steps from some objects to the rows in them."""
    members: dict[str, list[Any]] = {}
    for one in objects[:_MOST_ROWS]:
        for key, value in one.items():
            if _objects([value]):
                members.setdefault(key, []).append(value)
    if not (members and depth):
        return []
    inside = {key: _objects(values) for key, values in members.items()}
    every = list(chain.from_iterable(inside.values()))
    if all(one.keys() in VQT for one in every) and not any(
        type(own[0]) is list for own in members.values()
    ):
        return []
    # Members that each have a time are named after assets or tags, if their names vary.
    is_thingsboard = every[0].keys() == {"ts", "values"}
    if all(_time([_leaves(own[0], 1)]) for own in inside.values()) and (
        len(inside) > 1 or is_thingsboard
    ):
        return [TAG if all("value" in one for one in every) else ASSET]
    outside = _values_in(objects[:_MOST_ROWS])
    for key in sorted(inside, key=lambda key: -len(inside[key])):
        if "." in key or "{" in key or not key:
            continue
        if below := _steps(inside[key], depth - 1):
            return [key, *below]
        # An array beside an object's own values may be a mere list of alarms.
        if type(members[key][0]) is list and _values_in(inside[key]) > outside:
            return [key]
    return []


def _values_in(objects: list[dict[str, Any]]) -> int:
    rows = list(map(_leaves, objects))
    time = _time(rows)
    return sum(len(_sensors(row, time)) for row in rows)


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    return [one for one in flatten(values)[1] if type(one) is dict and one]


def _leaves(item: Any, depth: int = _DEEPEST, above: str = "") -> dict[str, Any]:
    """Return the values in an object by their paths; of an array, only a plain first item."""
    found: dict[str, Any] = {}
    for key, value in item.items() if type(item) is dict and depth else ():
        if type(value) is dict:
            found |= _leaves(value, depth - 1, f"{above}{key}.")
        elif type(value) is list:
            found |= _leaves(
                {f"{key}[0]": value[0]} if value and type(value[0]) not in NESTED else {}, 1, above
            )
        elif value is not None:
            found[above + key] = value
    return found


def _time(rows: Sequence[dict[str, Any]], own: Collection[str] = ()) -> str | None:
    """Return the path of the rows' time, if most have one; their `own` before an outer one."""
    counts: Counter[str] = Counter()
    for row in (rows := rows[:100]):
        for path, value in row.items():
            is_date = isinstance(value, str) and _DATE.match(value)
            if type(value) is not bool and (is_date or _OF_TIME.fullmatch(last_words(path))):
                counts[path] += read_times([value])[0] > (NEVER if is_date else _EARLIEST)

    def rank(path: str) -> tuple[bool, ...]:
        name, stands = last_words(path), len({row.get(path) for row in rows}) == 1
        later, is_named = _AFTERWARDS.search(name), _OF_TIME.fullmatch(name)
        return stands, bool(later), not is_named, path not in own, "." in path

    return min((path for path, n in counts.items() if 2 * n > len(rows)), key=rank, default=None)


def _is_number(value: Any) -> bool:
    return not isinstance(value, str) or isfinite(from_text(value))


@cache
def _is_no_sensor(path: str) -> bool:
    steps = list(map(last_words, path.split(".")))
    of_quality = named(steps[-1:], f"{QUALITY_NAMES}|{_FLAGS}")
    return bool(of_quality) or steps[-2:] == ["status_code", "value"] or is_bookkeeping(path)


def _sensors(row: dict[str, Any], time: str | None) -> tuple[str, ...]:
    return tuple(
        path
        for path, value in row.items()
        if _is_number(value)
        and not (path == time or _is_no_sensor(path))
        and not (type(value) in (int, str) and names_machines(path))
    )


def _labels(row: dict[str, Any], time: str) -> dict[str, str]:
    return {
        path: str(value)
        for path, value in row.items()
        if path != time
        and type(value) in (str, int)
        and (names_machines(path) or not (_is_number(value) or _DATE.match(value)))
    }
