"""Reads a table of machine states, each marked as failed or not, for the shop-floor rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from agent.messages.tags import words
from agent.tables.header import listing, quoted, title
from models.core.arrays import Bools, Floats
from models.core.errors import InputError
from models.core.history import Notation
from models.planning.conditions import FLAGS
from models.planning.fit_rules import FEWEST_OF_EACH, Feature
from models.planning.plan import name_key
from replay.datasets.records import BLANKS, number_names
from replay.tables.numbers import is_figure
from replay.tables.whole import Table

MOST_TEXTS = 12  # different values in a column of text
_OUTCOMES = FLAGS | {
    **dict.fromkeys(("1", "x", "fail", "fails", "failed", "failure", "will fail", "broken"), 1),
    **dict.fromkeys(("0", "ok", "none", "normal", "healthy", "no failure", "will not fail"), 0),
}
_NAMES_A_ROW = re.compile(
    r"(.*_)?(id|timestamp|date|datetime)|time|asset(num)?|machine"
    r"|(equipment|(work_)?order)(_no\.?|_number)?|wonum"
)


@dataclass
class States:
    """The rows that rules are learned from."""

    inputs: Floats  # (rows, features)
    failed: Bools  # (rows,)
    features: list[Feature]
    notes: list[str]


def read_states(
    path: Path, target: str, ignore: Sequence[str], fails: str | None, notation: Notation
) -> States:
    """Return a table's usable columns. `fails` is the target's value on a failure, if not plain."""
    table = Table(path, notation, [target])
    target = table.name(target)
    ignored = {target, *map(table.name, ignore)}
    failed, notes = _read_outcomes(table, target, fails), table.notes
    if min(failed.sum(), (~failed).sum()) < FEWEST_OF_EACH:
        raise InputError(
            f"{path}: {failed.sum():,} of its {len(failed):,} rows failed. Rules need at least "
            f"{FEWEST_OF_EACH} that did and {FEWEST_OF_EACH} that didn't. Export more rows."
        )
    columns: dict[Feature, Floats] = {}
    for name in table.columns:
        cells = table.rows.cells[name]
        if name not in ignored and (title(name) or cells.null_count < len(cells)):
            found = _features(
                name, pd.Series(table.numbers(name)) if is_figure(cells) else table.text(name)
            )
            columns |= found
            if not found:
                notes.append(f"Left out {quoted(name)}: it is constant, free text or a name.")
    if not columns:
        raise InputError(f"{path}: has no column to learn from besides {quoted(target)}. Add some.")
    if giveaways := [f.column for f, values in columns.items() if _gives_away(values, failed)]:
        notes.append(
            f"Whenever one of {listing(giveaways)} is set, the row failed. Give --ignore for each "
            "that is only known afterwards."
        )
    return States(np.column_stack(list(columns.values())), failed, list(columns), notes)


def _read_outcomes(table: Table, target: str, fails: str | None) -> Bools:
    """Return which rows failed, and drop those that don't say."""
    code, names = number_names(table.text(target), BLANKS - {"none"})
    keys = [re.sub(r"^(\d+)[.,]0+$", r"\1", name_key(name)) for name in names]
    if fails is not None and name_key(fails) in keys:
        marks = [key == name_key(fails) for key in keys]
    elif fails is None and set(keys) <= _OUTCOMES.keys():
        marks = [bool(_OUTCOMES[key]) for key in keys]
    else:
        raise InputError(
            f"{table.path}: column {quoted(target)} holds {listing(names, 8)}. "
            "Say which of them marks a failure with --fails VALUE."
        )
    failed, blank = np.array([*marks, False])[code], code < 0
    # People often mark only the failures.
    if keys and 0 not in map(_OUTCOMES.get, keys) and blank.sum() > (~failed & ~blank).sum():
        note = "Counted {rows} without an outcome {lines} as not failed."
        table.point_out(table.rows.lines[blank], note)
        return failed
    table.leave_out(blank, "without an outcome")
    return failed[~blank]


def _features(name: str, cells: pd.Series) -> dict[Feature, Floats]:
    if _NAMES_A_ROW.fullmatch(words(name)) or cells.nunique() < 2:
        return {}
    if pd.api.types.is_float_dtype(cells):
        values = cells.where(cells.abs() < 1e38).to_numpy()
        row_number = (np.diff(np.sort(values)) == 1).all() and values.min() <= 1
        usable = np.isfinite(values).any() and not row_number
        return {Feature(name): values.astype(np.float32)} if usable else {}
    code, texts = number_names(cells)
    if not 2 <= len(texts) <= MOST_TEXTS:
        return {}
    flags = [FLAGS.get(text.casefold()) for text in texts]
    if None not in flags:
        return {Feature(name, texts[flags.index(max(flags, key=bool))]): _coded(flags, code)}
    # Of two values, one says it all. A flag's word among others would share the column's channel.
    kinds = [kind for kind, flag in enumerate(flags) if flag is None][
        : 1 if len(texts) == 2 else None
    ]
    return {Feature(name, texts[k]): _coded(np.arange(len(texts)) == k, code) for k in kinds}


def _coded(values: Sequence[int | None] | Bools, code: Floats) -> Floats:
    return np.array([*values, np.nan], np.float32)[code]


def _gives_away(values: Floats, failed: Bools) -> bool:
    on = np.nan_to_num(values) != 0
    return bool(on.sum() >= FEWEST_OF_EACH and failed[on].all())
