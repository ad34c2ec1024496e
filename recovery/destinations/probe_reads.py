"""How each kind reads one value. Policy gives the read; a run's names enter it only encoded, or as parameters."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from recovery.destinations.base import Access, Account
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.http import Http
from recovery.destinations.http.templates import check_template, decoded_path, placeholders, refuse_dots
from recovery.destinations.s3 import S3
from recovery.destinations.sql import Sql, check_column, check_row, check_table
from recovery.destinations.sql.search import as_json, read_control, select
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING, is_masked, pick
from recovery.domain.values import Json, JsonObject, did_you_mean

Values = Mapping[str, str]

_S3_HEADERS = {"etag": "ETag", "version_id": "x-amz-version-id", "size": "Content-Length"}
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Read:
    shape: Callable[[Collection[str]], f.Shape]  # Given the placeholders that may be used.
    read: Callable[[Any, JsonObject, Values, Access], Json]


def _template(value: Json, allowed: Collection[str]) -> Json:
    for name in placeholders(value) if isinstance(value, str) else ():
        if name not in allowed:
            raise BadInput(f"{{{name}}} is not one of {', '.join(allowed)}{did_you_mean(name, allowed)}")
    return value


def _fill(template: str, values: Values, encode: Callable[[str], str] = str) -> str:
    if masked := [name for name in placeholders(template) if is_masked(values[name])]:
        raise Unaskable(f"{{{masked[0]}}} is masked, so it cannot be read by")
    return _PLACEHOLDER.sub(lambda found: encode(values[found[1]]), template)


def _http_shape(allowed: Collection[str]) -> f.Shape:
    def path(value: Json) -> Json:
        check_template(_PLACEHOLDER.sub("{stamp}", _template(f.name(value), allowed)))
        return f.name(value)

    return {"path": path, "value": f.name}


def _read_http(kind: Http, read: JsonObject, values: Values, access: Access) -> Json:
    from recovery.destinations.http import search
    from recovery.destinations.http.client import Forbidden

    path = _fill(read["path"], values, lambda value: quote(value, safe=""))
    refuse_dots(decoded_path(path))
    with kind.connect(access) as client:
        if controlled := "control" in kind.settings:
            search.read_control(client, kind.settings).confirmed()
        try:
            reply = client.get(kind.settings["url"] + path)
        except Forbidden as error:
            # The credential has just worked, so this is about the one object.
            raise Unreadable(str(error), fault="" if controlled else error.fault) from None
    if reply.status != 200:
        raise Unreadable("HTTP 404 Not Found")
    if reply.cached:
        raise Unreadable(search.CACHED)
    if reply.body is MISSING or (value := pick(reply.body, read["value"])) is MISSING:
        raise Unreadable(f"the reply has no `{read['value']}`")
    return value


def _sql_shape(allowed: Collection[str]) -> f.Shape:
    def where(value: Json) -> JsonObject:
        return {column: _template(each, allowed) for column, each in check_row(value).items()}

    return {"table": check_table, "where": where, "value": check_column}


def _read_sql(kind: Sql, read: JsonObject, values: Values, access: Access) -> Json:
    where = {name: _fill(each, values) if isinstance(each, str) else each for name, each in read["where"].items()}
    with kind.connect(access) as database:
        if control := kind.settings.get("control"):
            Account("", read_control(database, control)).confirmed()
        rows = select(database, read["table"], [read["value"]], where, 2)
    if len(rows) != 1:
        raise Unreadable(f"{'more than one row' if rows else 'no row'} of {read['table']} matches")
    return as_json(rows[0][0])


def _s3_shape(allowed: Collection[str]) -> f.Shape:
    def field(value: Json) -> str:
        if f.name(value) not in (*_S3_HEADERS, "sha256") and not re.fullmatch(r"metadata\.[\w-]+", f.name(value)):
            raise BadInput(f"must be one of {', '.join(_S3_HEADERS)}, sha256 or metadata.NAME")
        return f.name(value)

    return {"key": lambda value: _template(f.exact_name(value), allowed), "value": field}


def _read_s3(kind: S3, read: JsonObject, values: Values, access: Access) -> Json:
    key, field = _fill(read["key"], values), read["value"]
    refuse_dots(key)
    with kind.connect(access) as bucket:
        bucket.control().confirmed()
        if (headers := bucket.head(key)) is None:
            raise Unreadable("there is no such object")
        content = bucket.content(key, etag=headers.get("ETag")) if field == "sha256" else None
        if bucket.cached:
            raise Unreadable("the reply came from a cache")
    if content is not None:
        return hashlib.sha256(content).hexdigest()
    if (value := headers.get(_S3_HEADERS.get(field) or field.replace("metadata.", "x-amz-meta-", 1))) is None:
        raise Unreadable(f"the object has no `{field}`")
    return int(value) if field == "size" else value.strip('"') if field == "etag" else value


READS = {"http": Read(_http_shape, _read_http), "sql": Read(_sql_shape, _read_sql), "s3": Read(_s3_shape, _read_s3)}
