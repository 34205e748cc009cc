"""What reaches real mail and web servers, and what is said when it doesn't."""

import asyncio
import html
import json
import logging
import re
import subprocess
import sys

import msgspec
import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack

from agent.config.keys import load_config
from agent.config.notify import NotifyConfig
from agent.notify.message import Message, PartlyDelivered, Refused, Undelivered
from agent.notify.samples import full_sample
from agent.notify.senders import make_senders, try_receivers
from agent.notify.template import fields_of
from models.core.errors import InputError
from tests.agent.console.plant import ODD_NAMES
from tests.agent.notify.cases import changed, opened
from tests.agent.notify.servers import SECRET, WebServer
from tests.deploy.tools import ROOT
from tests.kafka.broker import free_port
from tests.kafka.certificates import make_certificate

FLEET = '[[fleet]]\nname = "pumps"\ntopic = "sensors"\nmodel = "builtin:plant"\n'
PEOPLE, SYSTEM = 'url_env = "URL"\n', 'webhook_env = "URL"\n'
CONSOLE = "http://console.example"
LOUD = "<!channel> <at>Ann</at> @everyone [x](http://a.example) *b* _c_ `d` {{DATE(1)}} &#60;"
MANUAL = (ROOT / "docs/notifications.md").read_text()


@pytest.fixture
def configure(tmp_path, monkeypatch, caplog):
    def load(url, keys=PEOPLE, template=None):
        monkeypatch.setenv("URL", url)
        monkeypatch.setenv("TOKEN", SECRET)
        if template is not None:
            (tmp_path / "request.json").write_text(template)
            keys += 'template = "request.json"\n'
        (tmp_path / "plant.toml").write_text(f'{FLEET}[[notify]]\nname = "shift"\n{keys}')
        return load_config(tmp_path / "plant.toml")

    caplog.set_level(logging.INFO)
    yield load
    assert not [line for line in caplog.get_records("call") if SECRET in line.getMessage()]


def send(config, *alerts, change="opened"):
    async def once(sender):
        try:
            await sender.send([Message(change, alert, alert.case, CONSOLE) for alert in alerts])
        finally:
            await sender.close()

    asyncio.run(once(make_senders(config, CONSOLE)[0][1]))


@pytest.fixture
def secure_web(tmp_path):
    make_certificate(tmp_path, "authority")
    make_certificate(tmp_path, "server", "authority", address="127.0.0.1")
    server = WebServer(tmp_path / "server")
    yield server
    server.stop()


def test_a_mail_has_the_sentence_the_sensors_the_life_the_parts_and_a_link(configure, mail):
    alert = opened("P 7", 0, "critical", area="North")
    send(configure(mail.url()), alert)
    send(configure(mail.url()), changed(alert, 0, "resolved", summary="Over."), change="resolved")
    first, last = mail.mails
    assert first["Subject"] == "Critical: P 7 (pumps, North), wear"
    for words in [
        "P 7 is wearing out.",
        "vibration 7.1 (limit 4.5)",
        "Life left: 70 hours (40 to 120), service by ",
        "Diagnosis: example fault (80%).",
        "Parts: 2 x example bearing (1 in stock; order 1 by ",
        "Due anyway: other example work.",
        f"{CONSOLE}/case?fleet=pumps&asset=P+7&case=wear-P+7",
    ]:
        assert words in first.get_content()
    assert last["Subject"].startswith("Closed: P 7") and "Life left" not in last.get_content()


