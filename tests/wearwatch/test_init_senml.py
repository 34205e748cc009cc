"""`wearwatch init` reads SenML as RFC 8428 means it, or says why it can't."""

import pytest

from models.core.errors import InputError
from tests.wearwatch.test_init import assert_both_pumps_are_read, guess, scans, singly, whole


def pack(each, first=lambda a, t: {}, key=None):
    """Return a writer of a record for each tag, of which the first has more fields."""

    def write(asset, time, values):
        head, *rest = (each(asset, time / 1000, tag, x) for tag, x in values.items())
        return [first(asset, time / 1000) | head, *rest]

    return whole(write, key)


def short(a, t, n, x):
    return {"n": n, "t": t, "v": x}


def named(a, t, n, x):
    return {"n": f"{a}/{n}", "v": x}


READABLE = {
    "resolved": pack(lambda a, t, n, x: {"n": f"urn:dev:{a}:{n}", "u": n[0], "t": t, "v": x}),
    "without times": pack(named),
    "keyed": pack(short, key="{}"),
    "keyed by its base name": pack(short, lambda a, t: {"bn": f"{a}:", "bver": 10}, "{}"),
    "keyed, with one base name": pack(short, lambda a, t: {"bn": "sensors/"}, "{}"),
    "a record a pack": singly(lambda a, t, n, x: [{"bn": a, "bt": t / 1e3, "n": n, "v": x}]),
    "only base names": pack(lambda a, t, n, x: {"bn": f"{a}/{n}", "t": t, "v": x}),
    "sums": pack(lambda a, t, n, x: {"n": f"{a}/{n}", "t": t, "s": x}),
    "with a text": whole(
        lambda a, t, v: [*(named(a, t, n, v[n]) for n in v), {"n": f"{a}/label", "vs": "left"}]
    ),
    "a draft": whole(
        lambda a, t, v: {"bn": a, "bt": t / 1e3, "e": [{"n": n, "v": v[n]} for n in v]}
    ),
    "in an envelope": whole(
        lambda a, t, v: {"device": a, "data": [short(a, t, n, v[n]) for n in v]}
    ),
}


@pytest.mark.parametrize("write", READABLE.values(), ids=READABLE)
def test_records_that_stand_alone_are_read(write):
    found = guess(scans(write))
    assert_both_pumps_are_read(found)
    assert "temp = 60.5" in "".join(found.seen.lines)


def test_names_that_show_no_machine_get_a_register():
    found = guess(scans(pack(lambda a, t, n, x: short(a, t, f"/{a[-1]}/{ord(n[0])}", x))))
    assert found.nameless and (found.keys["tag"], len(found.sensors)) == ("n", 4)


@pytest.mark.parametrize(
    ("write", "why"),
    [
        (pack(short, lambda a, t: {"bn": a}), '"bn" of another'),
        (pack(short, lambda a, t: {"bn": a}, "gateway"), '"bn" of another'),
        (pack(named, lambda a, t: {"bt": t}), 'from "bt"'),
        (pack(lambda a, t, n, x: named(a, t, n, x) | {"bt": t, "t": -5}), 'from "bt"'),
        (pack(lambda a, t, n, x: named(a, t, n, x) | {"t": -5}), "from the present"),
        (pack(named, lambda a, t: {"bv": 100}), 'from "bv"'),
        (pack(lambda a, t, n, x: {"n": a, "u": n, "v": x}), 'the unit "u"'),
        (whole(lambda a, t, v: [{"n": "flow", "v": 1}, {"n": "running", "vb": True}]), '"vb"'),
        (whole(lambda a, t, v: {"bn": a, "bt": t, "e": [short(a, -5, "flow", 1)]}), 'from "bt"'),
    ],
)
def test_what_no_keys_read_right_is_refused_with_its_cause(write, why):
    with pytest.raises(InputError, match=f"SenML .* can't read, since .*{why}"):
        guess(scans(write))
