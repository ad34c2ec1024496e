"""Reading a request's body, within the limits and whatever content type it names."""

import codecs
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, TypeVar

import msgspec
from rest_framework.request import Request

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.domain.records import Record
from recovery.domain.values import MAX_DEPTH
from recovery.readers.journal import parse_body
from recovery.readers.limits import MIB, too_large

T = TypeVar("T")

MAX_BODY_BYTES = 4 * MIB
MAX_BATCH_RECORDS = 1000

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=fields.MAX_NAME_LENGTH)]


def check_length(request: Request, limit: int) -> None:
    """Refuses a body by its stated length, before any of it is read."""
    if stated_length(request) > limit:
        raise _too_large(limit)


def stated_length(request: Request) -> int:
    try:
        return int(request.META.get("CONTENT_LENGTH") or 0)
    except ValueError:
        raise BadInput("the Content-Length header is not a number") from None


def read_bytes(request: Request) -> bytes:
    if length := stated_length(request):
        data = request._request.read()
        if len(data) < length:  # Its whole lines would otherwise pass for the whole batch.
            raise BadInput("the body is shorter than its Content-Length")
    else:
        data = _read_chunks(request)
    if not data.strip():
        raise BadInput("the request has no body")
    return data


def _read_chunks(request: Request) -> bytes:
    """Django takes a body of unstated length for an empty one."""
    if "HTTP_TRANSFER_ENCODING" not in request.META:
        return b""
    if not request.META.get("wsgi.input_terminated"):
        raise Refused("length_required", "This server needs a Content-Length header.")
    try:
        data: bytes = request.META["wsgi.input"].read(MAX_BODY_BYTES + 1)
    except OSError:
        raise BadInput("the body was cut short") from None
    if len(data) > MAX_BODY_BYTES:
        raise _too_large(MAX_BODY_BYTES)
    return data


def _too_large(limit: int) -> Refused:
    return Refused("too_large", str(too_large("the body", limit)))


def read_json(request: Request, shape: type[T]) -> T:
    return decode_json(read_bytes(request), shape)


def decode_json(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=shape)
    except msgspec.DecodeError as error:
        raise BadInput(str(error)) from None
    except UnicodeError:
        raise BadInput("the body is not UTF-8") from None
    except RecursionError:
        raise BadInput(f"values are nested deeper than the limit of {MAX_DEPTH} levels") from None


def read_records(request: Request) -> list[Record]:
    return batch(record for _, record in parse_body(read_bytes(request)))


def batch(records: Iterable[Record]) -> list[Record]:
    taken = list(islice(records, MAX_BATCH_RECORDS + 1))
    if len(taken) > MAX_BATCH_RECORDS:
        raise Refused("too_large", f"the batch is larger than the limit of {MAX_BATCH_RECORDS:,} records")
    return taken


def name(field: str, value: str) -> str:
    """In the form that records give it, so that the same spelling finds the same thing."""
    return str(fields.within(f"`{field}`", fields.name, value))
