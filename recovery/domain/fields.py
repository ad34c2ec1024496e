"""Checks for the fields of records and policy. Each returns the value in its one normal form, or raises BadInput."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from recovery.domain.errors import BadInput
from recovery.domain.spelling import fold, is_slip, normal, resembles
from recovery.domain.times import format_time, parse_time
from recovery.domain.values import Json, JsonObject, as_text, did_you_mean, same

Field = Callable[[Json], Any]
Shape = dict[str, Field]  # A name that ends in `?` is optional.

MAX_NAME_LENGTH = 400
MAX_NAME_BYTES = 1200  # Two names must fit in one entry of a PostgreSQL index.
MAX_POSITION = 2**31 - 1
MAX_AMOUNT = 10**18

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PLAIN_NAME = re.compile(rf"[!-~]{{1,{MAX_NAME_LENGTH}}}")
_NUMBER = re.compile(r"\+?\d{1,30}(\.\d{1,30})?([eE][+-]?\d{1,3})?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# No verdict depends on these, so a field that only looks like one of them is kept as it is.
_INFORMATIVE = frozenset({"reason", "result", "error", "source", "inputs", "framework"})
_LONGEST_KEY = 64
_KEYS_REMEMBERED = 512


def anything(value: Json) -> Json:
    return value


def nullable(value: Json) -> Json:
    """Like `anything`, but in a shape null is a value here and not an absence."""
    return value


def text(value: Json) -> str:
    return unicodedata.normalize("NFC", as_text(value))


def exact_text(value: Json) -> str:
    """Text that is compared with another system's, and so is left as it is."""
    return as_text(value)


def name(value: Json) -> str:
    if isinstance(value, str) and _PLAIN_NAME.fullmatch(value):
        return value
    return exact_name(normal(value) if isinstance(value, str) else value)


def exact_name(value: Json) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadInput("must be text")
    result = as_text(value)
    if not result.strip():
        raise BadInput("must not be empty")
    if len(result) > MAX_NAME_LENGTH or len(result.encode(errors="replace")) > MAX_NAME_BYTES:
        raise BadInput(f"is longer than the limit of {MAX_NAME_LENGTH} characters or {MAX_NAME_BYTES} bytes")
    if not result.isprintable() and _CONTROL.search(result):
        raise BadInput("must not hold control characters, such as a tab or a line break")
    return result


def sha256(value: Json) -> str:
    return name(value).lower()


def boolean(value: Json) -> bool:
    word = normal(str(value)).lower() if isinstance(value, str | int) else ""
    if word not in _BOOLEANS:
        raise BadInput("must be true or false")
    return _BOOLEANS[word]


def amount(value: Json) -> int | float:
    number = _number(value)
    if number is None or not 0 <= number <= MAX_AMOUNT:
        raise BadInput("must be a number from 0 to 10^18, written like 1200 or 0.5")
    return number


def position(value: Json) -> int:
    number = _number(value)
    if number is None or not 1 <= number <= MAX_POSITION or number % 1:
        raise BadInput(f"must be a whole number from 1 to {MAX_POSITION}")
    return int(number)


def _number(value: Json) -> int | float | None:
    if isinstance(value, str):
        match = _NUMBER.fullmatch(normal(value))
        return match and (float(match[0]) if match.lastindex else int(match[0]))
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def time(value: Json) -> str:
    return format_time(parse_time(value))


def one_of(*choices: str) -> Field:
    by_fold = {fold(choice): choice for choice in choices}

    def check(value: Json) -> str:
        given = as_text(value)
        if fold(given) not in by_fold:
            raise BadInput(f"must be one of {', '.join(choices)}{did_you_mean(given, choices)}")
        return by_fold[fold(given)]

    return check


def list_of(item: Field) -> Field:
    def check(value: Json) -> list[Any]:
        if not isinstance(value, list):
            raise BadInput("must be a list, in square brackets")
        return [within(f"item {index}", item, each) for index, each in enumerate(value, 1)]

    return check


names = list_of(name)


