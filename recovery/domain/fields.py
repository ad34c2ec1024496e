"""Checks for the fields of records and policy. Each returns the value in its one normal form, or raises BadInput."""

import math
import re
from collections.abc import Callable
from typing import Any

from recovery.domain.errors import BadInput
from recovery.domain.times import format_time, parse_time
from recovery.domain.values import Json, JsonObject, as_text, did_you_mean

Field = Callable[[Json], Any]
Shape = dict[str, Field]  # A name that ends in `?` is optional.

MAX_NAME_LENGTH = 400
MAX_POSITION = 2**31 - 1

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def anything(value: Json) -> Json:
    return value


def nullable(value: Json) -> Json:
    """Like `anything`, but in a shape null is a value here and not an absence."""
    return value


def text(value: Json) -> str:
    return as_text(value)


def name(value: Json) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadInput("must be text")
    result = as_text(value)
    if not result.strip():
        raise BadInput("must not be empty")
    if len(result) > MAX_NAME_LENGTH:
        raise BadInput(f"is longer than the limit of {MAX_NAME_LENGTH} characters")
    if _CONTROL.search(result):
        raise BadInput("must not hold control characters")
    return result


def sha256(value: Json) -> str:
    return name(value).lower()


def boolean(value: Json) -> bool:
    if not isinstance(value, bool):
        raise BadInput("must be true or false")
    return value


def amount(value: Json) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise BadInput("must be a number, zero or more")
    return value


def position(value: Json) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= MAX_POSITION or value % 1:
        raise BadInput(f"must be a whole number from 1 to {MAX_POSITION}")
    return int(value)


def time(value: Json) -> str:
    return format_time(parse_time(value))


def one_of(*choices: str) -> Field:
    def check(value: Json) -> str:
        if value not in choices:
            raise BadInput(f"must be one of {', '.join(choices)}{did_you_mean(as_text(value), choices)}")
        return str(value)

    return check


def list_of(item: Field) -> Field:
    def check(value: Json) -> list[Any]:
        if not isinstance(value, list):
            raise BadInput("must be a list")
        return [within(f"item {index}", item, each) for index, each in enumerate(value, 1)]

    return check


names = list_of(name)


def mapping_of(item: Field) -> Field:
    def check(value: Json) -> JsonObject:
        return {key: within(f"`{key}`", item, each) for key, each in table(value).items()}

    return check


def table(value: Json) -> JsonObject:
    if not isinstance(value, dict):
        raise BadInput("must be an object of names and values")
    return value


def shaped(shape: Shape, *, bare: str | None = None, closed: bool = False) -> Callable[[Json], JsonObject]:
    """An object with these fields. Others are kept unless it is `closed`; plain text stands for its `bare` field."""
    known = {key.removesuffix("?"): field for key, field in shape.items()}
    required = [key for key in shape if not key.endswith("?")]

    def check(value: Json) -> JsonObject:
        given = {bare: value} if bare and isinstance(value, str) else table(value)
        result = {}
        for key, each in given.items():
            field = known.get(key)
            if field is None:
                if closed:
                    raise BadInput(f"unknown key `{key}`{did_you_mean(key, known)}")
                result[key] = each
            elif each is not None or field is nullable:
                result[key] = within(f"`{key}`", field, each)
        for key in required:
            if key not in result:
                misspelt = next((other for other in given if other not in known and did_you_mean(other, [key])), None)
                raise BadInput(f"`{key}` is missing" + (f"; is `{misspelt}` meant to be it?" if misspelt else ""))
        return result

    return check


def within(place: str, field: Field, value: Json) -> Any:
    try:
        return field(value)
    except BadInput as error:
        raise BadInput(f"{place}: {error.cause}") from None
