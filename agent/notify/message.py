"""What a receiver is sent, and what can come of sending it."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from agent.config.notify import Change, NotifyConfig
from agent.messages.alerts import SEVERITIES, Alert


class Message(msgspec.Struct, frozen=True):
    """One piece of news of one case."""

    change: Change
    alert: Alert
    key: str  # the same however often this is sent
    console: str = ""  # where its link begins

    @property
    def rank(self) -> int:
        """Return the place of an open case's severity in SEVERITIES, or -1."""
        return -1 if self.change == "resolved" else SEVERITIES.index(self.alert.severity)


def console_for(receiver: NotifyConfig, own: str) -> str:
    """Return where a receiver's links begin, given this worker's `own` address."""
    return (receiver.console_url or own).rstrip("/")


class Undelivered(Exception):
    """The receiver is down, or won't let us in. The text is ours, so it holds no secret."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait  # seconds that the receiver asked for


class Refused(Undelivered):
    """The receiver won't take this message. It may take others."""


class PartlyDelivered(Undelivered):
    """Some recipients have the message, and would get it again if it were repeated."""


class Sender(Protocol):
    """A way to reach a receiver."""

    service: str  # in words, such as "Slack"

    async def send(self, messages: Sequence[Message]) -> None:
        """Deliver one message, or several as a digest. Raises Undelivered."""

    async def close(self) -> None:
        """Let go of connections and threads."""
