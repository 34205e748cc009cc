"""`wearwatch init` finds the keys that read a topic, and writes files that a worker takes."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.messages.alerts import to_datetime
from agent.worker.sample import Sample
from models.core.errors import InputError
from tests.agent.intake.writers import LAYOUTS, SCHEMAS, Record
from tests.kafka.fixtures import broker, site
from wearwatch.discovery.draft import toml_text
from wearwatch.discovery.first_look import set_up
from wearwatch.discovery.proposal import propose, with_register

__all__ = ["broker", "site"]

START = 1_798_869_600_000
PUMPS = ("pump-1", "pump-2")


def scans(write, assets=PUMPS):
    """Return ten scans of each asset, whose times and values differ from the others'."""
    return [
        message
        for n in range(10)
        for at, asset in enumerate(assets)
        for message in write(
            asset, START + 60_000 * n + 1000 * at, {"flow": n + at / 2, "temp": 60.5 + at}
        )
    ]


def guess(messages):
    encoded = [(k, v if type(v) is bytes else json.dumps(v).encode()) for k, v in messages]
    records = [Record(*one, n, START + 1000 * n) for n, one in enumerate(encoded)]
    sample = Sample(records, SCHEMAS.to_json)
    found = propose("hall", "hall", sample)
    return with_register(found, sample, sample) if found.seen.read else found


def assert_both_pumps_are_read(found):
    (kinds,) = (line for line in found.seen.lines if line.startswith("Channels of"))
    assert all(pump in kinds for pump in PUMPS) and kinds.endswith(': "flow", "temp".')
    assert not (found.seen.problems or found.seen.rejected)
    assert " at 2027-01-02 06:00:00 UTC: " in "".join(found.seen.lines)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_shape_is_found(layout):
    write, keys = LAYOUTS[layout]
    found = guess(scans(write))
    assert found.keys["shape"] == keys["shape"]
    assert_both_pumps_are_read(found)
    as_tags = keys["shape"] in ("umh", "kepware", "opcua", "sparkplug") or "tag" in keys
    assert len(found.sensors) == 4 * as_tags


def whole(write, key=None):
    """Return a writer of one message a scan. `key` is text in which {} is the asset."""
    return lambda a, t, v: [(key and key.format(a).encode(), write(a, t, v))]


def singly(write, key=None):
    """Return a writer of one message a tag."""
    return lambda a, t, v: [(key and key.format(a, n).encode(), write(a, t, n, v[n])) for n in v]


def line(text):
    return singly(lambda a, t, n, x: f"{text.format(asset=a, tag=n)}={x} {t}".encode())


def iso(time):
    return to_datetime(time).isoformat()


def samples(key, asset, time, values):
    return [{key: f"{asset}.{tag}", "v": x, "q": True, "t": time} for tag, x in values.items()]