def test_names_stay_text_in_a_mail(configure, mail):
    name = f"泵 <b>{LOUD}\r\nBcc: x@a.example\r\n.\r\n"
    send(configure(mail.url()), opened(name, 0))
    send(configure(mail.url() + "&format=html"), opened(name, 0))
    plain, page = mail.mails
    shown = name.replace("\r\n", "\\r\\n")
    assert (plain.get_content_type(), plain["Bcc"]) == ("text/plain", None)
    assert shown in plain["Subject"] and shown in plain.get_content()
    assert "&lt;b&gt;" in page.get_body(["html"]).get_content()


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("chat", ["teams", "slack", "discord", "mattermost"])
def test_names_stay_text_in_a_chat(configure, web, secure_web, chat, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{web.address}")
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{web.address}")
    url = {
        "teams": f"workflows://{secure_web.address}/flow1/{SECRET}?verify=no",
        "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "discord": f"discord://{'1' * 24}/{'t' * 64}",
        "mattermost": f"mmost://{web.address}/{SECRET}",
    }[chat]
    send(configure(url), opened(LOUD, 0, summary="pump_7 at temp < 80. " * 40 + LOUD))
    (request,) = web.requests + secure_web.requests
    text = json.dumps(request.body, ensure_ascii=False)
    for active in ("<!", "<at>", "@everyone", "[x](", "*b*", " _c_", "`d`", "{{", "&#60;"):
        assert active not in text
    assert "pump_7 at temp < 80." in html.unescape(text) and "example bearing" in text
    assert ("[Open the console](" * (chat == "teams") + f"{CONSOLE}/case?fleet=pumps&") in text


def test_a_digest_puts_the_worst_first_and_fits_its_service(configure, mail, web):
    flood = [opened(f"P{n}", 0) for n in range(3000)] + [opened("X", 0, "critical")]
    send(configure(mail.url()), *flood)
    send(configure(f"mmost://{web.address}/{SECRET}"), *flood)
    assert mail.mails[0]["Subject"] == "3,001 cases: 1 critical, 3,000 warning"
    assert mail.mails[0].get_content().startswith("Critical (pumps): X is wearing out.")
    text = web.requests[0].body["text"]
    more = int(re.search(r"And ([\d,]+) more", text)[1].replace(",", ""))
    assert len(text) <= 4000 and text.count("wearing out") + more == 3001
    assert text.endswith(f"{CONSOLE}/?show=cases")


@pytest.mark.parametrize(
    "to", ["a@plant.example,gone@plant.example", "a@plant.example&cc=gone@b.example"]
)
def test_one_wrong_address_is_no_reason_to_mail_the_others_again(configure, mail, to):
    with pytest.raises(PartlyDelivered):
        send(configure(mail.url(to)), opened("A", 0))
    assert len(mail.mails) == 1


def test_a_failure_names_its_cause_and_no_secret(configure, mail, web, secure_web):
    web.answer, closed = lambda request: 503, f"127.0.0.1:{free_port()}"
    for url, keys, cause in [
        (mail.url(password=f"x{SECRET}"), PEOPLE, "refused the login"),
        (mail.url("gone@plant.example"), PEOPLE, "SMTP 550"),
        (mail.url().replace("mailto", "mailtos"), PEOPLE, "TLS failed"),
        (f"mmost://{closed}/{SECRET}", PEOPLE, "refused the connection"),
        (f"mmost://{web.address}/{SECRET}", PEOPLE, "HTTP 503"),
        (f"mmosts://{secure_web.address}/{SECRET}", PEOPLE, "certificate is not trusted"),
        (f"http://u:{SECRET}@{closed}/{SECRET}", SYSTEM, "refused the connection"),
        (web.url, SYSTEM, "HTTP 503 Service Unavailable"),
        (secure_web.url, SYSTEM, "certificate is not trusted"),
    ]:
        with pytest.raises(Undelivered, match=cause) as failure:
            send(configure(url, keys), opened("A", 0))
        assert failure.type is Undelivered and SECRET not in str(failure.value)


def test_the_manuals_template_raises_a_request_with_its_key_and_token(configure, secure_web):
    template = re.search(r"```json\n(.*?)```", MANUAL, re.S)[1]
    keys = SYSTEM + 'token_env = "TOKEN"\nca_file = "authority.pem"\nheaders = {X-Site = "N"}\n'
    config = configure(secure_web.url, keys, template)
    send(config, opened("P7", 0, "critical"))
    send(config, opened("P8", 0, kind="silence", rul=None, suggestions=[]))
    full, bare = secure_web.requests
    assert [full.headers[name] for name in ("Idempotency-Key", "Authorization", "X-Site")] == [
        "wear-P7", f"Bearer {SECRET}", "N",
    ]  # fmt: skip
    assert (full.body["priority"], full.body["materials"][0]["quantity"]) == (1, 2)
    assert (bare.body["priority"], bare.body["due"], bare.body["materials"]) == (2, None, None)


def test_the_case_on_which_templates_are_tried_has_something_in_each_list():
    # Or a template that reads an item of that list would be refused.
    assert "[]" not in json.dumps(fields_of(full_sample()))


def test_names_stay_text_in_json(configure, web):
    template = '{"a": "{{ asset }}", "b": ["at {{ asset }}{{ area }}"], "c": "{{ rul.value }}"}'
    names = [*ODD_NAMES, '", "c": "x', "{{ 7 * 7 }}", "null"]
    for name in names:
        send(configure(web.url, SYSTEM, template), changed(opened("A", 0), 0, asset=name))
    assert [r.body for r in web.requests] == [{"a": n, "b": [f"at {n}"], "c": 70} for n in names]


def test_without_a_template_the_body_is_the_alert_and_its_words(configure, web):
    alert = opened("P7", 0)
    send(configure(web.url, SYSTEM + 'token_env = "TOKEN"\ntoken_header = "apikey"\n'), alert)
    (request,) = web.requests
    assert msgspec.convert(request.body, type(alert)) == alert
    assert (request.body["key"], request.headers["apikey"]) == ("wear-P7", SECRET)
    assert [
        name for name in request.body.keys() - alert.__struct_fields__ if f"`{name}`" not in MANUAL
    ] == []


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(201, None), (409, None), (422, Refused), *((s, Undelivered) for s in (302, 401, 429, 500))],
)
def test_an_answer_says_whether_to_try_again(configure, web, status, outcome):
    web.answer, web.headers = lambda request: status, {"Retry-After": "7", "Location": web.url}
    try:
        got = send(configure(web.url, SYSTEM), opened("A", 0))
    except Undelivered as error:
        got = type(error)
        assert error.wait == 7 * (got is Undelivered)
    assert (got, len(web.requests)) == (outcome, 1)


