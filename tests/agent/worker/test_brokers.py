"""Brokers that say less, allow less or carry less than a plain Kafka next door."""

import asyncio
import os
import socket
from contextlib import closing

import pytest
from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.metadata import MetadataRequest
from kafka.admin import ConfigResource

from agent.config.keys import KafkaConfig
from agent.kafka.allowance import Allowance
from agent.kafka.connection import client_options, connect, split_address
from agent.kafka.departures import Departures
from agent.kafka.fencing import Member
from agent.kafka.fetcher import Fetcher
from agent.kafka.packing import Outgoing
from agent.kafka.topics import Topic, administer, create, prepare_topics
from agent.kafka.transactions import Transactions
from models.core.errors import InputError
from tests.agent.worker import fleets
from tests.kafka import topics
from tests.kafka.relay import METADATA, Relay

needs_kafka = pytest.mark.needs_kafka


def settings(site, address=None):
    return KafkaConfig(brokers=[address or site.broker.address], group=site.group)


@needs_kafka
def test_rights_that_a_broker_does_not_report_are_not_missing(site, wearwatch):
    topic = site.add_fleet("plant", fleets.MODEL)
    with Relay(site.broker, newest={METADATA: 7}) as relay:
        assert prepare_topics(settings(site, relay.address), [topic]) == (6, [])
        site.kafka["brokers"] = [relay.address]
        shown = wearwatch("run", site.write_config(), "--check").stdout
    assert "doesn't say what this user may do" in shown


@needs_kafka
def test_a_topic_is_made_without_the_tuning_that_a_broker_refuses(site):
    wanted = Topic(site.topic("cases"), 1, (), True, {"segment.bytes": 1, "retention.ms": 5000})
    with administer(settings(site)) as admin:
        assert create(admin, settings(site), wanted) == []
        admin.wait_for_topics([wanted.name])
        made = admin.describe_configs([ConfigResource("topic", wanted.name)])["topic"][wanted.name]
    assert {key: row["value"] for key, row in made.items() if "insync" not in key} == {
        "cleanup.policy": "compact", "retention.ms": "5000",
    }  # fmt: skip


def write(kafka, records):
    async def story():
        transactions = Transactions(kafka)
        await transactions.open(Member(-1, ""))
        try:
            await transactions.commit(records, {TopicPartition(kafka.alerts, 0): 0})
        finally:
            await transactions.close()

    asyncio.run(story())


@needs_kafka
def test_a_frozen_broker_among_those_listed_is_passed_over(site):
    site.broker.create_topic(site.topic("alerts"))
    with socket.create_server(("127.0.0.1", 0)) as frozen:  # it lets us connect, and says nothing
        addresses = [f"127.0.0.1:{frozen.getsockname()[1]}"] * 20
        kafka = KafkaConfig(brokers=[*addresses, site.broker.address], group=site.group)
        write(kafka, [Outgoing(kafka.alerts, 0, None, b"1")])
    assert site.read("alerts") == [1]


@needs_kafka
def test_no_request_waits_for_a_broker_that_the_cluster_has_given_up(site):
    async def story(relay):
        departures, question = Departures(settings(site)), MetadataRequest([])
        watching = asyncio.create_task(departures.watch())
        await asyncio.sleep(0)
        lost, sound = (
            AIOKafkaClient(bootstrap_servers=address, request_timeout_ms=3_600_000)
            for address in (relay.address, site.broker.address)
        )
        for client in (lost, sound):
            await client.bootstrap()
            await client.send(1, question)
        relay.rate = 0.001  # bytes a second
        departures.note([split_address(relay.address), split_address(site.broker.address)])
        with pytest.raises(errors.KafkaConnectionError):
            await lost.send(1, question)
        with pytest.raises(errors.NodeNotReadyError):  # nor does an attempt to connect again
            await lost.send(1, question)
        assert (await sound.send(1, question)).brokers
        watching.cancel()
        await asyncio.gather(lost.close(), sound.close())

    with Relay(site.broker) as relay:  # which the broker's other listener doesn't list
        asyncio.run(asyncio.wait_for(story(relay), 60))


