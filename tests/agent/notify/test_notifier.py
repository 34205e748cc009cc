"""Who is told what, and when, on a clock that the tests turn."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.config.notify import NotifyConfig
from agent.messages.alerts import SEVERITIES, to_datetime
from agent.notify.message import Refused, Undelivered
from agent.notify.notices import Notices
from agent.notify.notifier import Notifier
from agent.notify.text import compose
from agent.notify.webhook import Webhook
from models.core.arrays import DAY, HOUR, MINUTE, SECOND
from models.core.errors import InputError
from tests.agent.notify.cases import changed, opened

NOW = 20_000 * DAY
LAST_YEAR = NOW - 365 * DAY
PEOPLE, SYSTEM = {"url_env": "URL"}, {"webhook_env": "URL"}


class Receiver:
    def __init__(self):
        self.got, self.tried, self.trouble = [], [], lambda message: None

    async def send(self, messages):
        self.tried += messages
        if trouble := self.trouble(messages[0]):
            raise trouble
        self.got.append(list(messages))

    def go_down(self):
        self.trouble = lambda message: Undelivered("down")

    def come_back(self):
        self.trouble = lambda message: None

    @property
    def story(self):
        return [f"{m[0].change} {m[0].alert.asset}" if len(m) == 1 else len(m) for m in self.got]


class Rig:
    """A notifier, with its store and its log of alerts as Kafka would keep them."""

    def __init__(self, **blocks):
        self.now, self.reached, self.store, self.log, self.offset = NOW, None, {}, [], 0
        self._senders = [(NotifyConfig(name=n, **keys), Receiver()) for n, keys in blocks.items()]
        vars(self).update((config.name, sender) for config, sender in self._senders)
        self.restart()

    def restart(self, console=""):
        self.notifier = Notifier(self._senders, lambda: self.now, console)
        for case, stored in self.store.items():
            self.notifier.notices.load(case, stored, self.now)
        last = {alert.case: alert for alert in self.log}
        self.notifier.take(alert for alert in last.values() if alert.status != "resolved")
        self.notifier.take(self.log[self.offset :])

    def alert(self, *alerts, wait=5 * SECOND):
        self.log += alerts
        self.notifier.take(alerts)
        self.wait(wait)
        return alerts[-1]

    def wait(self, span):
        async def store(notices):
            self.store = {case: v for case, v in (self.store | notices).items() if v}

        async def run(step):
            for _ in range(span // step):
                self.now += step
                if await self.notifier.step(store, {"pumps": self.reached or NOW}, True):
                    self.offset = len(self.log)
                await asyncio.sleep(0)

        asyncio.run(run(SECOND if span <= 2 * MINUTE else 30 * SECOND))


def test_people_hear_of_what_matters_and_a_system_gets_one_request():
    rig = Rig(people=PEOPLE, system=SYSTEM)
    case = rig.alert(opened("A", NOW))
    for change in [{"summary": "More."}, *({"severity": s} for s in ["critical", "warning"] * 2)]:
        case = rig.alert(changed(case, rig.now, **change))
    rig.alert(changed(case, rig.now, "resolved"))
    assert rig.people.story == ["opened A", "worse A", "resolved A"]
    assert [message.key for (message,) in rig.system.got] == ["wear-A"]
    assert rig.store == rig.notifier.notices.alerts == {}


def test_a_request_that_another_worker_repeats_has_the_same_body():
    rig, bodies = Rig(system=SYSTEM), []
    rig.system.go_down()
    for console in ("http://first", "http://second"):
        rig.restart(console)
        rig.system.tried.clear()
        rig.alert(opened("A", NOW))
        webhook = Webhook(NotifyConfig(name="system", **SYSTEM), "http://cmms", None)
        bodies.append(json.loads(webhook.body(rig.system.tried[-1])))
    assert bodies[0] == bodies[1]
    assert bodies[1]["link"].startswith("http://first/")


def test_links_begin_with_a_receivers_console_url_or_else_the_workers():
    rig = Rig(people=PEOPLE, system=SYSTEM | {"console_url": "https://plant.example/"})
    rig.restart("http://worker")
    rig.alert(opened("A", NOW))
    assert compose(rig.people.got[0]).link.startswith("http://worker/case?")
    assert compose(rig.system.got[0]).link.startswith("https://plant.example/case?")


def test_updates_are_for_those_who_ask_and_each_has_its_own_key():
    rig = Rig(system=SYSTEM | {"send": ["opened", "worse", "updated", "resolved"]})
    case = rig.alert(opened("A", NOW))
    case = rig.alert(changed(case, NOW, acknowledged=True))
    case = rig.alert(changed(case, NOW, severity="critical"))
    rig.alert(changed(case, NOW, "resolved"))
    keys = [message.key for (message,) in rig.system.got]
    assert keys == ["wear-A", "wear-A-2", "wear-A-critical", "wear-A-resolved"]


@pytest.mark.parametrize(
    ("keys", "assets"),
    [
        ({}, "ABC"),
        ({"severity": "info"}, "ABCD"),
        ({"severity": "critical"}, "A"),
        ({"kinds": ["sensor"]}, "C"),
        ({"areas": ["north hall"]}, "B"),
        ({"fleets": ["fans"]}, ""),
    ],
)
def test_a_receiver_chooses_its_cases(keys, assets):
    rig = Rig(people=PEOPLE | keys)
    rig.alert(
        opened("D", NOW, "info"),
        opened("C", NOW, kind="sensor", area="South"),
        opened("B", NOW, area="North Hall"),
        opened("A", NOW, "critical"),
        opened("of a fleet that was removed", NOW, "critical", fleet="old"),
    )
    assert rig.people.story == [f"opened {asset}" for asset in assets]


def test_a_case_is_new_to_a_receiver_when_it_reaches_its_severity():
    rig = Rig(people=PEOPLE | {"severity": "critical"})
    case = rig.alert(changed(rig.alert(opened("A", NOW)), NOW, severity="critical"))
    rig.alert(changed(rig.alert(changed(case, NOW, severity="warning")), NOW, "resolved"))
    assert rig.people.story == ["opened A", "resolved A"]


@pytest.mark.parametrize("answer", [{"acknowledged": True}, {"shelved_until": to_datetime(NOW)}])
def test_a_critical_case_is_sent_again_until_somebody_answers(answer):
    rig = Rig(people=PEOPLE, manager=PEOPLE | {"send": ["reminder"], "remind_after": 2 * HOUR})
    case = rig.alert(opened("B", NOW), opened("A", NOW, "critical"))
    rig.wait(50 * MINUTE)
    rig.restart()
    rig.wait(9 * MINUTE)
    assert rig.people.story == ["opened A", "opened B"]
    rig.wait(65 * MINUTE)
    case = rig.alert(changed(case, rig.now, **answer))
    rig.wait(3 * HOUR)
    assert rig.people.story[2:] == ["reminder A"] * 2
    assert rig.manager.story == ["reminder A"]
    rig.alert(changed(case, rig.now, acknowledged=False, shelved_until=None))
    assert rig.people.story[4:] == ["reminder A"]


def test_a_flood_is_one_digest_for_people_and_a_request_each_for_a_system():
    rig = Rig(people=PEOPLE, system=SYSTEM)
    for second in range(20):
        rig.alert(*(opened(f"{second}-{n}", NOW) for n in range(second + 1)), wait=SECOND)
    rig.wait(HOUR)
    assert rig.people.story == [210]
    assert len({message.key for (message,) in rig.system.got}) == len(rig.system.got) == 210


def test_alerts_that_never_pause_are_sent_within_a_minute():
    rig = Rig(people=PEOPLE)
    case = opened("A", NOW)
    for _ in range(61):
        case = rig.alert(changed(case, NOW), wait=SECOND)
    assert rig.people.story == ["opened A"]


def test_a_trickle_becomes_digests_which_hold_up_a_critical_case_for_a_minute_at_most():
    rig = Rig(people=PEOPLE)
    for n in range(12):
        rig.alert(opened(f"P{n}", NOW), wait=10 * SECOND)
    assert len(rig.people.got) == 6
    rig.alert(opened("X", NOW, "critical"))
    rig.alert(opened("Y", NOW, "critical"), wait=MINUTE)
    rig.alert(opened("Z", NOW), wait=11 * MINUTE)
    assert rig.people.story[6:] == [7, "opened Y", "opened Z"]


def test_a_replay_pages_nobody_and_the_log_says_so_once(caplog):
    caplog.set_level("INFO")
    rig = Rig(people=PEOPLE, system=SYSTEM, trial=PEOPLE | {"max_age": 400 * DAY})
    rig.reached = LAST_YEAR
    rig.alert(changed(rig.alert(opened("B", LAST_YEAR), wait=0), LAST_YEAR, "resolved"))
    case = rig.alert(opened("A", LAST_YEAR, "critical"))
    case = rig.alert(changed(case, NOW, acknowledged=True), wait=2 * HOUR)
    rig.alert(changed(case, NOW, "resolved"))
    assert rig.people.got == rig.system.got == []
    assert rig.trial.story == ["opened A", "resolved A"]
    assert caplog.text.count('"people" is not told of cases in fleet "pumps"') == 1


def test_of_a_backlog_only_what_is_still_open_is_sent():
    rig = Rig(people=PEOPLE, system=SYSTEM)
    over, still = opened("over", LAST_YEAR, "critical"), opened("still", LAST_YEAR, "critical")
    gone = [opened("gone", LAST_YEAR, "critical"), opened("gone", LAST_YEAR, "info", "silence")]
    rig.alert(over, still, *gone, wait=10 * SECOND)  # from a partition that lags behind ours
    rig.alert(changed(over, LAST_YEAR, "resolved"))
    rig.reached, recent = NOW - 9 * DAY, opened("last week", NOW - 9 * DAY, "critical")
    rig.wait(SECOND)
    rig.alert(recent, wait=0)
    for _ in range(8):
        rig.reached += DAY
        rig.wait(SECOND)
    rig.alert(changed(recent, NOW - 2 * DAY, "resolved"), wait=2 * MINUTE)
    assert rig.people.story == rig.system.story == ["opened still"]


def test_a_case_from_an_outage_is_sent_even_if_its_fleet_has_stopped_since():
    rig = Rig(people=PEOPLE)
    rig.reached = NOW - 9 * DAY
    rig.alert(opened("A", rig.reached, "critical"))
    assert rig.people.story == ["opened A"]


def test_a_dead_receiver_holds_up_nobody_and_loses_nothing():
    rig = Rig(people=PEOPLE, system=SYSTEM, others=PEOPLE)
    rig.people.go_down(), rig.system.go_down()
    first = rig.alert(opened("B", NOW), opened("A", NOW))
    rig.alert(changed(rig.log[0], NOW, severity="critical", acknowledged=True))
    rig.alert(changed(first, NOW, "resolved"), wait=HOUR)
    assert rig.others.story == ["opened A", "opened B", "worse B", "resolved A"]
    assert len(rig.people.tried) < 80
    assert {name: (s.waiting, s.failing) for name, s in rig.notifier.status.items()} == {
        "people": (2, True), "system": (2, True), "others": (0, False),
    }  # fmt: skip
    rig.now += 100 * DAY
    rig.restart()
    rig.people.come_back(), rig.system.come_back()
    rig.wait(MINUTE)
    assert rig.people.story == ["opened B", "resolved A"]
    assert rig.people.got[0][0].alert.severity == "critical"
    assert rig.system.story == ["opened A", "opened B"]
    assert {message.alert.revision for message in rig.system.tried} == {1}
    assert list(rig.store) == ["wear-B"]
    assert not any(status.failing for status in rig.notifier.status.values())


@pytest.mark.parametrize("trouble", [Refused("no such asset"), Undelivered("500"), KeyError("pw")])
def test_a_message_that_always_fails_holds_up_no_other(trouble, caplog):
    rig = Rig(system=SYSTEM)
    rig.system.trouble = lambda message: message.alert.asset == "A" and trouble
    rig.alert(opened("A", NOW, "critical"), opened("B", NOW), wait=HOUR)
    rig.alert(opened("C", NOW), wait=MINUTE)
    assert rig.system.story == ["opened B", "opened C"]
    assert rig.notifier.status["system"].failing
    assert len(caplog.records) == 1 and "pw" not in caplog.text


def test_a_refused_request_is_given_up_only_once_its_case_has_closed():
    rig = Rig(system=SYSTEM)
    rig.system.trouble = lambda message: Refused("no such asset")
    case = rig.alert(opened("A", NOW), wait=5 * HOUR)
    assert rig.notifier.status["system"].waiting == 1
    rig.alert(changed(case, NOW, "resolved"), wait=MINUTE)
    assert (rig.store, rig.notifier.status["system"].failing) == ({}, False)


def test_a_receiver_that_asks_for_a_pause_gets_it():
    rig = Rig(system=SYSTEM)
    rig.system.trouble = lambda message: Undelivered("429", wait=100)
    rig.alert(opened("A", NOW), opened("B", NOW), wait=100 * SECOND)
    assert len(rig.system.tried) == 1


@given(st.lists(st.tuples(st.sampled_from([*SEVERITIES, "close", "kill", "down", "up"]),
                          st.sampled_from("ABC"), st.integers(0, 5)), max_size=30))  # fmt: skip
def test_through_any_kills_and_outages_each_receiver_learns_how_its_cases_end(steps):
    rig, cases = Rig(people=PEOPLE, system=SYSTEM | {"send": ["opened", "resolved"]}), {}
    for number, (what, asset, seconds) in enumerate(steps):
        if what == "kill":
            rig.restart()
        elif what in ("down", "up"):
            for receiver in (rig.people, rig.system):
                receiver.go_down() if what == "down" else receiver.come_back()
        elif what == "close":
            if asset in cases:
                rig.alert(changed(cases.pop(asset), NOW, "resolved"), wait=0)
        elif asset in cases:
            cases[asset] = rig.alert(changed(cases[asset], NOW, severity=what), wait=0)
        else:
            cases[asset] = rig.alert(opened(f"{asset}{number}", NOW, what), wait=0)
        rig.wait(seconds * SECOND)
    rig.people.come_back(), rig.system.come_back()
    rig.wait(12 * MINUTE)
    still_open = {alert.case for alert in cases.values()}
    for receiver in (rig.people, rig.system):
        last = {m.alert.case: m.change for messages in receiver.got for m in messages}
        believed = {case for case, change in last.items() if change != "resolved"}
        assert {a.case for a in cases.values() if a.severity != "info"} <= believed <= still_open
    bodies = {}
    assert all(bodies.setdefault(message.key, message) == message for message in rig.system.tried)
    assert set(rig.store) <= still_open


def test_a_notice_of_format_1_opens_and_a_newer_one_is_refused():
    stored = bytes.fromhex(
        "010027064fce81a4746f6c6481a670656f706c6583a87265766973696f6e"
        "01a472616e6b01a474696d65cf0000019254d38000"
    )
    notices = Notices([NotifyConfig(name="people", **PEOPLE)])
    notices.load("wear-A", stored, NOW)
    notices.take(opened("A", NOW, "critical"), NOW)
    assert notices.review("wear-A", NOW, {"pumps": NOW})["people"].change == "worse"
    with pytest.raises(InputError, match="format 99"):
        notices.load("wear-A", b"\x63" + stored[1:], NOW)
