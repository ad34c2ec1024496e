"""A framework's JSON files: told by their start, read whole, and picked apart without trusting their shape."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.values import MAX_DEPTH, Json, JsonObject
from recovery.readers import limits
from recovery.readers.text import NOT_UNICODE, UNDECODED, decode, read_chunks

# A call's values sit a few levels down in a snapshot, and the limit is on the whole.
_MAX_VALUE_DEPTH = MAX_DEPTH - 8


def start_of_object(path: Path) -> str:
    """The first chunk of a file that begins like a JSON object, or nothing."""
    with suppress(BadInput):
        start = next(decode(read_chunks(path))).lstrip("\ufeff \t\n")
        return start if start.startswith("{") else ""
    return ""


def load_object(path: Path) -> JsonObject:
    try:
        value = json.loads(_whole_text(path))
    except BadInput as error:
        raise error.at(file=path.name) from None
    except json.JSONDecodeError as error:
        cause = f"the JSON is damaged or cut short ({error.msg.removesuffix(' at')})"
        raise BadInput(cause, file=path.name, line=error.lineno) from None
    except (ValueError, RecursionError):
        raise BadInput("the JSON is nested too deeply, or holds a number too long to read", file=path.name) from None
    if not isinstance(value, dict):
        raise BadInput("the file does not hold a JSON object", file=path.name)
    return value


def _whole_text(path: Path) -> str:
    parts, size = [], 0
    for part in decode(read_chunks(path)):
        size += len(part)
        if max(size, path.stat().st_size) > limits.MAX_DOCUMENT_BYTES:
            raise limits.too_large("the file", limits.MAX_DOCUMENT_BYTES)
        if UNDECODED.search(part):
            raise BadInput(NOT_UNICODE)
        parts.append(part)
    return "".join(parts).lstrip("\ufeff")


def content_hash(value: Json) -> str:
    """Indifferent to layout and encoding. A decision file computes the same with the standard library alone."""
    try:
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
    except RecursionError:
        raise BadInput("the JSON is nested too deeply to read") from None


def table(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def rows(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def tables(value: Json) -> list[JsonObject]:
    return [item for item in rows(value) if isinstance(item, dict)]


def text(value: Json) -> str:
    return UNDECODED.sub("\ufffd", value) if isinstance(value, str) else ""


def count(value: Json) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 2**53 else None


def storable(value: Json, depth: int = 0) -> Json:
    """Without what Python's JSON allows and the store's does not."""
    if isinstance(value, str):
        return text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if not isinstance(value, dict | list):
        return value
    if depth >= _MAX_VALUE_DEPTH:
        raise BadInput(f"a call's values are nested deeper than the limit of {_MAX_VALUE_DEPTH} levels")
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    return {text(key): storable(item, depth + 1) for key, item in value.items()}


def parsed(value: Json) -> Json:
    """Text that is JSON becomes that value."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return storable(json.loads(value))
    return storable(value)


def parsed_arguments(value: Json) -> Json:
    return {} if value in (None, "") else parsed(value)


def json_in_text(value: Json) -> Iterator[Json]:
    """Every object or array that is written inside a string, where a secret's name would otherwise be missed."""
    stack, seen = [value], set()
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) and item.lstrip().startswith(("{", "[")) and item not in seen:
            seen.add(item)
            with suppress(ValueError, RecursionError):
                stack.append(json.loads(item))
                yield stack[-1]
