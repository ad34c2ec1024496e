"""Masks secrets in JSON values, and remembers them so that their other occurrences can be masked too."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from recovery.domain.fields import MAX_NAME_LENGTH
from recovery.domain.values import MASK, Json, as_text
from recovery.readers.secret_names import is_secret_name, secret_indexes, secret_keys
from recovery.readers.secret_text import MASK_START, Span, is_plain_name, secret_spans, spellings

# A shorter secret is masked only where it was found: masking every "1" would hide everything and protect nothing.
_SHORTEST_SOUGHT = 4
_SHORTEST_INSIDE_A_WORD = 6
_FEW_SECRETS = 64
_SMALLEST_CARD = 10**13
# Under a secret's name these describe it, as in a tool's schema, and are not sought elsewhere.
_DESCRIPTIONS = frozenset({"type", "title", "description", "format", "kind", "scheme", "token_type", "required"})
_A_MASK = re.compile(rf"{re.escape(MASK_START)}(?::[0-9a-f]{{12}})?\]")


def distinct_mask(secret: str) -> str:
    """A mask that is the same for the same secret, and differs for another."""
    return f"{MASK_START}:{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:12]}]"


class Masker:
    """Each method masks what it can recognise and adds it to `found`. After `seek`, those are masked everywhere."""

    def __init__(self, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self.found: set[str] = set()
        self._patterns = patterns
        self._sought: set[str] = set()
        self._lengths: dict[str, set[int]] = {}

    def seek(self) -> None:
        forms = (form for secret in self.found for form in spellings(secret))
        self._sought = {form for form in forms if len(form.strip()) >= _SHORTEST_SOUGHT and form not in MASK}
        for form in self._sought:
            self._lengths.setdefault(form[:_SHORTEST_SOUGHT], set()).add(len(form))

    def identifier(self, text: str) -> str:
        """Whatever else was found, so that it comes out the same in every record."""
        if self._is_plain(text):
            return text
        return _replaced(text, self._recognised(text, is_name=True), distinct=True)

    def label(self, text: str) -> str:
        """A name or a key: different ones stay different."""
        if not self._sought and self._is_plain(text):
            return text
        return _replaced(text, self._recognised(text, is_name=True) + self._occurrences(text), distinct=True)

    def data(self, value: Json, *, under: str = "", distinct: bool = False, in_list: bool = False) -> Json:
        if isinstance(value, str):
            return _replaced(value, self._recognised(value, under=under) + self._occurrences(value), distinct)
        if isinstance(value, dict):
            keys = set(secret_keys(value))
            return {
                self.label(key): self.secret(item, distinct)
                if key in keys
                else self.data(item, under=key, distinct=distinct)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            indexes = secret_indexes(value, in_list=in_list)
            return [
                self.secret(item, distinct)
                if index in indexes
                else self.data(item, under=under, distinct=distinct, in_list=True)
                for index, item in enumerate(value)
            ]
        if _is_number(value) and (self._sought or self._patterns or value >= _SMALLEST_CARD):
            digits = as_text(value)
            if digits in self._sought or self._recognised(digits, under=under):
                return distinct_mask(digits) if distinct else MASK
        return value

    def secret(self, value: Json, distinct: bool = False) -> Json:
        """The whole value is a secret."""
        if (
            value in (None, "", [], {})
            or isinstance(value, bool)
            or (isinstance(value, str) and _A_MASK.fullmatch(value))
        ):
            return value
        self.search(value, is_secret=True)
        return distinct_mask(as_text(value)) if distinct else MASK

    def search(self, value: Json, *, is_secret: bool = False) -> None:
        """Only finds. A framework's decoded state can be deep, share its parts or hold itself, hence no recursion."""
        seen: set[tuple[int, bool]] = set()
        stack: list[tuple[Any, bool, str, bool]] = [(value, is_secret, "", False)]
        while stack:
            item, secret, under, in_list = stack.pop()
            if not isinstance(item, dict | list | tuple | str | bytes):
                if secret and _is_number(item):
                    self.found.add(str(item).removesuffix(".0"))
            elif (id(item), secret) not in seen:
                seen.add((id(item), secret))
                if isinstance(item, dict):
                    keys = set(secret_keys(item))
                    stack += (
                        (each, key in keys or (secret and key not in _DESCRIPTIONS), str(key), False)
                        for key, each in item.items()
                    )
                elif isinstance(item, list | tuple):
                    indexes = secret_indexes(item, in_list=in_list)
                    stack += ((each, secret or index in indexes, under, True) for index, each in enumerate(item))
                else:
                    text = item if isinstance(item, str) else item.decode(errors="replace")
                    self._recognised(text, under=under)
                    if secret:
                        self.found.add(text)

    def named(self, name: Json, value: Json) -> Json:
        """A value that rules compare with another record's, so two masked values must not pass for equal."""
        return self.secret(value, distinct=True) if is_secret_name(name) else self.data(value, distinct=True)

    def _is_plain(self, name: str) -> bool:
        return not self._patterns and len(name) <= MAX_NAME_LENGTH and is_plain_name(name)

    def _recognised(self, text: str, *, is_name: bool = False, under: str = "") -> list[Span]:
        spans = secret_spans(text, is_name=is_name, under=under)
        for pattern in self._patterns:
            spans += (match.span() for match in pattern.finditer(text) if match[0])
        for start, end in spans:
            self.found.add(text[start:end])
            if text[start] in "{[":
                self._find_leaves(text[start:end])
        return spans

    def _find_leaves(self, text: str) -> None:
        with suppress(ValueError, RecursionError):
            self.search(json.loads(text), is_secret=True)

    def _occurrences(self, text: str) -> list[Span]:
        if not self._sought:
            return []
        spans = _find_each(text, self._sought) if len(self._sought) <= _FEW_SECRETS else self._find_by_prefix(text)
        return [span for span in spans if span[1] - span[0] >= _SHORTEST_INSIDE_A_WORD or _is_word(text, *span)]

    def _find_by_prefix(self, text: str) -> Iterator[Span]:
        for start in range(len(text) - _SHORTEST_SOUGHT + 1):
            for length in self._lengths.get(text[start : start + _SHORTEST_SOUGHT], ()):
                if start + length <= len(text) and text[start : start + length] in self._sought:
                    yield start, start + length


def _find_each(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    for secret in secrets:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            yield start, end


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_word(text: str, start: int, end: int) -> bool:
    return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()


def _replaced(text: str, spans: list[Span], distinct: bool) -> str:
    if not spans:
        return text
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    parts, position = [], 0
    for start, end in merged:
        parts += [text[position:start], distinct_mask(text[start:end]) if distinct else MASK]
        position = end
    return "".join([*parts, text[position:]])
