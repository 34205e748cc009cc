"""Sending JSON to a maintenance system: one request for each message."""

import re
import ssl
from collections.abc import Sequence

import aiohttp
import msgspec
from yarl import URL

from agent.config.notify import NotifyConfig
from agent.notify.causes import answer, cause_in
from agent.notify.message import Message, Refused, Undelivered
from agent.notify.template import TemplateError, fields_of, load_template
from models.core.errors import InputError

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_HAS_IT = 409  # Conflict: how systems answer a key that they know
_NOT_THE_MESSAGE = (401, 403, 405, 407, 408, 429)  # of the 4xx, those that any other would get too


class Webhook:
    """POSTs to one address."""

    service = "a webhook"

    def __init__(self, receiver: NotifyConfig, url: str, token: str | None) -> None:
        self._url = _address(url)
        self._fill = load_template(receiver.template) if receiver.template else None
        self._headers = {"Content-Type": "application/json", "User-Agent": "wearwatch"}
        self._headers |= receiver.headers or {}
        if token:
            if not re.fullmatch(r"[ -~]+", token):
                raise InputError("Its token must be one line of ASCII.")
            header = receiver.token_header
            self._headers[header or "Authorization"] = token if header else f"Bearer {token}"
        if self._url.user and "authorization" in map(str.lower, self._headers):
            raise InputError("It has a token, and a user in its address. Keep one.")
        try:
            self._tls = ssl.create_default_context(cafile=receiver.ca_file)
        except OSError as error:
            raise InputError(
                f"ca_file {receiver.ca_file}: {error.strerror}. Name a file of PEM certificates."
            ) from error
        self._session: aiohttp.ClientSession | None = None

    def body(self, message: Message) -> bytes:
        """Return the JSON of a message's request."""
        fields = fields_of(message)
        return msgspec.json.encode(self._fill(fields) if self._fill else fields)

    async def send(self, messages: Sequence[Message]) -> None:
        (message,) = messages
        self._session = self._session or aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True)
        try:
            async with self._session.post(
                self._url,
                data=self.body(message),
                headers=self._headers | {"Idempotency-Key": message.key},
                ssl=self._tls,
                allow_redirects=False,  # which would make it a GET, or hand the token to another
            ) as reply:
                status, wait = reply.status, reply.headers.get("Retry-After", "")
        except TemplateError as error:
            raise Refused(f"its template fails at {str(error).rstrip('.')}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Undelivered(cause_in(f"{type(error).__name__} {error}")) from None
        if 200 <= status < 300 or status == _HAS_IT:
            return
        if 400 <= status < 500 and status not in _NOT_THE_MESSAGE:
            raise Refused(answer(status))
        raise Undelivered(answer(status), int(wait) if re.fullmatch(r"[0-9]{1,9}", wait) else 0)

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _address(text: str) -> URL:
    try:
        if re.fullmatch(r"https?://\S+", text) and (url := URL(text)).host:
            return url
    except ValueError:
        pass
    raise InputError("Its address must be one URL that starts with https:// or http://.")
