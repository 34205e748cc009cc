"""Hangs up on a broker that its cluster has given up, so that no request waits for it.

A frozen or cut-off broker closes no connection. Each request to it would take its whole timeout,
which must be long for slow links, and meanwhile keep its client from finding the new leaders.
"""

import asyncio
import threading
from contextlib import suppress
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import aiokafka.client
from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, CloseReason, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from agent.config.keys import KafkaConfig
from agent.kafka.connection import broker_options, split_address

Address = tuple[str, int]

_ASK_SECONDS = 1.0
_ANSWER_SECONDS = 4  # so that another broker is asked before Kafka, after 9 s, gives this one up


class Departures:
    """Knows the connections of all the process's clients, on whichever thread they run."""

    def __init__(self, kafka: KafkaConfig) -> None:
        self._kafka = kafka
        self._lock = threading.Lock()
        # Connections, and the timeouts of attempts to connect.
        self._open: WeakKeyDictionary[Any, tuple[Address, asyncio.AbstractEventLoop]]
        self._open = WeakKeyDictionary()
        self._listed: list[Address] = []
        self._ever: set[Address] = set()

    async def watch(self) -> None:
        """Keep asking one broker or another which are in the cluster, until cancelled.

        It covers the connections that are made from now on.
        """
        aiokafka.client.create_conn = self._connect  # its clients offer no other way to see them
        try:
            for turn in count():
                brokers = self._listed + list(map(split_address, self._kafka.brokers))
                with suppress(errors.KafkaError, OSError):
                    await self._ask(brokers[turn % len(brokers)])
                await asyncio.sleep(_ASK_SECONDS)
        finally:
            aiokafka.client.create_conn = create_conn

    async def _ask(self, broker: Address) -> None:
        """Return after hanging up on others, in case it is this broker that is out of touch."""
        async with asyncio.timeout(_ANSWER_SECONDS):
            connection = await create_conn(*broker, **broker_options(self._kafka))
        try:
            while True:
                answer = await asyncio.wait_for(
                    connection.send(MetadataRequest([])), _ANSWER_SECONDS
                )
                if self.note([(host, port) for _, host, port, *_ in answer.brokers]):
                    return
                await asyncio.sleep(_ASK_SECONDS)
        finally:
            connection.close()

    def note(self, listed: list[Address]) -> bool:
        """Hang up on the brokers that are no longer listed, and return whether there was need."""
        if not listed:
            return False
        self._listed = sorted(listed)
        self._ever.update(listed)
        gone = self._ever.difference(listed)
        with self._lock:
            ending = [(one, loop) for one, (to, loop) in self._open.items() if to in gone]
        for one, loop in ending:
            with suppress(RuntimeError):  # its loop has ended
                loop.call_soon_threadsafe(self._end, one)
        return bool(ending)

    async def _connect(self, host: str, port: int, **options: Any) -> AIOKafkaConnection:
        where = (host, port), asyncio.get_running_loop()
        async with asyncio.timeout(None) as attempt:
            with self._lock:
                self._open[attempt] = where
            try:
                connection = await create_conn(host, port, **options)
            finally:
                self._forget(attempt)
        with self._lock:
            self._open[connection] = where
        return connection

    def _end(self, one: AIOKafkaConnection | asyncio.Timeout) -> None:
        if not self._forget(one):
            return
        if isinstance(one, asyncio.Timeout):
            one.reschedule(0)
        else:
            one.close(CloseReason.CONNECTION_BROKEN)

    def _forget(self, one: object) -> bool:
        with self._lock:
            return self._open.pop(one, None) is not None
