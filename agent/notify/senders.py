"""Setting up the way to each receiver, and trying it for `run --check`."""

import asyncio
from collections.abc import Collection

from msgspec.structs import replace

from agent.config.keys import Config
from agent.config.notify import NotifyConfig
from agent.config.values import read_secret
from agent.notify.message import Message, Sender, Undelivered, console_for
from agent.notify.samples import full_sample
from agent.notify.webhook import Webhook
from agent.wording import joined, listing, quoted
from models.core.errors import InputError


def make_senders(config: Config, console: str) -> list[tuple[NotifyConfig, Sender]]:
    """Return each receiver with its sender, or raise InputError. Nothing is contacted."""
    senders = []
    for receiver in config.receivers:
        try:
            senders.append((receiver, _make(receiver, console)))
        except InputError as error:
            raise InputError(f"notify {quoted(receiver.name)}: {error}") from None
    return senders


def try_receivers(config: Config, console: str, tested: Collection[str]) -> list[str]:
    """Print what each receiver gets, and send a test to those named. Return what went wrong."""
    names = [receiver.name for receiver in config.receivers]
    if unknown := [name for name in tested if name not in names]:
        raise InputError(
            f"--send-test: no [[notify]] block is named {listing(unknown)}. "
            f"The file has {listing(names)}."
        )
    problems = []
    for receiver, sender in make_senders(config, console):
        print(f"Receiver {quoted(receiver.name)}, through {sender.service}: {_choice(receiver)}")
        sample = full_sample((receiver.fleets or [config.fleets[0].name])[0])
        sample = replace(sample, console=console_for(receiver, console))
        if isinstance(sender, Webhook) and receiver.template:
            print(f"  A made-up case would be sent as {sender.body(sample).decode()}")
        if receiver.name in tested:
            try:
                asyncio.run(_send(sender, sample))
                print("  It has taken a test message.")
            except Undelivered as error:
                problems.append(f"Receiver {quoted(receiver.name)}: {error}.")
                print("  The test message failed; see below.")
        print()
    return problems


def _make(receiver: NotifyConfig, console: str) -> Sender:
    if receiver.is_webhook:
        url, token = _secret(receiver, "webhook"), _secret(receiver, "token")
        return Webhook(receiver, url, token or None)
    from agent.notify.mail_and_chat import MailOrChat  # Apprise is slow to import, and large

    return MailOrChat(_secret(receiver, "url"), console_for(receiver, console))


def _secret(receiver: NotifyConfig, what: str) -> str:
    variable, file = (getattr(receiver, f"{what}_{source}") for source in ("env", "file"))
    try:
        return (read_secret(what, variable, file) or "").strip()
    except OSError as error:  # not named, since what stands there may be the secret itself
        raise InputError(f"{what}_file: {error.strerror}. Name a file that holds it.") from None


def _choice(receiver: NotifyConfig) -> str:
    chosen = {key: getattr(receiver, key) for key in ("fleets", "areas", "kinds")}
    limits = "".join(f", {key} {listing(names)}" for key, names in chosen.items() if names)
    return f"{joined(receiver.changes)}, from severity {receiver.severity}{limits}."


async def _send(sender: Sender, message: Message) -> None:
    try:
        await sender.send([message])
    finally:
        await sender.close()
