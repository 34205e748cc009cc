"""Numeric state: named groups of arrays with a row per asset."""

import math
import mmap
from itertools import repeat

import numpy as np
from numpy.typing import DTypeLike

from models.core.arrays import Ints, Texts
from models.core.step import State


class _Rows(dict[str, int]):
    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, asset: str) -> int:
        self.names.append(asset)
        row = self[asset] = len(self)
        return row


class Store:
    """Gives each asset a row, and grows every array to match."""

    def __init__(self) -> None:
        self.groups: dict[str, State] = {}
        self._blanks: dict[str, State] = {}
        self._rows = _Rows()
        self.names = self._rows.names
        self._capacity = 0
        self._ready = 0

    def __len__(self) -> int:
        return len(self.names)

    def declare(self, group: str, **blank: object) -> State:
        """Add a group from one asset's first values, and return its arrays.

        Growth replaces the arrays inside the returned dict, so keep the dict and not an array.
        """
        self._blanks[group] = {name: np.asarray(one) for name, one in blank.items()}
        self.groups[group] = {
            name: np.empty((0, *one.shape), one.dtype) for name, one in self._blanks[group].items()
        }
        return self.groups[group]

    def find(self, asset: str) -> int | None:
        """Return a known asset's row."""
        return self._rows.get(asset)

    def find_all(self, assets: list[str]) -> Ints:
        """Return the assets' rows, and -1 for those that have none."""
        return np.fromiter(map(self._rows.get, assets, repeat(-1)), np.int64, len(assets))

    def rows(self, assets: Texts | list[str]) -> Ints:
        """Return the assets' rows, adding those that are new."""
        names = assets if isinstance(assets, list) else assets.tolist()
        rows = np.fromiter(map(self._rows.__getitem__, names), np.int64, len(names))
        if len(self) > self._ready:
            self._grow()
        return rows

    def row(self, asset: str) -> int:
        """Return one asset's row, adding it if new."""
        row = self.find(asset)
        return int(self.rows([asset])[0]) if row is None else row

    def reset(self, rows: list[int] | slice, *groups: str) -> None:
        """Put assets back to their first values in some groups."""
        index = rows if isinstance(rows, slice) else np.array(rows)
        for group in groups:
            for name, one in self._blanks.get(group, {}).items():
                put(self.groups[group][name], index, one)

    def _grow(self) -> None:
        if len(self) > self._capacity:
            self._capacity = 2 * len(self)
            for arrays in self.groups.values():
                for name, old in arrays.items():
                    arrays[name] = reserve((self._capacity, *old.shape[1:]), old.dtype)
                    put(arrays[name], slice(self._ready), old[: self._ready])
        self.reset(slice(self._ready, len(self)), *self.groups)
        self._ready = len(self)


def put(array: np.ndarray, rows: Ints | slice, values: np.ndarray) -> None:
    """Set some rows. Zeros are not written over zeros, so state that is unused takes no memory."""
    if array.ndim == 1 or np.count_nonzero(values) or np.count_nonzero(array[rows]):
        array[rows] = values


def reserve(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return zeros that take memory only where they are written to."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 2**16:
        return np.zeros(shape, dtype)
    # Straight from the system, which gets it back when it is outgrown. The heap would keep it.
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)