@pytest.mark.parametrize(
    ("url", "keys", "template", "message"),
    [
        ("", "", None, "it has no address"),
        ("", f'url = "slack://{SECRET}"', None, "use url_env or url_file"),
        ("", f'url_env = "slack://{SECRET}"', None, "is not set"),
        ("", f'url_file = "slack://{SECRET}"', None, "No such file"),
        ("", PEOPLE + SYSTEM, None, "Keep one"),
        (f"nothing://{SECRET}", PEOPLE, None, "Apprise can't use"),
        (f"slack://{SECRET}", PEOPLE, None, "Apprise can't use"),
        (f"json://localhost/{SECRET} json://localhost", PEOPLE, None, "one URL"),
        (f"cmms/{SECRET}", SYSTEM, None, "starts with https://"),
        (f"http://localhost:{SECRET}/", SYSTEM, None, "starts with https://"),
        ("", PEOPLE + 'fleets = ["Pumps"]', None, 'no fleet "Pumps". The fleets are pumps'),
        ("", PEOPLE + 'kinds = ["wearing"]', None, "kinds: must be one of .*wear"),
        ("", PEOPLE + 'remind_after = "0s"', None, "more than zero"),
        ("", PEOPLE + f'[[notify]]\nname = "shift"\n{PEOPLE}', None, "Rename one"),
        ("", PEOPLE, "{}", "would not use template"),
        ("", SYSTEM + "digest_above = 3", None, "would not use digest_above"),
        ("", SYSTEM + f'headers = {{X-Api-Key = "{SECRET}"}}', None, "token_header"),
        ("http://localhost", SYSTEM, '{"a": {{ asset }}}', "not JSON.*line 1.*need quotes"),
        ("http://localhost", SYSTEM, '{"a": "{{ aset }}"}', '/a: .*Did you mean "asset"'),
        ("http://localhost", SYSTEM, '{"a": ["x {{ rul.valeu }}"]}', "/a/0: .*valeu"),
        ("http://localhost", SYSTEM, '{"a": "{{ asset | }}"}', "/a: unexpected end"),
        ("http://localhost", SYSTEM, '{"a": "{{ rul.low + 1 }}"}', "a case without life"),
        ("http://localhost", SYSTEM, "[" * 20_000, "not JSON"),
    ],
)
def test_a_mistake_is_named_at_the_start(configure, url, keys, template, message):
    with pytest.raises(InputError, match=message) as error:
        make_senders(configure(url, keys, template), CONSOLE)
    assert "shift" in str(error.value) and SECRET not in str(error.value)


def test_a_check_sends_a_test_only_to_those_named(configure, mail, capsys):
    config = configure(mail.url())
    assert try_receivers(config, CONSOLE, []) == mail.mails == []
    assert try_receivers(config, CONSOLE, ["shift"]) == []
    assert f"{CONSOLE}/case?" in mail.mails[0].get_body(("plain",)).get_content()
    assert "This is a test" in mail.mails[0].get_content()
    (problem,) = try_receivers(configure(mail.url(password="x")), CONSOLE, ["shift"])
    assert "refused the login" in problem and SECRET not in capsys.readouterr().out
    with pytest.raises(InputError, match=r'no .* named "Shift". The file has "shift"'):
        try_receivers(config, CONSOLE, ["Shift"])


def test_a_worker_does_not_import_apprise_unless_it_is_used():
    program = "import sys, agent.worker.check; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_manual_has_every_key_and_its_examples_load(tmp_path):
    assert [name for name in NotifyConfig.__struct_fields__ if f"`{name}`" not in MANUAL] == []
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL, re.S)
    (tmp_path / "plant.toml").write_text("".join([FLEET, *blocks]))
    assert len(load_config(tmp_path / "plant.toml").receivers) == len(blocks)
