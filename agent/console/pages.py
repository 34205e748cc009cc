"""Turns a template into a response."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from agent.config.fleet import Fleet
from agent.console import words
from agent.engine.cases.cases import finding_of, handling
from agent.monitoring.worker_status import WorkerStatus
from agent.pages.templates import templates_in
from agent.wording import listing, quoted


class WrongAddress(Exception):
    """An address names nothing. The message is for people."""


def link(path: str, **query: object) -> str:
    """Return a URL. Names go in its query, where `a/b` and `..` mean nothing to a browser."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def meant(what: str, typed: str, names: Iterable[str]) -> str:
    """Return the name that was typed in any letter case, or "" if none was."""
    names, folded = list(names), typed.strip().casefold()
    if not folded or typed in names:
        return typed if folded else ""
    for name in names:
        if name.casefold() == folded:
            return name
    there = f" Choose from {listing(names)}." if names else ""
    raise WrongAddress(f"There is no {what} {quoted(typed)}.{there}")


def named_asset(status: WorkerStatus, query: Mapping[str, str]) -> tuple[Fleet, str]:
    """Return the fleet and asset of an address. Raises WrongAddress."""
    fleets = status.fleets
    name = meant("fleet", query.get("fleet", ""), fleets)
    if not (query.get("asset") and (name or len(fleets) == 1)):
        raise WrongAddress("The address must name a fleet and an asset.")
    return fleets[name or next(iter(fleets))], query["asset"]


_TEMPLATES = templates_in(Path(__file__).parent / "templates")
_TEMPLATES.globals.update(link=link, words=words, handling=handling, finding_of=finding_of)
_TEMPLATES.tests["known"] = words.is_known


def render(template: str, code: int = 200, /, **content: Any) -> web.Response:
    """Return a page."""
    text = _TEMPLATES.get_template(template).render(content)
    return web.Response(text=text, status=code, content_type="text/html")
