"""Sending through Apprise. Only those who use it import this."""

import asyncio
import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from agent.notify.causes import cause_in
from agent.notify.message import Message, PartlyDelivered, Undelivered
from agent.notify.text import Text, compose
from models.core.errors import InputError

_TYPES = (NotifyType.INFO, NotifyType.WARNING, NotifyType.FAILURE, NotifyType.SUCCESS)  # by rank
_VERBATIM = ("mailto", "json", "xml", "form")  # no markup is read into these
_TEAMS_ROOM = 8000  # characters; Apprise reckons with 1,000, which would leave the parts out
_PATIENCE_SECONDS = 20  # Apprise's 4 would have a slow service sent everything twice
# What chats take for a mention, link, tag, entity, date or emphasis. They share no way of escaping,
# so these are sent in their full-width forms, which look alike and do nothing.
_MARKUP = re.compile(
    r"[*`~\\@|]|<(?! )|(?<=\])[(:\[]|&(?=#?\w+;)|\{(?=\{)|(?<![^\W_])_|_(?![^\W_])|^[#>+-]"
)
_FULL_WIDTH = 0xFEE0


class MailOrChat:
    """One Apprise URL, with a thread of its own on which to wait for it."""

    def __init__(self, url: str, home: str) -> None:
        """`home` is what some chats link the sender's name to, in place of Apprise's site."""
        _keep_out_of_the_log()
        asset = AppriseAsset(
            app_id="wearwatch", app_desc="wearwatch", app_url=home, service_timeout=0,
            image_url_mask="", image_url_logo="", async_mode=False,
        )  # fmt: skip
        try:
            service: Any = None if re.search(r"\s", url) else Apprise.instantiate(url, asset)
        except Exception:
            service = None
        if service is None:
            raise InputError(
                "Apprise can't use its URL. Give one URL without spaces, such as "
                "mailtos://USER:PASSWORD@HOST?to=ADDRESS, and percent-encode its password."
            )
        for limit in ("socket_connect_timeout", "socket_read_timeout"):
            setattr(service, limit, max(getattr(service, limit), _PATIENCE_SECONDS))
        # How a service tells Apprise of each recipient that it has reached.
        service.mark_delivered = lambda *recipient, **how: setattr(self, "_reached_some", True)
        self._apprise = Apprise(asset=asset)
        self._apprise.add(service)
        self.service = str(service.service_name)
        self._service, self._reached_some = service, False
        self._thread = ThreadPoolExecutor(1, "notify")

    async def send(self, messages: Sequence[Message]) -> None:
        text, kind = compose(messages), _TYPES[max(m.rank for m in messages)]
        await asyncio.wrap_future(self._thread.submit(self._notify, text, kind))

    async def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _notify(self, text: Text, kind: NotifyType) -> None:
        self._reached_some = False
        title, body, body_format = self._lay_out(text)
        result = self._apprise.notify(body, title, kind, body_format, log_level=logging.DEBUG)
        if result:
            return
        said = [
            entry.message
            for entry in result.logs()
            if entry.level != "DEBUG" or "Exception" in entry.message.partition(":")[0]
        ]
        if self._reached_some or any(line.startswith("SMTP recipient") for line in said):
            raise PartlyDelivered("a message reached only some of its recipients. Check the list")
        raise Undelivered(cause_in("\n".join(said)))

    def _lay_out(self, text: Text) -> tuple[str, str, NotifyFormat]:
        service = self._service
        if service.protocol not in _VERBATIM:
            text = text._replace(title=_inert(text.title), lines=list(map(_inert, text.lines)))
        # Apprise would escape a bare address for Markdown, and it would no longer be a link.
        markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
        last = f"[Open the console]({text.link})" if markdown else text.link
        room = (
            _TEAMS_ROOM if "workflows" in (service.secure_protocol or ()) else service.body_maxlen
        )
        lines = text.within(room - len(text.title) - len(last) - 8)
        body_format = NotifyFormat.MARKDOWN if markdown else NotifyFormat.TEXT
        return text.title, "\n\n".join([*lines, last]), body_format


def _inert(text: str) -> str:
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), text)


def _keep_out_of_the_log() -> None:
    """These quote URLs, tokens and all. Apprise's own lines still come back with each result."""
    for name in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    logging.getLogger("apprise").setLevel(logging.DEBUG)
