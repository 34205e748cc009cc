"""The names of columns, and how they are matched."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from agent.messages.tags import fold, tidy
from agent.wording import listing, quoted
from models.core.errors import InputError

MOST_COLUMNS = 20_000
TIME_WORDS = "timestamp|datetime|time|date|zeitstempel|zeit|datum"
UNNAMED = "Unnamed: "  # and the column's position, as pandas writes it


def match(names: Iterable[str], wanted: str) -> str | None:
    """Return the name that is `wanted`: exactly, or else in another case or spacing."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = fold(wanted)
    return next((name for name in names if fold(name) == folded), None)


def named(columns: Iterable[str], names: str) -> list[str]:
    """Return the columns that have one of the usual `names`, in the order of those.

    Names are compared in lower case, without spaces, punctuation or what stands in brackets.
    """
    plain = {c: re.sub(r"\(.*\)|\[.*\]|[\W_]", "", c.casefold()) or c for c in columns}
    found = [c for c in plain if re.fullmatch(names, plain[c])]
    options = re.findall(r"(?:\((?:[^()]|\([^()]*\))*\)|[^|])+", names) if found else []
    return list(dict.fromkeys(c for one in options for c in found if re.fullmatch(one, plain[c])))


def require(names: Collection[str], wanted: str, where: object) -> str:
    """Return the column that is `wanted`, or raise with the ones that there are."""
    found = match(names, wanted)
    if found is None and (same := twins(names, wanted)):
        raise InputError(
            f"{where}: several columns are {quoted(wanted)}. Name one of {listing(same)}."
        )
    if found is None:
        near = difflib.get_close_matches(wanted, names, 1)
        hint = f" Did you mean {quoted(near[0])}?" if near else ""
        raise InputError(
            f"{where}: has no column {quoted(wanted)}.{hint} Its columns are {listing(names)}."
        )
    return found


def column_names(header: Sequence[str], where: str) -> list[str]:
    """Return a header's names, each present and unlike the others."""
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"{where}: has {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Export the tags of one kind of machine."
        )
    names = [" ".join(tidy(cell).split()) or f"{UNNAMED}{i}" for i, cell in enumerate(header)]
    counts = Counter(names)
    return [name if counts[name] < 2 else f"{name} [column {i}]" for i, name in enumerate(names, 1)]


def title(column: str) -> str:
    """Return a column's name as its file has it, without what tells it from its twins."""
    return re.sub(r" \[column \d+\]$|^Unnamed: \d+$", "", column)


def twins(columns: Iterable[str], wanted: str) -> list[str]:
    """Return the columns that their file names `wanted`."""
    return [column for column in columns if fold(title(column)) == fold(wanted)]
