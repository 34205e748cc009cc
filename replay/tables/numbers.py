"""Cells as numbers, in whichever way a country or a program writes them."""

import contextlib
import re
from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.messages.tags import STATE_WORDS
from agent.tables.blocks import Figures
from agent.tables.texts import as_text
from agent.wording import quoted
from models.core.arrays import Bools, Floats, Ints
from models.core.errors import InputError
from replay.tables.units import UNIT, Units

Mark = Literal["point", "comma"]
NO_VALUE = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
NO_VALUE |= {"bad", "no data", "i/o timeout"}
_MARKS: dict[Mark | None, str] = {"point": ".", "comma": ",", None: ""}
_DIGITS = {  # with a decimal mark, and perhaps the other one between thousands
    mark: rf"(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})([{decimal}]\d*)?"
    for mark, decimal, other in (("point", ".", ","), ("comma", ",", "."))
}
MONEY = "[$€£¥]|[A-Z]{1,2}[$]|USD|EUR|GBP|AUD|CHF"
_DRESSED = (
    r"^'?(?:(?:[<>]=?|[≤≥]) ?)?"  # a value beyond an instrument's range counts as that range's end
    rf"(?P<before>\(?[-+]?(?:{MONEY})? ?-?)(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])??)"
    rf"(?P<power>[eE][-+]?\d{{1,3}})?(?P<after>-?(?: ?%| ?(?:{MONEY}))?\)?)(?P<unit>{UNIT})?$"
)
_MOST_BLANKS = 50
_SAMPLE = 2000  # cells of a column in which a block's decimal mark is looked for


class NumberReader:
    """Reads the numbers of one file, which share a decimal mark."""

    def __init__(
        self, name: str, decimal: Mark | None, semicolons: bool = False, units: Units | None = None
    ) -> None:
        self._name, self._given, self._semicolons = name, decimal, semicolons
        self._units = units or Units()
        self._shown: Mark | None = None
        self.words: Counter[str] = Counter()  # by column, the cells that held other text
        self.unread: dict[
            str, str
        ] = {}  # by column, a note on the first of those that starts like a number
        self._plain: dict[str, bool] = {}  # by column: only plain numbers and blanks so far
        self._blanks: set[str] = set()

    def learn(self, columns: list[pa.Array]) -> None:
        """Look for the decimal mark in a block's columns, before any of them is read."""
        if texts := [c.drop_null()[:_SAMPLE] for c in columns if not self._shown and _is_text(c)]:
            cells = pa.concat_arrays(texts)
            point, comma = (
                _matches(cells, rf"^[^\d.,]{{0,5}}{digits}( ?[^\d.,' ].*)? *$")
                for digits in _DIGITS.values()
            )
            if lead := point.sum() - comma.sum():
                self._shown = "point" if lead > 0 else "comma"

    def teach(self, figures: Figures) -> None:
        """Tell a text file's parser which columns it can turn into numbers by itself."""
        if decimal := _MARKS[self._mark()]:
            figures.columns = {column for column, plain in self._plain.items() if plain}
            figures.decimal, figures.blanks = decimal, self._blanks

    def _mark(self) -> Mark | None:
        return self._shown or self._given or (None if self._semicolons else "point")

    def read(
        self, cells: pa.Array, column: str, lines: Ints, tags: pa.Array | None = None
    ) -> Floats:
        """Return (rows,) float64, NaN for an empty cell and for a word such as Bad.

        With `tags`, each of them has a unit of its own.
        """
        if pa.types.is_temporal(cells.type):
            return np.full(len(cells), np.nan)
        if not _is_text(cells):
            values = _floats(cells.cast("string") if pa.types.is_decimal(cells.type) else cells)
            return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values
        values, plain = _read_plain(cells, _MARKS[self._mark()])
        self._plain.setdefault(column, True)
        if len(rest := np.flatnonzero(~plain & np.asarray(cells.is_valid()))):
            odd = cells.take(rest).dictionary_encode()
            codes, texts = np.asarray(odd.indices), as_text(odd.dictionary).fill_null("")
            numbers, units, doubtful = self._read_dressed(texts)
            if doubtful.any():
                raise InputError(
                    f"{self._place(cells, column, lines, rest[doubtful[codes]])} could have a "
                    "decimal mark or a thousands mark. Name the decimal mark with --decimal point "
                    "or --decimal comma."
                )
            values[rest] = numbers[codes]
            if len(units.unique()) > 1 or units[0].as_py():
                at = np.full(len(cells), len(units))
                at[rest] = codes
                units = pa.concat_arrays([units, pa.array([""])]).take(at)
                values = self._units.convert(values, units, column if tags is None else tags)
            blank = np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(NO_VALUE)))
            worded = np.isnan(values[rest]) & ~blank[codes]
            self.words[column] += int(worded.sum())
            digits = _matches(texts, r"^\W*\d")
            if len(lost := rest[worded & digits[codes]]):
                place = self._place(cells, column, lines, lost)
                self.unread.setdefault(column, f"{place} is read as missing, like all text there.")
            room = len(self._blanks) + len(texts) <= _MOST_BLANKS and worded.sum() <= plain.sum()
            if room and np.isnan(numbers).all() and not digits.any():
                self._blanks.update(odd.dictionary.to_pylist())
            else:
                self._plain[column] = False
        values[np.isinf(values)] = np.nan
        return values

    def _place(self, cells: pa.Array, column: str, lines: Ints, rows: Ints) -> str:
        cell = quoted(cells[rows[0]].as_py())
        return f"{self._name}, line {lines[rows[0]]}: {cell} in column {quoted(column)}"

    def _read_dressed(self, texts: pa.Array) -> tuple[Floats, pa.Array, Bools]:
        """Return the numbers, their units, and where the decimal mark is in doubt."""
        texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKC"), "[\u2212\u2013]", "-")
        parts = pc.extract_regex(pc.replace_substring(texts, "\u2019", "'"), _DRESSED)
        point, comma = (_with_mark(parts, mark) for mark in ("point", "comma"))
        own, other = (comma, point) if self._mark() == "comma" else (point, comma)
        numbers = np.where(np.isnan(own), other, own)
        signs = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
        numbers[_matches(signs, r"-|\(.*\)")] *= -1
        word = pc.index_in(pc.utf8_lower(texts), pa.array(STATE_WORDS))
        numbers = np.fmax(numbers, _floats(pa.array(STATE_WORDS.values()).take(word)))
        # Among commas or tabs, 1.234 has a decimal point unless the file shows otherwise.
        doubtful = (point != comma if self._semicolons else point > comma) & (point + comma > 0)
        return numbers, parts.field("unit"), doubtful & (not (self._shown or self._given))