@needs_kafka
def test_requests_keep_within_the_limits_of_event_hubs(site):
    site.broker.create_topic(site.topic("alerts"), 4)
    with Relay(site.broker) as relay:
        kafka = settings(site, relay.address)
        write(kafka, [Outgoing(kafka.alerts, n, None, bytes(300_000)) for n in range(16)])
    assert 900_000 < relay.largest_request < 1_046_528
    assert client_options(kafka)["request_timeout_ms"] > 20_000
    assert client_options(kafka)["connections_max_idle_ms"] < 240_000


@needs_kafka
def test_a_small_max_message_bytes_gets_small_batches_and_is_named(site, wearwatch):
    kafka = settings(site)
    site.broker.create_topic(kafka.alerts, 1, {"max.message.bytes": "5000"})
    values = [b"%1000d" % number for number in range(12)]
    write(kafka, [Outgoing(kafka.alerts, None, b"key", value) for value in values])
    assert [one.value() for one in topics.read(site.broker.address, kafka.alerts)] == values
    with pytest.raises(InputError, match=f"Topic {kafka.alerts} refused a record"):
        write(kafka, [Outgoing(kafka.alerts, None, b"key", bytes(6000))])
    site.add_fleet("plant", fleets.MODEL)
    problems = wearwatch("run", site.write_config(), "--check", ok=False).stderr
    assert f"Topic {kafka.alerts} has max.message.bytes=5000" in problems


def polls(kafka, places, limit, until):
    async def story():
        seen = []
        async with connect(kafka) as client, asyncio.timeout(20):
            with closing(Fetcher(client, dict.fromkeys(places, 0), 100)) as fetcher:
                while not until(seen):
                    seen.append(list((await fetcher.poll(5, limit)).values()))
        return seen

    return asyncio.run(story())


def count(seen):
    return sum(len(part.records) for parts in seen for part in parts)


@needs_kafka
def test_a_backlog_behind_a_slow_link_arrives_at_once_and_with_its_lag(site):
    topic = site.add_fleet("plant", fleets.MODEL, partitions=4)
    site.publish("plant", [(None, os.urandom(1000)) for _ in range(30_000)], lambda n: n % 4)
    places = [TopicPartition(topic, number) for number in range(4)]
    with Relay(site.broker, rate=600_000) as relay:  # at which all of it takes 50 s
        seen = polls(settings(site, relay.address), places, 1 << 30, count)
    assert 0 < count(seen) < 2000
    assert sum(part.lag for part in seen[-1]) == 30_000 - count(seen)


@needs_kafka
def test_a_poll_keeps_to_its_limit_and_shares_it_out(site):
    topic = site.add_fleet("plant", fleets.MODEL, partitions=4)
    site.publish("plant", [(None, b"x")] * 8000, lambda n: n % 4)
    places = [TopicPartition(topic, number) for number in range(4)]
    seen = polls(settings(site), places, 100_000, lambda seen: count(seen) == 8000)
    assert max(count([parts]) for parts in seen) < 400
    assert all(part.records for part in seen[1])
    for number in range(4):
        offsets = [record.offset for parts in seen for record in parts[number].records]
        assert offsets == list(range(2000))


def test_an_allowance_grows_with_quick_work_and_falls_with_slow_large_or_failed_work():
    allowance = Allowance(1 << 24)
    for _ in range(10):
        allowance.done(allowance.bytes, 0.1)
    allowance.done(10, 0.1)
    assert allowance.bytes == 1 << 24
    allowance.done(1 << 24, 10)
    assert allowance.bytes == 1 << 22
    allowance.done(1 << 22, 0.1, output=1 << 25)
    assert allowance.bytes == 1 << 21
    allowance.failed(1 << 20)
    assert allowance.bytes == 1 << 18
    allowance.failed(0)
    assert allowance.bytes > 0
