import base64
import re
import time
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from agent.config.keys import KafkaConfig, load_config
from agent.kafka.connection import reach
from agent.kafka.failures import Unreachable
from agent.kafka.tokens import Tokens
from agent.kafka.topics import our_topics
from models.core.errors import InputError
from replay.simulator import simulate_plant
from tests.agent.worker import fleets
from tests.kafka.fixtures import KEY_PASSWORD, PASSWORD, USER
from tests.kafka.token_server import TokenServer, make_token

pytestmark = pytest.mark.needs_kafka

MANUAL = Path(__file__).parents[3] / "docs" / "operations.md"
SECRETS = {"KAFKA_PASSWORD": PASSWORD, "KEY_PASSWORD": KEY_PASSWORD, "WRONG": "wrong-on-purpose"}
TLS = {"security": "tls", "ca_file": "authority.pem"}
LOGIN = {"username": USER, "password_env": "KAFKA_PASSWORD"}
CLIENT = {"cert_file": f"{USER}.pem", "key_file": f"{USER}.key", "key_password_env": "KEY_PASSWORD"}
BEARER = TLS | {"security": "sasl_tls", "mechanism": "OAUTHBEARER"}
WAYS = {
    "tls": ("TLS", TLS),
    "mutual_tls": ("MUTUAL", TLS | CLIENT),
    "plain": ("SASLTLS", TLS | LOGIN | {"security": "sasl_tls", "mechanism": "PLAIN"}),
    "scram_512": ("SASLTLS", TLS | LOGIN | {"security": "sasl_tls", "mechanism": "SCRAM-SHA-512"}),
    "scram_256": ("SASL", LOGIN | {"security": "sasl_plaintext", "mechanism": "SCRAM-SHA-256"}),
    "oauth": (
        "SASLTLS",
        BEARER | LOGIN | {"oauth_scope": "kafka"},
    ),
}


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    for name, secret in SECRETS.items():
        monkeypatch.setenv(name, secret)


@pytest.fixture(scope="module", autouse=True)
def _scram_user(broker):
    with broker.admin() as admin:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            upsert = UserScramCredentialUpsertion(USER, mechanism, PASSWORD)
            assert admin.alter_user_scram_credentials([upsert]) == {USER: None}


@pytest.fixture
def oauth(broker):
    with TokenServer(broker.certificates) as server:
        yield server


def settings(broker, listener, keys):
    files = {k: str(broker.certificates / v) for k, v in keys.items() if k.endswith("_file")}
    return {"brokers": [broker.address_of(listener)], **keys, **files}


def allow(broker, kind, name, pattern, operations):
    def member(enum, word):
        return enum[re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).upper()]

    resource = ResourcePattern(
        member(ResourceType, kind), name, member(ACLResourcePatternType, pattern)
    )
    acls = [
        ACL(f"User:{USER}", "*", member(ACLOperation, word), ACLPermissionType.ALLOW, resource)
        for word in operations.split(", ")
    ]
    with broker.admin() as admin:
        assert not admin.create_acls(acls)["failed"]


def provision(site, *, topics=True, without=()):
    """Make the topics, and grant just the rights, that the manual lists."""
    sensors = site.add_fleet("plant", fleets.MODEL)
    for topic in our_topics(load_config(site.write_config()).kafka, 2) if topics else ():
        site.broker.create_topic(topic.name, 2, {"cleanup.policy": topic.configs["cleanup.policy"]})
    rows = re.findall(
        r"^\| (\w+) \| (.+) \| (literal|prefixed) \| (.+) \|$", MANUAL.read_text(), re.M
    )
    assert len(rows) == 4
    for kind, name, pattern, operations in rows:
        name = name.strip("`").replace("wearwatch", site.group) if "`" in name else sensors
        if kind not in without and name not in without:
            allow(site.broker, kind, name, pattern, operations)
    return sensors