UNITS = {"flow": "m3/h", "temp": "°C"}
OTHERS = {
    "by key": whole(lambda a, t, v: {"ts": t // 1000, **v}, "{}"),
    "unusual fields": whole(
        lambda a, t, v: {"mode": "auto", "anlage": a, "zeit": iso(t), "uuid": f"x{t}", **v}
    ),
    "gateway and machine": whole(
        lambda a, t, v: {"device": "gw1", "machine": a, "received_at": t + 9e3, "eventTime": t, **v}
    ),
    "whole names": whole(lambda a, t, v: {"time": t} | {f"Hall.{a}.{n}": v[n] for n in v}, "gw"),
    "underscores": whole(lambda a, t, v: {"time": t} | {f"{a}_{n}": v[n] for n in v}),
    "template": whole(lambda *scan: {"tags": samples("name", *scan)}),
    "short ids": whole(lambda a, t, v: {"timestamp": t, "values": samples("id", a, t, v)}),
    "rows below": whole(lambda a, t, v: {"device": a, "body": {"rows": [{"ts": t, **v}]}}),
    "with units": singly(
        lambda a, t, n, x: {"id": a, "sensor": n, "unit": UNITS[n], "value": str(x), "time": t}
    ),
    "members": whole(lambda a, t, v: {"pump": a, "tags": {n: {"value": v[n], "ts": t} for n in v}}),
    "alarms": whole(lambda a, t, v: {"unit": a, "time": t, **v, "log": [{"time": t, "is": "x"}]}),
    "value, quality, time": whole(
        lambda a, t, v: {"pump": a, "ts": t} | {n: {"v": v[n], "q": 192, "t": t} for n in v}
    ),
    "a payload and its status": singly(
        lambda a, t, n, x: {"topic": f"{a}.{n}", "payload": x, "statusCode": {"value": 0}, "ts": t}
    ),
    "a quality by another name": singly(
        lambda a, t, n, x: {"pump": a, "tag": n, "value": x, "opcQuality": 192, "isGood": 1, "t": t}
    ),
    "an id for each value": singly(
        lambda a, t, n, x: {
            "id": f"x{t}{n}",
            "deviceName": a,
            "resourceName": n,
            "value": x,
            "origin": t * 10**6,
        }
    ),
    "typed values": singly(
        lambda a, t, n, x: {"propertyAlias": f"{a}/{n}", "time": t, "value": {"doubleValue": x}}
    ),
    "bare values": singly(lambda a, t, n, x: x, "telegraf/{}/{}"),
    "measurements": line("{tag},host=gw,unit={asset} value"),
    "asset as measurement": line(r"{asset},host=gw,id=ns\=2;s\={tag} {tag}"),
    "mqtt topic": line("mqtt,host=gw,topic=hall/{asset}/{tag} value"),
}


@pytest.mark.parametrize("write", OTHERS.values(), ids=OTHERS)
def test_other_layouts_are_found_by_their_structure(write):
    assert_both_pumps_are_read(guess(scans(write)))


@pytest.mark.parametrize(
    "write",
    [
        whole(
            lambda a, t, v: {"time": t, "mode": "ab"[t > START + 3e5], "TT_101": 6, "=TT_201": 7}
        ),
        lambda a, t, v: [(None, {"tag": n, "value": 1, "time": t}) for n in ("TT_101", "=TT_201")],
        lambda a, t, v: [(tag, 1) for tag in (b"TT_101", b"=TT_201")],
    ],
)
def test_tags_without_a_machine_are_drafted_as_one_assets(write):
    found = guess(scans(write, ["any"]))
    assert found.nameless and "asset" not in found.keys and not found.seen.problems
    assert found.register.splitlines()[1:] == ["'=TT_201,hall,'=TT_201,,,", "TT_101,hall,TT_101,,,"]


def test_a_number_may_name_the_machine_and_opaque_fields_get_a_register():
    write = whole(lambda a, t, v: {"plc_no": int(a[-1]), "time": t, f"TT_{a[-1]}01": 5})
    found = guess(scans(write))
    assert found.keys["asset"] == "plc_no"
    assert found.register.splitlines()[1:3] == ["*,*,*,,,", "1.TT_101,1,TT_101,,,"]


_NAMES = st.sampled_from(["ts", "value", "values", "unit", "tag", "a.b", "{x}", "", "fields", "*"])
_PLAIN = st.none() | st.booleans() | st.sampled_from([START, 1.5, 10**30, "", "a", "a/b", "on"])
_JSON = st.recursive(_PLAIN, lambda s: st.lists(s, max_size=2) | st.dictionaries(_NAMES, s))


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from([None, b"k", b"\xff/x"]), _JSON | st.binary()),
        min_size=1,
        max_size=3,
    )
)
def test_any_messages_give_keys_that_can_be_written(messages):
    keys = guess(messages).keys
    assert tomllib.loads(toml_text({"[[fleet]]": keys})) == {"fleet": [keys]}


@pytest.mark.needs_kafka
def test_what_init_writes_passes_the_check_and_is_never_overwritten(site, wearwatch, tmp_path):
    topic = site.add_fleet("hall", "learn")
    site.publish("hall", scans(LAYOUTS["kepware"][0]))
    out, register = tmp_path / "new" / "hall.toml", tmp_path / "new" / "hall-register.csv"
    said = wearwatch("init", topic, "--brokers", site.broker.address, "--out", out).stdout
    assert 'shape = "kepware"' in said and '"Hall2.pump-2"' in said and register.name in said
    register.write_bytes(register.read_bytes().replace(b",Hall2.pump-2,", b",feed pump,"))
    checked = wearwatch("run", out, "--check").stdout
    assert '"feed pump"' in checked and "All is well" in checked
    for left in (out, register):
        before = left.read_bytes()
        with pytest.raises(InputError, match=f"{left.name}: exists"):
            set_up(topic, out, site.broker.address, None, None)
        assert left.read_bytes() == before
        left.unlink()


@pytest.mark.needs_kafka
def test_a_topic_that_gives_nothing_is_explained_and_no_file_is_written(site, tmp_path):
    def refusal(topic, listener=None):
        address = site.broker.address_of(listener) if listener else site.broker.address
        with pytest.raises(InputError) as caught:
            set_up(topic, tmp_path / "new" / "hall.toml", address, None, None)
        assert not (tmp_path / "new").exists()
        return str(caught.value)

    twins = [f"m,unit=a temp={value} {START}".encode() for value in (60, 120)]
    for name, values, said in [
        ("empty", [], "holds no message yet"),
        ("xml", [b"<flow>5\x1b</flow>"], r"<flow>5\x1b</flow>"),
        ("avro", [LAYOUTS["avro"][0]("a", START, {"flow": 1})[0][1]], "--schema-registry"),
        ("senml", [b'[{"bn": "a/", "n": "x", "v": 1}, {"n": "y", "v": 2}]'], "are SenML"),
        ("twins", twins, 'two values of "temp"'),
    ]:
        topic = site.add_fleet(name, "learn", partitions=1)
        site.publish(name, [(None, value) for value in values])
        assert said in refusal(topic)
    assert f'Did you mean "{topic}"?' in refusal(topic + "x")
    assert refusal(None).startswith("Name a topic.") and "--config" in refusal(topic, "SASL")
