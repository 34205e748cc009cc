"""Some assets' numeric state, taken out of one store and put into another."""

import msgspec
import numpy as np

from agent.config.fleet import Fleet
from agent.engine.state.store import Store, put
from models.bundle.parts import PARTS
from models.core.arrays import Ints

_DERIVED = ("mirror", "place", "link")  # groups that are worked out anew
_GAIN = "detector.gain"  # what an overhaul changed, which is no matter of the bundle
# Arrays whose last axis starts with the bundle's channels, or runs over the scores.
_BY_CHANNEL = {"window.values", "window.baseline", _GAIN} | {
    f"screen.{name}" for name in ("last", "grain", "stale", "wild", "fault", "sound", "before")
}
_BY_SCORE = {"latest.scores", "trend.scores"}


class Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: memoryview


class Rows(msgspec.Struct):
    """The arrays of some assets, and what they are in terms of."""

    bundle: str
    channels: list[str]
    rule_columns: list[str]
    step: int
    names: list[str]
    arrays: dict[str, Array]  # "group.name"


def stored_arrays(store: Store) -> dict[str, np.ndarray]:
    """Return the arrays that can't be worked out from others, by "group.name"."""
    return {
        f"{group}.{name}": array
        for group, arrays in store.groups.items()
        if group not in _DERIVED
        for name, array in arrays.items()
    }


def dump(fleet: Fleet, store: Store, rows: Ints) -> Rows:
    """Return the state of some rows, in rising order."""
    together = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) > 0).all()
    index = slice(rows[0], rows[-1] + 1) if together else rows
    parts = {key: array[index] for key, array in stored_arrays(store).items()}
    arrays = {key: Array(one.dtype.str, one.shape, one.ravel().data) for key, one in parts.items()}
    names, profile = [store.names[row] for row in rows.tolist()], fleet.bundle.profile
    return Rows(fleet.bundle.id, profile.channels, fleet.rule_columns, fleet.step, names, arrays)


def load(fleet: Fleet, store: Store, rows: Ints, old: Rows, places: Ints | slice) -> set[str]:
    """Give rows the state of some of `old`'s. Return the models whose state must be rebuilt."""
    channels, arrays = fleet.bundle.profile.channels, stored_arrays(store)
    same, shared = old.bundle == fleet.bundle.id, set(channels) & set(old.channels)
    # A model starts again if it is another, or keeps something that is lacking.
    lacking = {key.partition(".")[0] for key in arrays.keys() - old.arrays.keys()}
    stale = set(fleet.bundle.models) & (lacking if same else set(PARTS))
    dropped = stale | (
        set() if same else {"latest", "pool", "symptoms"} | (set() if shared else {"window"})
    )
    if old.rule_columns != fleet.rule_columns:
        dropped.add("verdict")
    for key, array in arrays.items():
        # Any other state that an earlier release didn't keep starts blank.
        if (key.partition(".")[0] in dropped and key != _GAIN) or key not in old.arrays:
            continue
        kept = old.arrays[key]
        values = np.frombuffer(kept.data, kept.dtype).reshape(kept.shape)[places]
        if key in _BY_CHANNEL and old.channels != channels:
            for channel in shared:
                array[rows, ..., channels.index(channel)] = values[..., old.channels.index(channel)]
            array[rows, ..., len(channels) :] = values[..., len(old.channels) :]
        elif key in _BY_SCORE:  # a later release may have more
            array[rows, ..., : values.shape[-1]] = values
        else:
            put(array, rows, values)
    if old.step != fleet.step and (window := store.groups.get("window")):
        ages = window["age"][rows] * old.step // fleet.step
        window["age"][rows] = np.maximum(ages, window["count"][rows])
    return stale
