"""What each column of a history's table is for."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import pyarrow.compute as pc

from agent.messages.quality import QUALITY_NAMES, qualified
from agent.tables import header
from agent.tables.blocks import RowBlock
from agent.tables.header import named
from agent.tables.texts import share
from agent.wording import listing, quoted
from models.core.errors import InputError
from models.core.history import Layout
from replay.datasets.timeline import Timing, find_time
from replay.tables.numbers import is_figure

ASSET_NAMES = "(asset|machine|equipment|device|unit|pump|serial)(id|name|no|number)?"
_TYPED_VALUES = "(float|double|real|int|bool|numeric)value"  # Ignition fills one of them a row
VALUE_NAMES = f"value|val|reading|wert|varvalue|{_TYPED_VALUES}"
_SURE_TAGS = "tag(name|id|path)?|field|varname|value(id|name)"
TAG_NAMES = f"{_SURE_TAGS}|point(name)?|item(id)?|variable|signal|sensor|parameter|metric|channel"
TAG_NAMES += "|measurement|name|path"
_ROW_NAMES = "index|row|rowid|id|unnamed[0-9]+|#|record|table|millitm"
_FAILURE_NAMES = "(machine)?fail(ure|ed)"
_FRACTION = r"^-?\d+[.,]\d+$"
_SURE_QUALITY = r"(?i)^ *(good|bad|uncertain|(192|128|-?\d{10})(\.0)? *$|0x)"
_SMALL_QUALITY = r"(?i)^ *(0|1|16|100|133|true|false|ok)([.,]0+)? *$"
_MOST_CODES = 12


@dataclass
class Roles:
    """Columns by their job; None where a table has no such column."""

    asset: str | None = None
    tag: str | None = None
    time: Timing | None = None
    usage: str | None = None
    failure: str | None = None
    values: list[str] = field(default_factory=list)  # of a long table
    channels: list[str] = field(default_factory=list)  # those that turn out to hold numbers
    quality: dict[str, list[str]] = field(default_factory=dict)  # the columns that each qualifies
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column


def find_roles(
    where: str, sample: RowBlock, layout: Layout, wanted: Collection[str], listed: bool
) -> Roles:
    """Return the roles that the layout gives to a table's columns, and the obvious others.

    `wanted` holds the folded names of a bundle's channels, which are never taken for more.
    `listed` says that a register gives each tag its asset.
    """
    free = [name for name, cells in sample.cells.items() if header.title(name) or share(cells, "")]
    free = [name for name in free if not header.match(layout.ignore, name)]

    def take(*names: str | None) -> None:
        free[:] = [name for name in free if name not in names]

    def given(role: str, required: bool = True) -> str | None:
        if (name := getattr(layout, role)) is None:
            return None
        if role in layout.remembered or not required:
            found = header.match(sample.cells, name)
        else:
            found = header.require(sample.cells, name, where)
        take(found)
        return found

    roles, value = Roles(given("asset"), given("tag")), given("value")
    roles.usage, roles.failure = given("usage", False), given("failure", False)
    time = given("time")
    unwanted = [name for name in free if header.fold(name) not in wanted]
    if time := time or find_time(where, sample, unwanted):
        roles.time = Timing.of(time, sample, unwanted)
        take(*roles.time.columns)
    _find_long(where, sample, roles, value, free)
    take(roles.tag, *roles.values)
    # In a long table these two may be tags, and under a pattern each asset has its own usage.
    given("usage", not (roles.tag or layout.tag_pattern or listed))
    given("failure", not roles.tag)
    if roles.asset is None and layout.tag_pattern is None and not (listed and roles.tag):
        _refuse_unnamed_assets(where, sample, roles.tag, free)
    if roles.tag:
        roles.quality = dict.fromkeys(named(free, QUALITY_NAMES), roles.values)
    else:
        roles.quality = find_qualities(sample, free, single=bool(named(free, VALUE_NAMES)))
    spare = [name for name in free if header.fold(name) not in wanted]
    take(*(name for name in roles.quality if name in spare))
    if roles.tag:
        roles.left_out = dict.fromkeys(free, "the table is read as a row a tag")
        return roles
    label = "a label is no channel" + ". To use it, give it as --failure" * (not roles.failure)
    roles.left_out = dict.fromkeys(named(free, _FAILURE_NAMES), label)
    roles.left_out |= dict.fromkeys(named(spare, _ROW_NAMES), "row numbers are no channel")
    roles.channels = [name for name in free if name not in roles.left_out]
    twins = [name for name in roles.channels if header.title(name) != name]
    refuse_twins(where, [header.title(name) for name in twins if is_figure(sample.cells[name])])
    return roles


def refuse_twins(where: str, names: list[str]) -> None:
    """Raise if two channels would have one name."""
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: several columns are named {listing(twice)}. Rename them.")


def find_qualities(sample: RowBlock, columns: list[str], single: bool) -> dict[str, list[str]]:
    """Return a wide table's columns of quality, each with the columns that it qualifies.

    `single` says that the table has one value a row, so that a quality can be nothing else.
    """
    found: dict[str, list[str]] = {}
    stems = {re.sub(rf"\W?_?\W?({VALUE_NAMES})\W?$", "", header.fold(c)): c for c in columns}
    for at, name in enumerate(columns):
        stem, kind = split_quality(name)
        if not kind or (stem and stem not in stems):
            continue
        # A pump's "status" or a product's "quality" is a channel, but for a historian's codes.
        loose = kind not in ("status", "q", "qc") and (stem or single or kind != "quality")
        codes = sample.cells[name].unique()
        sure = len(codes) <= _MOST_CODES and share(codes, _SURE_QUALITY)
        if sure or (loose and share(codes, _SMALL_QUALITY) == 1):
            # Of several columns named Quality, each follows its value.
            twin = columns[at - 1 : at] if header.title(name) != name else []
            found[name] = [stems[stem]] if stem else twin or columns
    return found


def split_quality(column: str) -> tuple[str, str]:
    """Return what a name such as "Flow quality" qualifies, and its word for quality."""
    name = header.title(column)
    if whole := named([name], QUALITY_NAMES):
        return "", re.sub(r"[\W_]", "", header.fold(whole[0]))
    return qualified(name)


def _find_long(
    where: str, sample: RowBlock, roles: Roles, value: str | None, free: list[str]
) -> None:
    tags = [name for name in named(free, TAG_NAMES) if share(sample.cells[name], _FRACTION) < 0.5]
    tag = roles.tag or next(iter(tags), None)
    values = [value] if value else named(free, VALUE_NAMES)
    if tag and values:
        known = {*values, *tags, *named(free, f"{QUALITY_NAMES}|{_ROW_NAMES}|{ASSET_NAMES}")}
        others = [name for name in free if name not in known and is_figure(sample.cells[name])]
        # Beside other columns of numbers, "name" and "value" are two columns of a wide table.
        if roles.tag or value or not others or named([tag], _SURE_TAGS):
            typed = named(values[:1], _TYPED_VALUES) and named(values, _TYPED_VALUES)
            roles.tag, roles.values = tag, typed or values[:1]
    elif roles.tag or value:
        raise InputError(
            f"{where}: a long table needs both --tag and --value. "
            f"Its other columns are {listing(free)}."
        )


def _refuse_unnamed_assets(where: str, sample: RowBlock, tag: str | None, free: list[str]) -> None:
    """Raise where reading a file as one asset would mix several."""
    for name in named(free, ASSET_NAMES):
        # A "unit" that goes with the tag is bar or °C.
        is_measure = False
        if tag and header.fold(name) == "unit":
            tags, units = (sample.cells[column].to_pylist() for column in (tag, name))
            is_measure = len(set(zip(tags, units, strict=True))) == len(set(tags))
        if pc.count_distinct(sample.cells[name]).as_py() > 1 and not is_measure:
            raise InputError(
                f"{where}: column {quoted(name)} seems to name several assets. Give "
                f"--asset {quoted(name)}, or --ignore it if the file is of one asset."
            )
