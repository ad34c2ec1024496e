"""Path templates. Policy gives the path; a journal's values enter it only percent-encoded."""

import math
import re
from datetime import datetime
from urllib.parse import parse_qsl, quote, unquote

from recovery.destinations.errors import Unaskable
from recovery.destinations.plans import search_value
from recovery.destinations.scans import Window, required
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Question
from recovery.domain.times import format_time
from recovery.domain.values import Json, as_text, did_you_mean

CREDENTIAL_NAME = re.compile(r"authorization|cookie|passw|secret|token|api[-_]?key", re.IGNORECASE)

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_WINDOW = ("since", "until", "since_unix", "until_unix")
_PLAIN = ("stamp", *_WINDOW)


def placeholders(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def uses_window(template: str) -> bool:
    return any(name in _WINDOW for name in placeholders(template))


def check_template(value: Json) -> str:
    template = f.name(value)
    if not template.startswith("/") or template.startswith("//"):
        raise BadInput("must be a path that starts with one /; the host comes from the destination's `url`")
    if re.search(r"[{}#\\]", _PLACEHOLDER.sub("", template)):
        raise BadInput("holds a stray {, }, # or \\")
    for name in placeholders(template):
        if name not in _PLAIN and not re.fullmatch(r"(arguments|hints)\..+", name):
            hint = did_you_mean(name, [*_PLAIN, *(f"{s}.{name.split('.')[-1]}" for s in ("arguments", "hints"))])
            raise BadInput(f"{{{name}}} is not {', '.join(_PLAIN)}, arguments.NAME or hints.NAME{hint}")
    for name, given in parse_qsl(template.partition("?")[2]):
        if CREDENTIAL_NAME.search(name) and not placeholders(given):
            raise BadInput(f"`{name}` looks like a credential; use `secret_env` or `secret_file`")
    return template


def check_fixed_path(value: Json) -> str:
    if placeholders(path := check_template(value)):
        raise BadInput("cannot hold placeholders")
    return path


def fill(template: str, question: Question, window: Window, *, blank_window: bool = False) -> str:
    def encoded(found: re.Match[str]) -> str:
        value = quote(_value(found[1], question, window), safe="").replace(".", "%2E")
        return "" if blank_window and found[1] in _WINDOW else value

    filled = _PLACEHOLDER.sub(encoded, template)
    refuse_dots(decoded_path(filled))
    return filled


def decoded_path(address: str) -> str:
    """Servers and proxies decode a path before they resolve its dot segments, so encoding alone is not enough."""
    return unquote(address.partition("?")[0])


def refuse_dots(path: str) -> None:
    if {".", ".."} & set(path.split("/")):
        raise Unaskable("a value holds . or .. as a folder, which cannot be part of a path")


def _value(name: str, question: Question, window: Window) -> str:
    source, _, path = name.partition(".")
    if path:
        return as_text(search_value(question.arguments if source == "arguments" else question.hints, path))
    if name == "stamp":
        return question.stamp or ""
    window = required(window)
    since, until = math.floor(window[0].timestamp()), math.ceil(window[1].timestamp())
    seconds = since if name.startswith("since") else until
    return str(seconds) if name.endswith("_unix") else format_time(datetime.fromtimestamp(seconds, window[0].tzinfo))
