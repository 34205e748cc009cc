"""Which of the texts in some rows names the asset, and which the tag."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from agent.shapes.base import RECORD_KEY
from agent.shapes.sensors import last_words
from agent.tables.header import named
from replay.datasets.roles import TAG_NAMES
from replay.datasets.tag_names import likely_pattern

Keys = dict[str, str]  # of a [[fleet]] block

# These are matched against the last two steps of a path, in lower case and without punctuation.
_MACHINE = re.compile(
    r".*(asset|machine|equipment|device|unit|pump|turbine|engine|motor|fan|compressor|vehicle|robot"
    r"|station|node|thing|sensor|plc|serial)(id|name|no|nr|number|code)?|.*deveui"
)
_SOURCE = re.compile(r"id|name|source|host|location|line|(client|gateway)(id|name)?")
_STATE = re.compile(
    r".*(status|state|mode|type|level|phase|quality|recipe|product|operator|shift|batch|order"
    r"|message|alarm|error|version|uom)(id|name|code)?"
)
_MEASURE = re.compile(r".*[°%/µ³].*|[A-Za-z]{1,4}|celsius|percent")
_TAGS = f"{TAG_NAMES}|(sensor|signal|metric|point|channel|resource|property)(id|name|alias)"
_TAGS += "|topic|key|(node)?id|.*type|n"
_MOST_TRIED = 4  # fields, in one role


class Row(NamedTuple):
    """What one row of a message says, apart from its values and its time."""

    labels: dict[str, str]  # by path
    tags: tuple[str, ...]


def tag_fields(rows: Sequence[Row]) -> list[str]:
    """Return the labels that may name the one value of each row, the likeliest first."""
    paths = {last_words(path): path for path in _common(rows)[::-1]}
    found = [paths[name] for name in named(paths, _TAGS)]
    # An id that never returns is the row's own.
    found.sort(key=lambda path: len({row.labels.get(path) for row in rows}) == len(rows))
    return found[:_MOST_TRIED]


def by_tag(rows: Sequence[Row], field: str) -> list[Row]:
    """Return rows in which a label has become the tag."""
    return [
        Row(
            {path: text for path, text in row.labels.items() if path != field}, (row.labels[field],)
        )
        for row in rows
        if field in row.labels
    ]


@cache
def names_machines(path: str) -> bool:
    """Return whether a field is by its name an asset's, so that even a number in it is a name."""
    return bool(_MACHINE.fullmatch(_plain(path))) or last_words(path) == "id"


def asset_keys(rows: Sequence[Row]) -> Iterator[Keys]:
    """Yield the keys that may say what each row's asset is, the likeliest first.

    No keys means that the rows name none, and that a register must.
    """
    ranked = sorted((rank, path) for path in _common(rows) if (rank := _rank(rows, path)))
    sure, possible, unlikely = (
        [{"asset": path} for rank, path in ranked if rank[0] in tiers][:_MOST_TRIED]
        for tiers in ((1, 2, 3), (4,), (5,))
    )
    yield from sure
    if pattern := pattern_of({tag for row in rows for tag in row.tags}):
        yield {"pattern": pattern}
    yield from (*possible, {}, *unlikely)


def pattern_of(tags: set[str]) -> str | None:
    """Return a pattern by which tags hold their assets, if they seem to."""
    for mark in "/.":
        if tags and all(mark in tag.strip(mark) for tag in tags):
            return f"{{asset}}{mark}{{tag}}"
    # As in P1_flow. Without the number, inlet_temp and outlet_temp would be two machines.
    pattern = likely_pattern(sorted(tags))
    numbered = re.compile(rf".*\d{re.escape((pattern or '').removeprefix('{asset}')[:1])}\D")
    return pattern if all(map(numbered.match, tags)) else None


def _common(rows: Sequence[Row]) -> list[str]:
    counts = Counter(path for row in rows for path in row.labels)
    return [path for path, count in counts.items() if 2 * count > len(rows)]


def _plain(path: str) -> str:
    return re.sub(r"[\W_]", "", "".join(path.casefold().split(".")[-2:]))


def _rank(rows: Sequence[Row], path: str) -> tuple[int, int, bool] | None:
    """Return a label's place among those that may name the asset, the likeliest lowest."""
    own = [row for row in rows if path in row.labels]
    texts, senders = [row.labels[path] for row in own], defaultdict(set)
    for row, text in zip(own, texts, strict=True):
        for tag in row.tags:
            senders[tag].add(text)
    distinct, name = set(texts), _plain(path)
    is_measure = name.endswith("unit") and all(map(_MEASURE.fullmatch, distinct))
    # Machines send the same tags, and in turns, whereas a state lasts and an id never returns.
    shares, returns = max(map(len, senders.values()), default=0) > 1, len(distinct) < len(texts)
    turns = 3 * sum(a != b for a, b in pairwise(texts)) > len(texts)
    if _MACHINE.fullmatch(name) and not (is_measure and not shares and len(distinct) > 1):
        tier = 1 if shares else 3
    elif (
        is_measure or _STATE.fullmatch(name) or "=" in texts[0] or not (returns or len(texts) == 1)
    ):
        return None
    elif shares and (turns or path == RECORD_KEY or _SOURCE.fullmatch(last_words(path))):
        tier = 2
    elif len(distinct) == 1 and (path == RECORD_KEY or _SOURCE.fullmatch(last_words(path))):
        tier = 4
    else:
        tier = 5
    return tier, -len(distinct), path == RECORD_KEY or not re.search(r"\d", texts[0])
