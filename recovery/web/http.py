"""What every view needs: who is asking, which page they want, and how a refusal is answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Role, User
from recovery.services.downloads import Download

PAGE_SIZE = 50
MAX_DIGITS = 12

Context = dict[str, Any]


def actor_of(request: HttpRequest) -> Actor:
    return cast(User, request.user).actor


def require_anywhere(request: HttpRequest, role: Role) -> Actor:
    """For a page that only one role reads. Whatever changes something is checked by its service."""
    actor = actor_of(request)
    if not actor.has_anywhere(role):
        raise PermissionDenied(f"This needs the {role} role.")
    return actor


def status_of(error: BadInput | Refused) -> int:
    """The status of the page that shows this error. A wrong role gets no such page."""
    if isinstance(error, BadInput):
        return 400
    if error.code == "forbidden":
        raise PermissionDenied(error.reason)
    return 409


def fragment_wanted(request: HttpRequest) -> str:
    """The id of the element that htmx is refreshing, if it is."""
    return request.headers.get("HX-Target", "")


def number(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) <= MAX_DIGITS else default


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    number: int
    has_next: bool


def page_of(rows: QuerySet[Any] | Sequence[Any], wanted: str | None) -> Page:
    """Unlike Django's paginator it never counts the rows, of which there may be a million."""
    page = max(number(wanted, 1), 1)
    found = list(rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE + 1])
    if not found and page > 1:
        return page_of(rows, None)
    return Page(found[:PAGE_SIZE], page, len(found) > PAGE_SIZE)


def attachment(download: Download) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=download.name)
    return HttpResponse(
        download.content, content_type=download.content_type, headers={"Content-Disposition": disposition}
    )
