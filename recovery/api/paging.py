"""Cursor paging. DRF's own counts its way through equal times, so it skips items when a queue shrinks."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Annotated, Any

import msgspec
from django.db.models import Q
from django_filters import FilterSet
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.selectors.filters import MAX_ID

DEFAULT_LIMIT, MAX_LIMIT = 50, 500
PARAMETERS = ("cursor", "limit")

_Cursor = tuple[Annotated[int, msgspec.Meta(ge=0, le=MAX_ID)], str | None]


class Cursors(BasePagination):
    """For rows ordered by id, or by a time and then by id, either way."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        *times, by_id = map(str, queryset.query.order_by)
        limit = _limit(request.query_params.get("limit"))
        if cursor := request.query_params.get("cursor"):
            id, time = _decode(cursor, timed=bool(times))
            queryset = queryset.filter(_beyond(by_id, id, dict.fromkeys(times, time)))
        rows = list(queryset[: limit + 1])
        self.next = None
        if len(rows) > limit:
            last = rows[limit - 1]
            place = msgspec.json.encode([last.pk, getattr(last, times[0].lstrip("-")) if times else None])
            following = urlsafe_b64encode(place).decode().rstrip("=")
            self.next = replace_query_param(request.build_absolute_uri(), "cursor", following)
        return rows[:limit]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        following = {"type": ["string", "null"], "description": "The address of the next page, if there is one."}
        return {"type": "object", "required": ["results", "next"], "properties": {"results": schema, "next": following}}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        limit = {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT}
        return [
            {"name": "cursor", "in": "query", "schema": {"type": "string"}, "description": "From a page's `next`."},
            {"name": "limit", "in": "query", "schema": limit},
        ]


def _beyond(by_id: str, id: int, times: dict[str, datetime | None]) -> Q:
    later = Q(id__lt=id) if by_id.startswith("-") else Q(id__gt=id)
    for column, time in times.items():  # The first term lets the index be used.
        beyond = f"{column[1:]}__lt" if column.startswith("-") else f"{column}__gt"
        later = Q(**{f"{beyond}e": time}) & (Q(**{beyond: time}) | later)
    return later


def _limit(given: str | None) -> int:
    if not given:
        return DEFAULT_LIMIT
    if not (given.isdecimal() and len(given) < 10 and 1 <= int(given) <= MAX_LIMIT):
        raise BadInput(f"`limit` must be a whole number from 1 to {MAX_LIMIT}")
    return int(given)


def _decode(cursor: str, *, timed: bool) -> tuple[int, datetime | None]:
    try:
        id, time = msgspec.json.decode(urlsafe_b64decode(cursor + "=="), type=_Cursor)
        return id, parse_time(time) if timed else None
    except (ValueError, msgspec.DecodeError):
        raise BadInput("`cursor` is not one that this list gave, or is out of date; start again without it") from None


def check_parameters(request: Request, filter_set: type[FilterSet]) -> None:
    """A misspelt filter would otherwise list everything, to a script that may act on all of it."""
    known = [*filter_set.base_filters, *PARAMETERS]
    for name, values in request.query_params.lists():
        if name not in known or len(values) > 1:
            raise BadInput(f"cannot filter by `{name[:80]}`; this list takes one each of {', '.join(known)}")
