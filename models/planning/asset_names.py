"""Which asset a name means, where a maintenance system and a historian spell it differently."""

import re
import unicodedata
from collections.abc import Callable, Iterable


def asset_key(name: str) -> str:
    """Return what "P 7" and "p7" share. Between digits a space counts: 1 11 is not 11 1."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).split()).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


def loose_key(name: str) -> str:
    """Return what "P-007" and "p7" share: their letters and numbers."""
    parts = re.findall(r"\d+|[^\W_]", key := asset_key(name))
    return " ".join(part.lstrip("0") or "0" for part in parts) or key


def grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """Return the names that have each key."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


class AssetNames:
    """One file's assets, to be found by the names of another."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._groups = [(key, grouped(self._names, key)) for key in (asset_key, loose_key)]

    def find(self, name: str) -> str | None:
        """Return the asset whose name is most like this one, or None if none or several fit."""
        if name in self._names:
            return name
        found = (groups.get(key(name), []) for key, groups in self._groups)
        return next((names[0] for names in found if len(names) == 1), None)
