"""JSON values: how they are checked, compared and digested."""

import hashlib
import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import msgspec

from recovery.domain.errors import BadInput

Json = Any
JsonObject = dict[str, Any]

MAX_DEPTH = 64
MASK = "[masked]"
NOT_STORED = "[not stored]"
ERASED = "[erased]"

_PLAIN = frozenset({str, int})
_encode = msgspec.json.Encoder(order="sorted").encode


def plain(value: Json, depth: int = 0) -> Json:
    """The value with whole floats as integers, so that `50` and `50.0` are one value."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise BadInput(f"{value} is not a JSON number")
        return int(value) if value.is_integer() else value
    if not isinstance(value, dict | list | tuple):
        return value
    if depth >= MAX_DEPTH:
        raise BadInput(f"values are nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else plain(item, depth + 1) for key, item in value.items()}
    return [item if type(item) in _PLAIN else plain(item, depth + 1) for item in value]


def canonical(value: Json) -> bytes:
    try:
        return _encode(plain(value))
    except UnicodeEncodeError:
        raise BadInput("some text holds half of a surrogate pair, which is not valid Unicode") from None


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def hash_of_secret(secret: str) -> str:
    """For one that was drawn at random: there is nothing to guess, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def same(left: Json, right: Json) -> bool:
    """Equal as JSON values. Python's `==` would take `true` for `1`."""
    return canonical(left) == canonical(right)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else canonical(value).decode()


def is_empty(value: Json) -> bool:
    return value is None or value is False or value in ({}, []) or (isinstance(value, str) and not value.strip())


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to an error, or nothing."""
    close = get_close_matches(word.lower(), list(choices), n=1, cutoff=0.75)
    return f"; did you mean `{close[0]}`?" if close else ""
