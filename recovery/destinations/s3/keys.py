"""The key of an action's object, from a template in policy."""

import re

from recovery.destinations.errors import Unaskable
from recovery.destinations.http.templates import refuse_dots
from recovery.destinations.plans import search_value
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Question
from recovery.domain.values import Json, as_text

LONGEST_KEY_BYTES = 1024

_PLACEHOLDER = re.compile(r"\{(stamp|(?:arguments|hints)\.[^{}]+)\}")


def check_key_template(value: Json) -> str:
    if re.search("[{}]", _PLACEHOLDER.sub("", template := f.exact_name(value))):
        raise BadInput("may hold only the placeholders {stamp}, {arguments.NAME} and {hints.NAME}")
    return template


def key_arguments(template: str) -> list[str]:
    return [name.partition(".")[2] for name in _PLACEHOLDER.findall(template) if name.startswith("arguments.")]


def key_of(template: str, question: Question) -> str:
    def value(found: re.Match[str]) -> str:
        source, _, path = found[1].partition(".")
        if not path:
            return as_text(search_value({"stamp": question.stamp}, "stamp"))
        return as_text(search_value(question.arguments if source == "arguments" else question.hints, path))

    key = _PLACEHOLDER.sub(value, template)
    refuse_dots(key)  # Clients and proxies resolve these, and could then read another key or another bucket.
    if len(key.encode()) > LONGEST_KEY_BYTES:
        raise Unaskable(f"the key is longer than {LONGEST_KEY_BYTES} bytes")
    return key