@pytest.mark.parametrize("way", [way for way in WAYS if way != "scram_256"])
def test_every_command_gets_in_with_the_listed_rights_and_shows_no_secret(
    site, way, oauth, wearwatch, tmp_path
):
    site.kafka |= settings(site.broker, *WAYS[way])
    if way == "oauth":
        site.kafka |= {"oauth_url": oauth.url, "oauth_extensions": {"logicalCluster": "lkc-1"}}
        oauth.seconds = 4  # so the worker outlives several
    topic = provision(site)
    allow(site.broker, "Topic", topic, "literal", "Write")  # for the replay alone
    readings = simulate_plant(5, 3, 4).readings()
    readings.to_csv(tmp_path / "plant.csv", index=False)
    worker = site.start("--verbose")

    layout = ("--asset", "asset", "--usage", "hours", "--failure", "failure")
    runs = [
        wearwatch(
            "replay", tmp_path / "plant.csv", *layout, "--config", site.config, "--topic", topic
        ),
        wearwatch("run", site.config, "--check"),
        wearwatch("event", "retire", "pump-01", "--config", site.config),
    ]
    if way == "mutual_tls":
        out = tmp_path / "new" / "plant.toml"
        runs.append(wearwatch("init", topic, "--config", site.config, "--out", out))
        assert load_config(out).kafka == load_config(site.config).kafka
    assert "conveyor-03" in runs[1].stdout
    # Nobody has made its topic, and only a client without a name may do anything here.
    assert ("would score, but store no history" in runs[1].stdout) == (way != "tls")
    for name, count in (("readings", len(readings)), ("events", 1)):
        worker.wait_until(lambda n=name, c=count: worker.total(f"wearwatch_{n}_total") == c, name)
    shown = [worker.get(page)[1] for page in ("/", "/metrics")]
    assert "\nwearwatch_clock_offset_seconds 0.0" in shown[1]
    assert worker.stop() == 0
    assert "No last checkpoint" not in worker.log
    everything = "".join([*shown, worker.log, *(run.stdout + run.stderr for run in runs)])
    assert not [one for one in (PASSWORD, KEY_PASSWORD, *oauth.granted) if one in everything]


@pytest.mark.parametrize(
    ("listener", "keys", "message"),
    [
        ("TLS", TLS | {"ca_file": "stranger.pem"}, "certificate is not trusted"),
        ("TLS", {"security": "tls"}, "certificate is not trusted"),
        ("TLS", {}, 'Check that security = "plaintext"'),
        ("PLAINTEXT", TLS, 'Check that security = "tls"'),
        ("SASL", WAYS["plain"][1], 'Check that security = "sasl_tls"'),
        ("MUTUAL", TLS, "client certificate"),
        ("MUTUAL", TLS | CLIENT | {"key_password_env": "WRONG"}, "key can't be loaded"),
        ("TLS", TLS | {"ca_file": "missing.pem"}, "No such file"),
        ("TLS", WAYS["plain"][1], "does not offer SASL"),
        ("SASL", {}, 'Check that security = "plaintext"'),
        ("SASLTLS", WAYS["plain"][1] | {"password_env": "WRONG"}, "refused the user"),
        ("SASLTLS", WAYS["scram_512"][1] | {"password_env": "WRONG"}, "refused the user"),
    ],
)
def test_a_way_in_that_is_wrong_names_its_cause(broker, listener, keys, message):
    with pytest.raises(InputError, match=message) as refusal:
        reach(KafkaConfig(**settings(broker, listener, keys)))
    assert not any(secret in str(refusal.value) for secret in SECRETS.values())


@pytest.mark.parametrize(
    ("keys", "status", "message"),
    [
        ({"password_env": "WRONG"}, 200, 'no token to the client "agent" \\("invalid_client"'),
        ({"oauth_scope": "mail"}, 200, "refused the token"),
        ({"ca_file": "stranger.pem"}, 200, "oauth_url .* its certificate is not trusted"),
        ({}, 307, "gave no token .*status 307"),
        ({}, 503, "out of service"),
    ],
)
def test_a_token_that_is_not_had_or_not_taken_names_its_cause(broker, oauth, keys, status, message):
    oauth.status = status
    keys = settings(broker, "SASLTLS", WAYS["oauth"][1] | keys)
    with pytest.raises(InputError, match=message) as refusal:
        reach(KafkaConfig(**keys, oauth_url=oauth.url))
    assert isinstance(refusal.value, Unreachable) == (status == 503)  # which a worker waits out