def mapping_of(item: Field) -> Field:
    def check(value: Json) -> JsonObject:
        given: JsonObject = {}
        for key, each in table(value).items():
            _put(given, normal(key), each)
        return {key: within(f"`{key}`", item, each) for key, each in given.items()}

    return check


def table(value: Json) -> JsonObject:
    if not isinstance(value, dict):
        raise BadInput("must be an object of names and values")
    return value


def shaped(
    shape: Shape, *, bare: str | None = None, closed: bool = False, others: Field = anything
) -> Callable[[Json], JsonObject]:
    """An object with these fields, and `others` unless it is `closed`. Plain text stands for its `bare` field."""
    return _Shaped(shape, bare, closed, others).check


class _Shaped:
    def __init__(self, shape: Shape, bare: str | None, closed: bool, others: Field) -> None:
        self.known = {key.removesuffix("?"): field for key, field in shape.items()}
        self.required = [key for key in shape if not key.endswith("?")]
        self.bare = bare
        self.closed = closed
        self.others = others
        self.by_fold = {fold(key): key for key in self.known}
        self.guarded = [key for key in self.known if key not in self.required and key not in _INFORMATIVE]
        self._as_spelt = set(self.known)  # And the other keys met so far that resemble none of them.
        self.meaning = lru_cache(maxsize=_KEYS_REMEMBERED)(self._meaning)

    def check(self, value: Json) -> JsonObject:
        given = {self.bare: value} if self.bare and isinstance(value, str) else table(value)
        if not given.keys() <= self._as_spelt:
            given = self._respelt(given)
        result = {}
        for key, each in given.items():
            field = self.known.get(key, self.others)
            if (each is None and field is not nullable) or (each == "" and self._may_be_blank(key)):
                continue
            try:
                result[key] = field(each)
            except BadInput as error:
                raise BadInput(f"`{key}`: {error.cause}") from None
        for key in self.required:
            if key not in result:
                raise BadInput(missing(key, (other for other in given if other not in self.known)))
        return result

    def _may_be_blank(self, key: str) -> bool:
        """Some languages write an absent text as an empty one. In a policy that is more likely a mistake."""
        return not self.closed and key not in self.required and self.known.get(key) in (name, exact_name)

    def _respelt(self, given: JsonObject) -> JsonObject:
        result: JsonObject = {}
        slips = []
        for key, each in given.items():
            if key not in self.known:
                key, slip_for = self.meaning(key) if len(key) <= _LONGEST_KEY else (key, None)
                if self.closed and key not in self.known:
                    hint = f"; did you mean `{slip_for}`?" if slip_for else did_you_mean(key, self.known)
                    raise BadInput(f"unknown key `{key}`{hint or '; the keys here are ' + ', '.join(self.known)}")
                if slip_for and each is not None:
                    slips.append((key, slip_for))
            _put(result, key, each)
        for key, meant in slips:
            if meant not in result:
                raise BadInput(f'unknown field `{key}`; did you mean `{meant}`? If not, add "{meant}": null beside it')
        return result

    def _meaning(self, key: str) -> tuple[str, str | None]:
        """The key as the shape spells it, and the optional key that it may be a slip for."""
        if known := self.by_fold.get(fold(key)):
            return known, None
        slip_for = next((meant for meant in self.guarded if is_slip(key, meant)), None)
        if not (slip_for or self.closed) and len(self._as_spelt) < _KEYS_REMEMBERED:
            self._as_spelt.add(key)
        return key, slip_for


def missing(key: str, others: Iterable[str]) -> str:
    """What to say of a required key, given the unknown keys beside it."""
    other = next((other for other in others if resembles(other, key)), None)
    return f"`{key}` is missing" + (f"; is `{other}` meant to be it?" if other else "")


def _put(fields: JsonObject, key: str, value: Json) -> None:
    if fields.get(key) is None:
        fields[key] = value
    elif value is not None and not same(fields[key], value):
        raise BadInput(f"`{key}` is given twice, in two spellings and with different values")


def within(place: str, field: Field, value: Json) -> Any:
    try:
        return field(value)
    except BadInput as error:
        raise BadInput(f"{place}: {error.cause}") from None
