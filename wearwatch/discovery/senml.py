"""Tells SenML (RFC 8428) from other JSON, and finds the keys that read it, where any do.

A base field holds for the later records of its pack, and is added to their own fields. A path can
do neither, so keys are given only where that makes no difference.
"""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from agent.shapes.base import RECORD_KEY, RECORD_TIME
from models.core.errors import InputError
from wearwatch.discovery.labels import Keys

_BASES = {"bn", "bt", "bu", "bv", "bs", "bver"}
_VALUES = {"v", "vb", "vs", "vd", "s"}
_LABELS = {*_BASES, *_VALUES, "n", "u", "t", "ut"}
_ABSOLUTE = 2**28  # seconds; a smaller time counts from the present
_LAST_WORD = re.compile(r".+([/:.])(?![0-9a-fA-F]{8})[A-Za-z][^/:.]*")


class _Record(NamedTuple):
    own: dict[str, Any]  # what a path finds
    meant: dict[str, Any]  # with the base fields that hold for it
    key: str


def senml_keys(documents: list[Any], keys: list[str]) -> Keys | None:
    """Return the keys that read SenML, or None for other JSON. Raises InputError if none do."""
    packs = [(pack, key) for one, key in zip(documents, keys, strict=True) if (pack := _pack(one))]
    if 2 * len(packs) <= len(documents):
        return None
    records = []
    for (_, items), key in packs:
        bases: dict[str, Any] = {}
        for own in items:
            bases |= {label: own[label] for label in _BASES & own.keys()}
            records.append(_Record(own, bases | own, key))
    found = {"rows": packs[-1][0][0], **_names(records), "time": _time(records)}
    found = {"shape": "json", **found, "value": _value(records)}
    return {key: path for key, path in found.items() if path}


def _pack(document: Any) -> tuple[str, list[dict[str, Any]]] | None:
    """Return the path to a message's records, and the records, if it is SenML."""
    around = document if type(document) is dict else {}
    outer = {label: around[label] for label in _BASES & around.keys()}  # as in the RFC's drafts
    for path, items in [*around.items(), ("", [around] if around else document)]:
        if type(items) is list and items and all(type(item) is dict for item in items):
            pack = [outer | item for item in items]
            labels = set().union(*pack)
            # Without a base field, further fields make it JSON like any other.
            is_plain = not path and "n" in labels and labels <= _LABELS
            names = [one[label] for one in pack for label in ("bn", "n") if label in one]
            is_named = names and all(type(name) is str for name in names)
            if is_named and labels & _VALUES and (is_plain or labels & {"bn", "bt", "bv"}):
                return path, pack
    return None


def _names(records: list[_Record]) -> Keys:
    """Return the keys for asset and tag."""
    units, senders = defaultdict(set), defaultdict(set)
    for one in records:
        name = one.meant.get("bn", "") + one.meant.get("n", "")
        units[name].add(str(one.meant.get("u", one.meant.get("bu", ""))))
        senders[name].add(one.key)
    if any(len(own - {""}) > 1 for own in units.values()):
        raise _unreadable('only the unit "u" tells some values of one name apart')
    bases, keys = {one.meant.get("bn") for one in records}, {one.key for one in records}
    keyed = all(keys)
    shared = keyed and any(len(own) > 1 for own in senders.values())
    if any(bases) and all(one.own.get("n") for one in records):
        pairs = {(one.key, one.meant.get("bn")) for one in records}
        if shared and len(pairs) == len(keys):
            return {"asset": RECORD_KEY, "tag": "n"}
        if all(one.own.get("bn") for one in records):
            return {"asset": "bn", "tag": "n"}
        if keyed and len(pairs) == len(keys) == len(bases):
            return {"asset": RECORD_KEY, "tag": "n"}
    tag = "bn" if any(bases) else "n"
    if not all(one.own.get(tag) and not (tag == "bn" and one.own.get("n")) for one in records):
        raise _unreadable('a record takes its name from the "bn" of another')
    marks = {found[1] if (found := _LAST_WORD.fullmatch(name)) else "" for name in units}
    if not shared and len(marks) == 1 and (mark := marks.pop()):
        return {"tag": tag, "pattern": f"{{asset}}{mark}{{tag}}"}
    if shared or (keyed and len(keys) < len(units)):
        return {"asset": RECORD_KEY, "tag": tag}
    return {"tag": tag}


def _time(records: list[_Record]) -> str:
    if not any(one.meant.get("bt") or one.meant.get("t") for one in records):
        return RECORD_TIME
    for label, other in (("t", "bt"), ("bt", "t")):
        if all(_is_absolute(one.own.get(label)) and not one.meant.get(other) for one in records):
            return label
    if any(one.meant.get("bt") for one in records):
        raise _unreadable('a record\'s time is counted from "bt"')
    raise _unreadable('the time "t" of some records is counted from the present')


def _is_absolute(time: Any) -> bool:
    return type(time) is str or (type(time) in (int, float) and time >= _ABSOLUTE)


def _value(records: list[_Record]) -> str:
    if any(one.meant.get("bv") or one.meant.get("bs") for one in records):
        raise _unreadable('values are counted from "bv" or "bs"')
    numeric = ("v", "vb", "s")
    used = {next((label for label in numeric if label in one.own), None) for one in records}
    if len(labels := [label for label in numeric if label in used]) > 1:
        raise _unreadable(f'some values stand under "{labels[0]}" and others under "{labels[1]}"')
    return labels[0] if labels else "vs"


def _unreadable(why: str) -> InputError:
    return InputError(
        f"The messages are SenML (RFC 8428) that wearwatch can't read, since {why}. Nothing was "
        "written. Have the sender give each record its whole name, its time since 1970 and a "
        'number, as in [{"n": "pump-7/flow", "t": 1798869600, "v": 5.1}].'
    )
