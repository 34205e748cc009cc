"""A plant's own history: tables with a column a channel, or with a row a tag."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from agent.progress_bars import ProgressBar, note
from agent.tables import header
from agent.tables.opening import TEXT_SUFFIXES, expand, open_table, stem
from models.core.errors import InputError
from models.core.history import Layout
from replay.datasets.columns import Columns, check_channels, report_clashes
from replay.datasets.gathering import Gathered
from replay.datasets.logged_assets import look_alikes
from replay.datasets.restarts import split_at_restarts

_UNITS = {"hour|hrs?\\b|_h$": "hours", "cycle": "cycles", "km\\b": "km", "mile": "miles"}


def read(
    paths: Sequence[Path], layout: Layout, channels: Sequence[str] | None, needed: Collection[str]
) -> Columns:
    """Return the readings in the tables, grouped by asset. With `channels`, only those are kept."""
    files = expand(paths, [*TEXT_SUFFIXES, ".parquet", ".xlsx"])
    beside = {Path(path).resolve() for path in (layout.failures, layout.register) if path}
    files = [file for file in files if file.resolve() not in beside] or files
    where = str(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    gathered = Gathered(layout, channels)
    roles = ("asset", "time", "usage", "failure", "tag", "value")
    expected = [name for role in roles if (name := getattr(layout, role))]
    with ProgressBar("Reading", sum(file.stat().st_size for file in files)) as progress:
        for file, name in zip(files, _asset_names(files), strict=True):
            with open_table(file, layout, [*expected, *needed], progress) as source:
                gathered.add(source, name, progress)
    columns = gathered.finish(where)
    check_channels(where, gathered.tags.offered, needed, layout.ignore)
    _check_ignored(where, layout, gathered.tags.seen)
    for role in {"usage", "failure"} - set(layout.remembered):
        if name := getattr(layout, role):
            header.require(gathered.tags.seen, name, where)
    if not columns.channels:
        raise InputError(
            f"{where}: has no column of numbers to use as a channel. "
            f"Its columns are {header.listing(gathered.tags.seen)}."
        )
    columns.zone = gathered.zone
    columns.group()
    if apart := look_alikes(columns.assets):
        note(f"{where}: kept apart the assets {apart}. If they are one machine, rename one.")
    rows = len(columns.time)
    report_clashes(where, columns, columns.merge_repeats(), rows)
    if layout.failures:
        from replay.datasets.failure_log import flag_failures

        flag_failures(columns, layout)
    by_file = not (
        layout.tag_pattern
        or gathered.tags.listed
        or header.match(gathered.tags.seen, layout.asset or "")
    )
    if layout.usage and by_file:
        split_at_restarts(where, columns, gathered.timed)
    units = (unit for hint, unit in _UNITS.items() if re.search(hint, layout.usage or "", re.I))
    columns.usage_unit = layout.usage_unit or next(units, columns.usage_unit)
    columns.rul_cap = layout.rul_cap
    return columns


def _asset_names(files: list[Path]) -> list[str]:
    """Return each file's stem, after as many of its folders as tell it from the others."""
    paths = [(*file.resolve().parent.parts, stem(file)) for file in files]
    for depth in range(1, max(map(len, paths))):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    return names


def _check_ignored(where: str, layout: Layout, seen: Collection[str]) -> None:
    """Point out a slip in --ignore, which would leave a label among the channels."""
    if not layout.remembered:
        for name in layout.ignore:
            if header.match(seen, name) is None:
                note(f"{where}: has no column {header.quoted(name)} to ignore.")
