"""The worker's time: its machine's clock, unless Kafka and the readings show that to be wrong."""

import asyncio
import logging
import time

from aiokafka import errors

from agent.config.keys import KafkaConfig
from agent.intake.vote import AGREEMENT, ClockVote
from agent.kafka.clock import BrokerTime, read_clock
from agent.kafka.transactions import Transactions
from models.core.arrays import SECOND

log = logging.getLogger(__name__)

_COMPARE_SECONDS, _RETRY_SECONDS = 60, 5


class WorkerClock:
    """Compares the machine's clock with a broker's. Times are epoch ms."""

    def __init__(self, kafka: KafkaConfig) -> None:
        self.vote = ClockVote()
        self.tried = asyncio.Event()  # to read the broker's clock
        self._kafka = kafka
        self._broker: BrokerTime | None = None
        self._told = 0, ""  # the gap and the verdict that the log last had

    def own(self) -> int:
        """Return the machine's time, and have the vote know at once if that has been set."""
        own = int(time.time() * SECOND)
        if self._broker:
            self.vote.compare(self._broker.ahead_of(own, time.monotonic()))
        return own

    def now(self) -> int:
        """Return the present."""
        return self.own() + self.vote.correction

    def of_kafka(self) -> int:
        """Return the time to stamp a record with, since Kafka refuses one of its future."""
        return self.own() + self.vote.gap

    def offset(self) -> float | None:
        """Return the seconds by which the machine's clock is ahead of Kafka's, if that is known."""
        self.own()
        return -self.vote.gap / SECOND if self._broker else None

    async def follow(self) -> None:
        """Read the broker's clock now and then, until cancelled."""
        transactions = Transactions(self._kafka)
        try:
            while True:
                seconds = await self._read(transactions)
                self.own()
                self.tried.set()
                gap = self.vote.gap
                for _ in range(seconds):
                    self._tell()
                    await asyncio.sleep(1)
                    self.own()
                    if abs(self.vote.gap - gap) >= AGREEMENT:
                        break  # perhaps only the monotonic clock has stood still, in a suspend
        finally:
            await transactions.close()

    async def _read(self, transactions: Transactions) -> int:
        """Return the seconds until the next reading."""
        try:
            self._broker = await read_clock(self._kafka, transactions)
        except (errors.KafkaError, OSError) as error:
            if not self.tried.is_set():
                log.info("Can't read Kafka's clock yet (%r), so this machine's counts.", error)
            return _RETRY_SECONDS
        return _COMPARE_SECONDS

    def _tell(self) -> None:
        vote, (told_gap, told) = self.vote, self._told
        if not vote.gap:
            verdict = ""
        elif not vote.decided:
            verdict = "Live readings will show which is right. Synchronise both."
        elif vote.correction:
            verdict = "The readings agree with Kafka's, so that counts. Synchronise this machine's."
        else:
            verdict = "The readings agree with this machine's. Synchronise the brokers' clocks."
        if verdict == told and abs(vote.gap - told_gap) < AGREEMENT:
            return
        self._told = vote.gap, verdict
        if vote.gap:
            seconds, side = abs(vote.gap) / SECOND, "behind" if vote.gap > 0 else "ahead of"
            log.warning("This machine's clock is %.0f s %s Kafka's. %s", seconds, side, verdict)
        else:
            log.info("This machine's clock agrees with Kafka's again.")
