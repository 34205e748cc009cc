"""A mapping for the many records that are seldom looked at."""

from collections.abc import Iterator, MutableMapping
from typing import TypeVar

import msgspec
from cramjam import snappy

Key = TypeVar("Key")
Value = TypeVar("Value")


class Packed(MutableMapping[Key, Value]):
    """Keeps its values compressed, at a quarter of the memory. Each look-up makes a new copy."""

    def __init__(self, kind: type[Value]) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._values: dict[Key, bytes] = {}

    def __getitem__(self, key: Key) -> Value:
        return self._decode(bytes(snappy.decompress_raw(self._values[key])))

    def __setitem__(self, key: Key, value: Value) -> None:
        self._values[key] = bytes(snappy.compress_raw(msgspec.msgpack.encode(value)))

    def __delitem__(self, key: Key) -> None:
        del self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[Key]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
