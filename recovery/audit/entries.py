"""Entries as canonical JSON (RFC 8785), whatever text or numbers they are given."""

import math
from decimal import Decimal

import msgspec
import rfc8785

from recovery.domain.values import MAX_DEPTH, Json

ENTRY_FORMAT = 1
RECORDS_SEALED = "records.sealed"  # The one kind that the sealer writes itself.
RUN_ERASED = "run.erased"
EXACT_BELOW = 2**53
TOO_DEEP = "[nested too deeply]"


def canonical_json(value: Json) -> bytes:
    return rfc8785.dumps(portable(value))


def portable(value: Json, depth: int = 0) -> Json:
    """The value within what every JSON reader keeps exactly. A number beyond that becomes text."""
    if isinstance(value, str):
        return portable_text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < EXACT_BELOW else f"{Decimal(value):f}"  # `str` refuses a very long one.
    if isinstance(value, float):
        return value if math.isfinite(value) and abs(value) < EXACT_BELOW else repr(value)
    if depth >= MAX_DEPTH:
        return TOO_DEEP
    if isinstance(value, dict):
        return {portable_text(str(key)): portable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item, depth + 1) for item in value]
    return portable(msgspec.to_builtins(value, enc_hook=str, order="deterministic"), depth + 1)


def portable_text(text: str) -> str:
    """Half of a surrogate pair is spelt out, as in `\\ud800`."""
    return text.encode(errors="backslashreplace").decode()
