"""The settings that may read some messages, the likeliest first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from agent.config.keys import FleetConfig
from agent.intake.decoder import Decoder
from agent.shapes.base import RECORD_KEY, Record
from agent.shapes.batch import sift
from agent.shapes.envelopes import Avro, key_text
from agent.shapes.opcua import OpcUa
from agent.shapes.telegraf import MetricShape
from wearwatch.discovery.any_json import json_keys
from wearwatch.discovery.labels import Keys, Row, asset_keys, by_tag, pattern_of, tag_fields
from wearwatch.discovery.senml import senml_keys

_OPC_UA = re.compile(rb'"(ua-data|DataSetWriter(Id|Name)|NodeId|SourceTimestamp)"')
_CONTRACT = re.compile(r"\._[^.]+")


def is_sparkplug(records: Sequence[Record]) -> bool:
    """Return whether most records name a Sparkplug topic."""
    marked = (b"spBv1.0" in (one.key or b"") + (one.value or b"")[:500] for one in records)
    return 2 * sum(marked) > len(records)


def candidates(records: Sequence[Record], avro: Avro) -> Iterator[Keys]:
    """Yield a shape with its keys. Where those say nothing of the asset, a register must.

    Raises InputError for messages of a known format that no shape reads.
    """
    if is_sparkplug(records):
        yield from ({"shape": "sparkplug"}, {"shape": "sparkplug", "pattern": "{asset}/{tag}"})
        return
    opener = _decoder("native", avro)
    values, keys = list(map(opener.opened, records)), [key_text(one.key) for one in records]
    yield from ({"shape": "native"}, {"shape": "kepware"}, {"shape": "umh"})
    contracts = Counter(found[0] for key in keys if (found := _CONTRACT.search(key)))
    for contract in sorted(contracts, key=lambda name: (name == "._raw", -contracts[name]))[:3]:
        for root in ("umh.v1.", ""):
            yield {"shape": "umh", "pattern": f"{root}{{asset}}{contract}.{{tag}}"}
    if 2 * sum(bool(_OPC_UA.search(value)) for value in values) > len(values):
        yield from ({"shape": "opcua", **more} for more in _opcua(values, keys, avro))
    for shape in ("telegraf", "influx"):
        yield from ({"shape": shape, **more} for more in _metrics(shape, values, avro))
    documents = sift(map(msgspec.json.decode, values))[0]
    kept = [at for at, document in enumerate(documents) if document is not None]
    documents, keys = [documents[at] for at in kept], [keys[at] for at in kept]
    senml = senml_keys(documents, keys)
    yield from [senml] if senml else json_keys(documents, keys)


def _decoder(shape: str, avro: Avro, **keys: Any) -> Decoder:
    return Decoder(FleetConfig("any", "any", "learn", shape=shape, **keys), ["any"], avro, True)


def _opcua(values: list[bytes], keys: list[str], avro: Avro) -> Iterator[Keys]:
    shape = _decoder("opcua", avro).shape
    assert isinstance(shape, OpcUa)
    sets = list(chain.from_iterable(filter(None, sift(map(shape.decode_rare, values))[0])))
    writers = {(one.PublisherId, one.DataSetWriterId, one.DataSetWriterName) for one in sets}
    names = {name for *_, name in writers}
    if None not in names and len(names) == len(writers):
        yield {"asset": "DataSetWriterName"}
    if any(any(writer[1:]) for writer in writers):
        yield {}
    if pattern := pattern_of(set(shape.fields(sets)[1])):
        yield {"pattern": pattern}
    if all(keys) and len(set(keys)) < len(keys):
        yield {"asset": RECORD_KEY}
    yield {}


def _metrics(name: str, values: list[bytes], avro: Avro) -> Iterator[Keys]:
    shape = _decoder(name, avro, asset="any").shape
    assert isinstance(shape, MetricShape)
    decoded = filter(None, sift(map(shape.decode, values))[0])
    metrics = list(chain.from_iterable(one if type(one) is list else [one] for one in decoded))
    rows, bare = [], 0
    for metric in metrics:
        fields = tuple(field for field in metric.fields if not shape.cells.roles[field])
        labels = {key: str(text) for key, text in metric.tags.items()}
        # A measurement names its field "value", and may otherwise name the asset.
        bare += (is_bare := fields == ("value",))
        rows.append(
            Row(labels, (metric.name,)) if is_bare else Row({"name": metric.name} | labels, fields)
        )
    for field in tag_fields(rows) if 2 * bare > len(rows) else ():
        yield from ({"tag": field, **more} for more in asset_keys(by_tag(rows, field)))
    if rows:
        yield from asset_keys(rows)
        yield {"asset": "name"}
