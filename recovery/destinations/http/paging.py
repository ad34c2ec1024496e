"""The ways in which a service says that there is another page."""

from dataclasses import dataclass
from urllib.parse import quote, unquote, urljoin

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING, pick
from recovery.domain.values import Json, JsonObject, as_text


def _first_page(value: Json) -> int:
    if value not in (0, 1):
        raise BadInput("must be 0 or 1")
    return int(value)


_STYLES: dict[str, f.Shape] = {
    "none": {},
    "link": {},
    "url": {"next": f.name, "omitted_at_end?": f.boolean},
    "cursor": {"next": f.name, "parameter": f.name, "omitted_at_end?": f.boolean},
    "after": {"more": f.name, "parameter": f.name},
    "number": {"parameter": f.name, "first": _first_page},
}


class LostTrack(Exception):
    """There may be another page, but the reply does not say where."""


@dataclass(frozen=True)
class Page:
    url: str
    number: int  # From 0.
    body: Json
    next_link: str | None
    last_id: str | None


def check_paging(value: Json) -> JsonObject:
    style = f.shaped({"style": f.one_of(*_STYLES)}, bare="style")(value)["style"]
    return f.shaped({"style": f.name} | _STYLES[style], bare="style", closed=True)(value)


def first_url(paging: JsonObject, url: str) -> str:
    return _with_parameter(url, paging["parameter"], paging["first"]) if paging["style"] == "number" else url


def next_url(paging: JsonObject, page: Page) -> str | None:
    """Where the next page is, or None after the last."""
    match paging["style"]:
        case "link":
            return page.next_link and urljoin(page.url, page.next_link)
        case "url" if (target := _pointer(paging, page)) is not None:
            return urljoin(page.url, target)
        case "cursor" if (cursor := _pointer(paging, page)) is not None:
            return _with_parameter(page.url, paging["parameter"], cursor)
        case "after" if (more := pick(page.body, paging["more"])) is not False:
            if more is not True or page.last_id is None:
                raise LostTrack
            return _with_parameter(page.url, paging["parameter"], page.last_id)
        case "number" if page.last_id is not None:
            return _with_parameter(page.url, paging["parameter"], paging["first"] + page.number + 1)
    if page.next_link:
        raise LostTrack
    return None


def _pointer(paging: JsonObject, page: Page) -> str | None:
    pointer = pick(page.body, paging["next"])
    # A misspelt field must not make the first page look like the last.
    if pointer is MISSING and not paging.get("omitted_at_end"):
        raise LostTrack
    return None if pointer in (MISSING, None, "") else as_text(pointer)


def _with_parameter(url: str, name: str, value: Json) -> str:
    path, _, query = url.partition("?")
    others = [pair for pair in query.split("&") if pair and unquote(pair.partition("=")[0]) != name]
    return path + "?" + "&".join([*others, f"{quote(name, safe='')}={quote(as_text(value), safe='')}"])
