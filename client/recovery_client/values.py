"""JSON forms, names, times and hashes."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from recovery_client.errors import UsageError

Json = Any
JsonObject = dict[str, Any]

MAX_DEPTH = 48
MAX_NAME_LENGTH = 400
MAX_ERROR_LENGTH = 500


def to_json(value: object, place: str = "the value", depth: int = 0) -> Json:
    """A form that is the same in every process. A `repr` is not, so a value without such a form is refused."""
    if depth > MAX_DEPTH:
        raise UsageError(f"{place[:80]} is nested deeper than {MAX_DEPTH} levels, or contains itself")
    if isinstance(value, Enum):
        return to_json(value.value, place, depth + 1)
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str):
        if not value.isascii() and value != valid_text(value):
            raise UsageError(f"{place} holds text that is not valid Unicode")
        return value
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return {"bytes": len(value), "sha256": hashlib.sha256(value).hexdigest()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [to_json(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
        return items if isinstance(value, list | tuple) else sorted(items, key=canonical)
    return _object(value, place, depth)


def _object(value: object, place: str, depth: int) -> Json:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "model_dump") and not isinstance(value, type):
        return to_json(value.model_dump(), place, depth + 1)
    if not isinstance(value, Mapping):
        what = value if isinstance(value, float) else f"a {type(value).__name__}"
        raise UsageError(f"{place} is {what}, which has no JSON form")
    names = [as_text(to_json(name, f"a key of {place}", depth + 1)) for name in value]
    if len(set(names)) < len(names):
        raise UsageError(f"{place} has two keys that are the same as text")
    return {name: to_json(item, f"{place}.{name}", depth + 1) for name, item in zip(names, value.values(), strict=True)}


def canonical(value: Json) -> str:
    """Key order, and `50` against `50.0`, make no difference, as in the console."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_whole), sort_keys=True, separators=(",", ":"))


def _whole(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else canonical(value)


def valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()


def encode(value: Json) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode()


def is_empty(value: Json) -> bool:
    """What the console does not accept as a receipt."""
    return value is None or value is False or value in ({}, []) or (isinstance(value, str) and not value.strip())


def checked_name(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_NAME_LENGTH or not value.isprintable():
        raise UsageError(f"{what} must be one line of 1 to {MAX_NAME_LENGTH} characters, not {value!r:.80}")
    return value


def describe(error: BaseException, hiding: Iterable[str] = ()) -> str:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    for secret in sorted(hiding, key=len, reverse=True):
        text = text.replace(secret, "[masked]")
    return valid_text(text[:MAX_ERROR_LENGTH])


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def given(**fields: Json) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def hash_file(path: str | PurePath) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
