"""A webhook's body. Its template is parsed as JSON first, so no name can change its structure."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agent.config.toml import nearest
from agent.notify.message import Message
from agent.notify.samples import bare_sample, full_sample
from agent.notify.text import compose, parts_list
from models.core.errors import InputError

Fields = dict[str, Any]
Fill = Callable[[Fields], Any]

_LARGEST = 65_536  # bytes
_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.S)


def fields_of(message: Message) -> Fields:
    """Return all that a template can use, which is also the body without one."""
    text, alert = compose([message]), message.alert
    return {
        "key": message.key,
        "change": message.change,
        "title": text.title,
        "text": "\n".join([*text.lines, text.link]),
        "link": text.link,
        "fault": alert.diagnosis[0].fault if alert.diagnosis else None,
        "work": alert.suggestions[0].activity if alert.suggestions else None,
        "parts": parts_list(alert.suggestions[0]) if alert.suggestions else "",
        **_plain(alert),
    }


def load_template(path: str) -> Fill:
    """Return what fills a template file in, once that has been tried on two kinds of case."""
    try:
        content = Path(path).read_bytes()
        if len(content) > _LARGEST:
            raise InputError(f"{path}: a template may take {_LARGEST:,} bytes. Shorten it.")
        template = json.loads(content)
        # A misspelt name shows on a case that has every field, and elsewhere it would be null.
        _compile(template, _environment(jinja2.StrictUndefined), "")(fields_of(full_sample()))
        fill = _compile(template, _environment(jinja2.ChainableUndefined), "")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except TemplateError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path}: not JSON: {error}. Even placeholders need quotes, as in "{{{{ asset }}}}".'
        ) from error
    try:
        fill(fields_of(bare_sample()))
    except TemplateError as error:
        raise InputError(
            f"{path}: for a case without life, sensors or work, {error} Allow for that, as in "
            '"{{ rul.value | round if rul else none }}".'
        ) from error
    return fill


class TemplateError(Exception):
    """A placeholder can't be filled in."""


def _environment(undefined: type[jinja2.Undefined]) -> jinja2.Environment:
    return ImmutableSandboxedEnvironment(
        undefined=undefined,
        keep_trailing_newline=True,
        finalize=lambda value: "" if value is None else value,
    )


def _compile(node: Any, environment: jinja2.Environment, where: str) -> Fill:
    if isinstance(node, dict):
        named = {key: _compile(item, environment, f"{where}/{key}") for key, item in node.items()}
        return lambda fields: {key: fill(fields) for key, fill in named.items()}
    if isinstance(node, list):
        items = [_compile(item, environment, f"{where}/{n}") for n, item in enumerate(node)]
        return lambda fields: [fill(fields) for fill in items]
    if not isinstance(node, str):
        return lambda fields: node
    try:
        alone = _ONE_EXPRESSION.fullmatch(node)  # which keeps its type: a number, a list or null
        evaluate: Fill = (
            environment.compile_expression(alone[1], undefined_to_none=False)
            if alone
            else environment.from_string(node).render
        )
    except jinja2.TemplateError as error:
        raise TemplateError(f"{where}: {str(error).rstrip('.')}.") from error

    def fill(fields: Fields) -> Any:
        try:
            return msgspec.to_builtins(evaluate(fields), enc_hook=_as_json)
        except Exception as error:
            unknown = re.fullmatch(r"'(\w+)' is undefined", str(error))
            near = nearest(unknown[1], fields) if unknown else None
            hint = f' Did you mean "{near}"?' if near else ""
            raise TemplateError(f"{where}: {str(error).rstrip('.')}.{hint}") from error

    return fill


def _as_json(value: Any) -> Any:
    if isinstance(value, jinja2.Undefined):
        return str(value) or None  # a strict one raises, and says what is missing
    return str(value) if isinstance(value, str) else list(value)  # as Jinja's filters yield them


def _plain(value: Any) -> Any:
    """Return a value as JSON has it, but with the fields that an alert leaves out when empty."""
    if isinstance(value, msgspec.Struct):
        return {name: _plain(item) for name, item in msgspec.structs.asdict(value).items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return msgspec.to_builtins(value) if isinstance(value, datetime) else value