def test_a_token_is_shared_renewed_and_kept_through_an_outage(broker, oauth, monkeypatch):
    tokens = Tokens(KafkaConfig(**settings(broker, *WAYS["oauth"]), oauth_url=oauth.url))
    start = time.time()

    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return tokens.get()

    assert [at(0), at(1000), at(2000)] == [oauth.granted[index] for index in (0, 0, 1)]
    oauth.status = 503
    assert at(5000) == oauth.granted[1]
    with pytest.raises(Unreachable):
        at(6000)
    oauth.status = 200
    assert at(6010) == oauth.granted[2]


def test_a_token_in_a_file_is_read_anew(broker, tmp_path):
    file = tmp_path / "token"
    kafka = KafkaConfig(**settings(broker, "SASLTLS", BEARER), password_file=str(file))
    file.write_text(make_token() + "\n")
    reach(kafka)
    for text, message in ((make_token(seconds=-0.5), "refused"), ("a\x01b=c", "bearer token")):
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            reach(kafka)


def test_a_token_for_msk_is_signed_with_the_credentials_at_hand(monkeypatch, tmp_path):
    made_up = {"ACCESS_KEY_ID": "EXAMPLE", "SECRET_ACCESS_KEY": "made-up"}
    made_up |= {"CONFIG_FILE": tmp_path / "none", "SHARED_CREDENTIALS_FILE": tmp_path / "none"}
    for name, value in (made_up | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    kafka = KafkaConfig(security="sasl_tls", mechanism="OAUTHBEARER", aws_region="eu-north-1")
    signed = base64.urlsafe_b64decode(Tokens(kafka).get() + "==").decode()
    assert re.search(r"Credential=EXAMPLE%2F\d+%2Feu-north-1%2Fkafka-cluster", signed)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (LOGIN | {"oauth_url": "http://login.plant.example/token"}, "https://"),
        (LOGIN | {"oauth_url": "https://me:secret@login.plant.example/"}, "without a password"),
        ({"oauth_url": "https://login.plant.example/token"}, "client's id as username"),
        (LOGIN, "needs oauth_url, or aws_region"),
        (LOGIN | {"aws_region": "eu-north-1"}, "would not use username"),
        (LOGIN | {"mechanism": "PLAIN", "oauth_scope": "kafka"}, "oauth_scope needs mechanism"),
    ],
)
def test_settings_for_tokens_that_do_not_fit_together_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        KafkaConfig(**BEARER | keys)


def test_a_certificate_for_another_host_name_is_refused(broker):
    keys = settings(broker, "TLS", TLS) | {"brokers": [f"localhost:{broker.ports['TLS']}"]}
    with pytest.raises(InputError, match="not trusted"):
        reach(KafkaConfig(**keys))


def test_a_worker_that_may_not_create_topics_says_which_to_make(site):
    site.kafka |= settings(site.broker, *WAYS["scram_256"])
    provision(site, topics=False)
    log = site.start().failure()
    assert f"Topic {site.topic('cases')} does not exist, and Kafka refused to create it" in log
    assert "--partitions 2 --config cleanup.policy=compact" in log


def test_check_lists_every_missing_right_and_a_worker_stops_at_one(site, wearwatch):
    site.kafka |= settings(site.broker, *WAYS["scram_512"])
    sensors = f"sensors.{site.group}.plant"
    provision(site, without=("Group", "TransactionalId", sensors))
    problems = wearwatch("run", site.config, "--check", ok=False).stderr
    assert f"Group {site.group}: this user needs READ" in problems
    assert f'Transactional ids with the prefix "{site.group}."' in problems
    assert f"Topic {sensors}: this user needs READ" in problems

    allow(site.broker, "Topic", sensors, "literal", "Read")
    assert "refused access to the group" in site.start().failure()
    allow(site.broker, "Group", site.group, "literal", "Read")
    assert "refused access to the transactional id" in site.start().failure()
