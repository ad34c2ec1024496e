"""Values that the application keeps out of the records, which an exception's text must not bring back in."""

import dataclasses
from collections.abc import Iterator, Mapping

SHORTEST = 8  # Hiding every "EUR" would spoil the text and protect nothing.
DEEPEST = 4


def texts_in(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        # The last word is what matters in "Bearer TOKEN".
        yield from (text for text in (value, value.rpartition(" ")[2]) if len(text) >= SHORTEST)
    elif depth < DEEPEST:
        for part in _parts(value):
            yield from texts_in(part, depth + 1)


def _parts(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return list(value.values())
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return list(value) if isinstance(value, list | tuple | set | frozenset) else []
