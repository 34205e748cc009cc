"""From alerts to deliveries. What must outlast the worker is handed to the caller to store."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping

from agent.config.notify import NotifyConfig
from agent.messages.alerts import Alert
from agent.monitoring.worker_status import ReceiverStatus
from agent.notify.message import Message, Sender
from agent.notify.notices import Notices
from agent.notify.outbox import Outbox
from agent.wording import quoted
from models.core.arrays import MINUTE, SECOND

log = logging.getLogger(__name__)

# Alerts are reviewed once they pause, so that a flood is seen whole, and a backlog to its end.
_PAUSE = 3 * SECOND
_LONGEST_GATHERING = MINUTE
_CATCHING_UP = 5 * MINUTE  # of a fleet's time, passing in one step
_SWEEP = 30 * SECOND  # between reviews of every case, for what time alone changes
_CASES_AT_ONCE = 1000  # between which scoring gets its turn

Store = Callable[[dict[str, bytes | None]], Awaitable[None]]  # notices by case; None deletes one


class Notifier:
    """Tells every receiver what it is owed, at least once."""

    def __init__(
        self,
        senders: list[tuple[NotifyConfig, Sender]],
        clock: Callable[[], int],
        console: str,
    ) -> None:
        """`console` is this worker's own address."""
        self.clock, self._console = clock, console
        self._receivers = [receiver for receiver, _ in senders]
        self.status = {receiver.name: ReceiverStatus() for receiver in self._receivers}
        self._outboxes = [Outbox(r, sender, clock, self.status[r.name]) for r, sender in senders]
        self._sweep_every = min(_SWEEP, *(receiver.remind_after for receiver in self._receivers))
        self._reported: set[tuple[str, str]] = set()
        self.reset()

    def reset(self) -> None:
        """Forget all cases, and stop sending."""
        self.notices = Notices(self._receivers, self._console)
        self._reached: Mapping[str, int] = {}
        self._last_news = self._gathering_since = self._swept = self.clock()
        for outbox in self._outboxes:
            outbox.clear()

    def take(self, alerts: Iterable[Alert]) -> None:
        """Note alerts, in any number and as often as they come."""
        now = self.clock()
        for alert in alerts:
            self.notices.take(alert, now)
            self._note_news(now)

    async def step(self, store: Store, reached: Mapping[str, int], caught_up: bool) -> bool:
        """Do what is due, and return whether all alerts so far have taken effect in the store.

        `reached` is how far each fleet has been scored. After an error, `reset` and load again.
        """
        now = self.clock()
        if any(at - self._reached.get(name, at) > _CATCHING_UP for name, at in reached.items()):
            self._note_news(now)
        self._reached = reached
        await self._store_receipts(store)
        due = not 0 <= now - self._last_news < _PAUSE
        due = caught_up and (due or now - self._gathering_since >= _LONGEST_GATHERING)
        if due:
            await self._review(store, now)
        for outbox in self._outboxes:
            outbox.tend()
        return due

    async def finish(self, store: Store, seconds: float) -> None:
        """Wait so long for the messages that are under way, and store that they were sent."""
        for outbox in self._outboxes:
            outbox.clear()
        await asyncio.wait([asyncio.create_task(o.sent()) for o in self._outboxes], timeout=seconds)
        await self._store_receipts(store)

    async def close(self) -> None:
        await asyncio.gather(*(outbox.close() for outbox in self._outboxes))

    def _note_news(self, now: int) -> None:
        if now - self._last_news >= _PAUSE:
            self._gathering_since = now
        self._last_news = now

    async def _store_receipts(self, store: Store) -> None:
        counts = [len(outbox.receipts) for outbox in self._outboxes]
        for outbox in self._outboxes:
            for message, at in outbox.receipts:
                self.notices.delivered(outbox.name, message, at)
        if any(counts):
            await self._save(store)
        for outbox, count in zip(self._outboxes, counts, strict=True):
            del outbox.receipts[:count]

    async def _review(self, store: Store, now: int) -> None:
        notices, self._gathering_since = self.notices, now
        cases, notices.unreviewed = notices.unreviewed, set()
        if abs(now - self._swept) >= self._sweep_every:
            self._swept, cases = now, cases | notices.alerts.keys()
        owed: dict[str, dict[str, Message]] = {}
        for some in _portions(cases):
            owed.update((case, notices.review(case, now, self._reached)) for case in some)
            await asyncio.sleep(0)
        await self._save(store)
        for outbox in self._outboxes:
            messages = {case: by_receiver.get(outbox.name) for case, by_receiver in owed.items()}
            outbox.post(messages, lambda case: notices.alerts[case].status != "resolved")
        for receiver, fleet in sorted(notices.too_old - self._reported):
            log.info(
                "Receiver %s is not told of cases in fleet %s whose readings are older than "
                "max_age, as in a replay.",
                *(quoted(receiver), quoted(fleet)),
            )
        self._reported |= notices.too_old

    async def _save(self, store: Store) -> None:
        for some in _portions(self.notices.unsaved):
            await store({case: self.notices.stored(case) for case in some})
        self.notices.unsaved.clear()


def _portions(cases: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(cases)
    while some := list(itertools.islice(rest, _CASES_AT_ONCE)):
        yield some
