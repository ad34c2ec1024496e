"""A receipt: a destination's proof of an effect, and whose word it rests on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from recovery.domain.records import Record
from recovery.domain.values import Json, as_text, digest

MAX_ID_LENGTH = 200

_WORD = re.compile(r"[\w.@-]+")


class Source(StrEnum):
    WORKER = "worker"
    LOOKUP = "lookup"
    PERSON = "person"


@dataclass(frozen=True)
class Receipt:
    source: Source
    record: Record

    @property
    def value(self) -> Json:
        return self.record.get("receipt")

    @property
    def result(self) -> Json:
        return self.record.get("result")

    @property
    def result_whole(self) -> bool:
        return "result" not in self.record.masked

    @property
    def digest(self) -> str:
        return self.record.receipt_digest or digest(self.value)

    def matches(self, other: "Receipt") -> bool:
        """A person or a look-up gives a bare id where a worker keeps the whole reply, so those match by that id."""
        if self.digest == other.digest:
            return True
        return self.source != other.source and (self._is_named_in(other) or other._is_named_in(self))

    def _is_named_in(self, other: "Receipt") -> bool:
        return self.source != Source.WORKER and mentions(other.value, as_text(self.value))


def distinct(receipts: Iterable[Receipt]) -> list[Receipt]:
    """A worker's receipts go first: a bare id can match several of them, and must not hide that they differ."""
    found: list[Receipt] = []
    for receipt in sorted(receipts, key=lambda each: each.source != Source.WORKER):
        if not any(receipt.matches(other) for other in found):
            found.append(receipt)
    return found


def ids_in(value: Json, field: str = "id") -> Iterator[str]:
    """The parts of a receipt that could be the destination's id for the effect."""
    if isinstance(value, dict):
        yield from (id for name, item in value.items() for id in ids_in(item, name))
    elif isinstance(value, list):
        yield from (id for item in value for id in ids_in(item, field))
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value)
        words = [word.strip(".") for word in _WORD.findall(text) if any(map(str.isdigit, word))]
        named = field.lower().endswith(("id", "ref", "reference", "key", "url"))
        whole = [text] if (words or named) and text.isprintable() else []
        yield from (each for each in (*whole, *words) if 0 < len(each) <= MAX_ID_LENGTH)


def mentions(value: Json, id: str) -> bool:
    """Whether the id stands as a whole word anywhere in the value."""
    if isinstance(value, dict | list):
        return any(mentions(item, id) for item in (value.values() if isinstance(value, dict) else value))
    return re.search(rf"(?<![\w-]){re.escape(id)}(?![\w-])", as_text(value)) is not None