def is_figure(cells: pa.Array) -> bool:
    """Tell whether a column holds numbers: in most of the cells that say anything."""
    if not _is_text(cells):
        return not pa.types.is_temporal(cells.type)
    cells = cells.drop_null()[:: max(len(cells) // 500, 1)]
    reader = NumberReader("", "point")
    found = ~np.isnan(reader.read(cells, "", np.arange(len(cells))))
    figures = (found & _matches(cells, r"\d")).sum()
    return bool(2 * figures > found.sum() + reader.words[""])


def _read_plain(cells: pa.Array, decimal: str) -> tuple[Floats, Bools]:
    """Return the cells that a cast can read as numbers, and which those are."""
    values, cells = np.full(len(cells), np.nan), pc.ascii_trim_whitespace(cells)
    rest = pc.binary_length(pc.ascii_ltrim(cells, f"-+0123456789eE{decimal}"))
    plain = np.asarray(rest.fill_null(1)) == 0
    for exact in (False, True):  # the exact test takes longer than the cast
        if exact:
            plain = _matches(cells, rf"^[-+]?\d+({re.escape(decimal) or '$'}\d*)?$")
        some = cells if plain.all() else cells.filter(pa.array(plain))
        some = pc.replace_substring(some, ",", ".") if decimal == "," else some
        with contextlib.suppress(pa.ArrowInvalid):
            _floats(some[:50])  # a cast fails only after all cells, and slowly
            values[plain] = _floats(some)
            break
    return values, plain


def _with_mark(parts: pa.StructArray, mark: Mark) -> Floats:
    fits = pc.match_substring_regex(parts.field("digits"), f"^{_DIGITS[mark]}$")
    digits = pc.if_else(pc.and_(fits, parts.is_valid()), parts.field("digits"), None)
    digits = pc.replace_substring_regex(digits, rf"[^\d{_MARKS[mark]}]", "")
    digits = pc.replace_substring(digits, ",", ".")
    return _floats(pc.binary_join_element_wise(digits, parts.field("power"), ""))


def _matches(cells: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
