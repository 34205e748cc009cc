"""Tables that are held whole: work orders, parts, costs, shop-floor states, failure logs."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from agent.tables import header
from agent.tables.blocks import RowBlock
from agent.tables.opening import open_table
from agent.tables.texts import as_text
from agent.wording import listed
from models.core.arrays import Bools, Floats, Ints
from models.core.errors import InputError
from models.core.history import Notation
from models.core.wording import counted
from replay.tables.numbers import NumberReader

_NAMED = 5  # lines in a note


class Table:
    """A table's usable rows, and notes of what was left out on the way to them."""

    def __init__(self, path: Path, notation: Notation, expected: Collection[str] = ()) -> None:
        with open_table(path, notation, expected) as source:
            blocks = [block for block in source.blocks(source.columns) if len(block)]
        self.path, self.columns, self.title = path, source.columns, source.title
        self.notes: list[str] = []
        self.rows = RowBlock.joined(blocks, self.columns)
        self._numbers = NumberReader(source.name, notation.decimal, source.semicolons)
        self._numbers.learn(list(self.rows.cells.values()))

    def name(self, wanted: str) -> str:
        """Return the table's own spelling of a column's name, or raise with those that it has."""
        return header.require(self.columns, wanted, self.path)

    def text(self, name: str) -> pd.Series:
        """Return a column as trimmed text. Only an empty cell is missing: NA is a name."""
        return as_text(self.rows.cells[self.name(name)]).to_pandas()

    def numbers(self, name: str, any_unit: bool = False) -> Floats:
        """Return a column as (rows,) float64: 1 for yes, 0 for no, and NaN for other text.

        With `any_unit`, each row may have its own, as where parts come in pieces and in litres.
        """
        cells = self.rows.cells[name := self.name(name)]
        values = self._numbers.read(cells, name, self.rows.lines, cells if any_unit else None)
        self.notes += filter(None, [self._numbers.unread.pop(name, None)])
        return values

    def point_out(self, lines: Ints, note: str, remedy: str = "") -> None:
        """Make a note of some lines, if any, with "{rows}" for how many and "{lines}" for where."""
        if len(lines):
            where = listed([str(line) for line in lines[:_NAMED]]) + ", ..." * (len(lines) > _NAMED)
            note = note.format(rows=counted(len(lines), "row"), lines=f"(line {where})")
            self.notes.append(f"{note} {remedy}".strip())

    def leave_out(self, rows: Bools, why: str, remedy: str = "") -> None:
        """Drop rows, and note how many and where."""
        if rows.all():
            found = f"only rows {why}" if len(rows) else "no rows below its header"
            raise InputError(f"{self.path}: has {found}. Check the columns that you named.")
        if rows.any():
            self.point_out(self.rows.lines[rows], f"Left out {{rows}} {why} {{lines}}.", remedy)
            self.rows = self.rows.take(np.flatnonzero(~rows))
