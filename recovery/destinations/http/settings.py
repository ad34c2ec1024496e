"""The settings of every kind that speaks HTTP."""

from recovery.destinations.base import is_loopback, split_url
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.values import Json, JsonObject

DEFAULT_MAX_PAGES = 20


def base_url(value: Json) -> str:
    url = split_url(value)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise BadInput("must start with https:// or http:// and a host")
    if url.username is not None or url.query or url.fragment:
        raise BadInput("must not hold a user, a query or a fragment")
    return url.geturl().rstrip("/")


TRANSPORT: f.Shape = {"allow_plain_http?": f.boolean, "ca_file?": f.name, "max_bytes?": f.position}


def require_https(settings: JsonObject) -> None:
    url = split_url(settings["url"])
    if url.scheme == "http" and not is_loopback(url.hostname or "") and not settings.get("allow_plain_http"):
        raise BadInput("`url`: must use https, unless it is loopback or `allow_plain_http` is true")
