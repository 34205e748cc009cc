"""The assets that a file beside a history speaks of."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from agent.messages.readings import Event
from agent.progress_bars import note
from agent.wording import listed, listing, quoted
from models.core.errors import InputError
from models.planning.asset_names import AssetNames, grouped, loose_key


def match_assets(
    path: Path, names: Iterable[str], assets: Sequence[str], needed: bool = True
) -> dict[str, str]:
    """Return the history's asset for each of a file's names that has one, and tell of the rest."""
    known, names = AssetNames(assets), sorted(set(names))
    found = {name: asset for name in names if (asset := known.find(name))}
    if unknown := [name for name in names if name not in found]:
        problem = f"{path}: the history has no asset {listing(unknown, 5)}"
        if needed and not found:
            raise InputError(f"{problem}. Use its names: {listing(assets, 5)}.")
        note(f"{problem}.")
    if respelt := [f"{quoted(a)} as {quoted(b)}" for a, b in found.items() if a != b]:
        note(f"{path}: read the asset {listed(respelt, 5)}.")
    return found


def match_events(path: Path | None, events: list[Event], assets: Sequence[str]) -> list[Event]:
    """Return a file's events, under the history's names for their assets."""
    if path is None:
        return events
    found = match_assets(path, (event.asset for event in events), assets, needed=False)
    return [replace(event, asset=found.get(event.asset, event.asset)) for event in events]


def look_alikes(assets: Iterable[str]) -> str:
    """Return the assets of one file whose names may mean one machine, listed for a note."""
    groups = [group for group in grouped(assets, loose_key).values() if len(group) > 1]
    return listed([" and ".join(map(quoted, group[:3])) for group in groups], 5) if groups else ""
