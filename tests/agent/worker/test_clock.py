"""A worker reads Kafka's clock, and finds that its own is wrong."""

import asyncio
import json
import os
import time

import pytest

from agent.config.keys import KafkaConfig
from agent.kafka.clock import BrokerTime, read_clock
from agent.kafka.transactions import Transactions
from models.core.arrays import DAY, SECOND
from tests.kafka import topics


def test_a_slow_answer_is_no_sign_of_a_wrong_clock():
    broker = BrokerTime(stamp=1_000_000, after=50.0, before=70.0)
    gaps = [broker.ahead_of(own, 80.0) for own in (1_000_000, 1_010_000, 1_030_000, 1_035_000)]
    assert gaps == [10_000, 0, 0, -5000]


@pytest.mark.needs_kafka
def test_the_brokers_clock_is_read_from_a_plain_topic_and_nothing_is_committed(site):
    kafka = KafkaConfig(brokers=[site.broker.address], group=site.group)
    site.broker.create_topic(kafka.checkpoints, 1, {"cleanup.policy": "compact"})

    async def read():
        transactions = Transactions(kafka)
        try:
            return await read_clock(kafka, transactions)
        finally:
            await transactions.close()

    before = int(time.time() * SECOND)
    assert before <= asyncio.run(read()).stamp <= time.time() * SECOND
    assert not list(topics.read(site.broker.address, kafka.checkpoints))


@pytest.mark.needs_kafka
def test_a_worker_with_a_wrong_clock_goes_by_kafkas(site):
    error = 2 * DAY  # Kafka refuses records that are over an hour ahead
    topic = site.add_fleet("live", "learn", partitions=1)
    env = os.environ | {"SOAK_CLOCK_ERROR": str(error)}
    worker = site.start(program=("-m", "benchmarks.soak.wrong_clock"), env=env).wait_until_ready()
    producer, sent = topics.producer(site.broker.address), []

    def report():
        sent.append(int(time.time() * SECOND))
        for asset in "AB":
            reading = {"asset": asset, "time": sent[-1], "values": {"flow": len(sent)}}
            producer.produce(topic, json.dumps(reading), asset)
        assert producer.flush(60) == 0
        return "The readings agree with Kafka's" in worker.log

    worker.wait_until(report, "the verdict")
    worker.wait_until(lambda: worker.total("wearwatch_readings_total") == 2 * len(sent), "readings")
    assert worker.total("wearwatch_clock_offset_seconds") == pytest.approx(error / SECOND, rel=1e-3)
    arrival = worker.total("wearwatch_last_arrival_timestamp_seconds")
    assert arrival == pytest.approx(time.time(), abs=3600)
    assert site.read("alerts") == site.read("rejected") == []
