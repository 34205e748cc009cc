"""The options that say how to read files, shared by every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from models.core.history import Layout, Notation

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="The history's files.")]
Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="The history's files, or the configuration of workers that keep it."
    ),
]
FleetName = Annotated[str | None, typer.Option(metavar="NAME", help="The fleet's name.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Stored history: its first time.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Stored history: where it ends.")]
Assets = Annotated[
    list[str] | None,
    typer.Option(metavar="WILDCARD", help="Stored history: only these assets. Repeatable."),
]
KeepDates = Annotated[
    bool, typer.Option("--keep-dates", help="Count rows dated years from the others.")
]
Given = dict[str, Any]  # the shared options that the user gave, by field name
Command = Callable[..., None]


def _option(kind: Any, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text)]


_NOTATION = {
    "dates": _option(Literal["dmy", "mdy", "ymd"], None, "How to read a date such as 01/02/24."),
    "decimal": _option(Literal["point", "comma"], None, "The decimal mark, to settle 1,234."),
    "timezone": _option(str, "ZONE", "Zone of times that state none. Default: UTC."),
    "encoding": _option(str, "CODEC", "Of text that isn't Unicode. Default: cp1252."),
    "sheet": _option(str, "TITLE", "The sheet to read, where a workbook has several tables."),
}
_TABLE = {
    "asset": _option(str, "COL", "Column that names the asset. Without it, one asset a file."),
    "time": _option(str, "COL", "Column of times. Found by itself where it is obvious."),
    "failure": _option(str, "COL", "Column that is 1 on the last reading before a failure."),
    "usage": _option(str, "COL", "Column with the asset's own age counter (hours, cycles)."),
    "tag": _option(str, "COL", "Long table: column that names the tag."),
    "value": _option(str, "COL", "Long table: column with the tag's value."),
    "tag_pattern": _option(str, "PATTERN", "Tags that hold the asset: 'Hall2.{asset}.{tag}'."),
    "register": _option(str, "FILE", "An asset register: a table of tag, asset and channel."),
}
_LAYOUT = {
    "format": _option(Literal["table", "cmapss", "backblaze"], None, "Default: table."),
    **_TABLE,
    "ignore": _option(list[str], "COL", "A column or tag that is no channel. Repeatable."),
    "failures": _option(str, "FILE", "A log of failures: a table of asset and time."),
    "failure_time": _option(str, "COL", "The log's column of times, where it has several."),
    "failure_cause": _option(str, "COL", "The log's column that names each fault."),
    "hold": _option(str, "SPAN", "Long table: how long a value stands, such as 15m."),
    "usage_unit": _option(str, "WORD", "What the age counter counts, such as hours."),
    "rul_cap": _option(float, "N", "Remaining life above this reads as 'more than N'."),
    **_NOTATION,
}


def _add_options(options: dict[str, Any], command: Command) -> Command:
    """Return the command with `options` in place of its parameter `given`, which receives them."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in options}
        command(**arguments, given={k: v for k, v in values.items() if v not in (None, [])})

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in [*own, *shared]}
    return run


def history_options(command: Command) -> Command:
    """Give a command the options of a history; it passes its `given` to `make_layout`."""
    return _add_options(_LAYOUT, command)


def table_options(command: Command) -> Command:
    """Give a command the options of any table; it passes its `given` to `make_notation`."""
    return _add_options(_NOTATION, command)


def make_notation(given: Given) -> "Notation":
    """Return the notation that the options describe."""
    from models.core.history import Notation

    return Notation(**given)


def make_layout(given: Given, remembered: "Layout | None" = None) -> "Layout":
    """Return the layout that the options describe, over the one that a bundle remembers."""
    import msgspec

    from agent.messages.times import parse_span
    from models.core.errors import InputError
    from models.core.history import Layout

    fields = dict(given)
    if not 0 < fields.get("rul_cap", 1) < float("inf"):
        raise InputError(f"--rul-cap {fields['rul_cap']:g}: give a number above 0.")
    columns = [name for name in _TABLE if name in fields]
    if columns and fields.setdefault("format", "table") != "table":
        raise InputError(
            f"--{columns[0].replace('_', '-')} is for tables, and --format {fields['format']} "
            "has fixed columns. Leave one of the two out."
        )
    for what in ("time", "cause"):
        if f"failure_{what}" in fields and "failures" not in fields:
            raise InputError(
                f"--failure-{what} names a column of a log. Give the log with --failures."
            )
    if "hold" in fields:
        try:
            fields["hold"] = parse_span(fields["hold"])
        except ValueError as error:
            raise InputError(f"--hold: {error}.") from error
    if "ignore" in fields:
        fields["ignore"] = tuple(fields["ignore"])
    if remembered is None:
        return Layout(**fields)
    kept = msgspec.to_builtins(remembered.portable())
    return Layout(**(kept | fields), remembered=tuple(name for name in kept if name not in fields))
