"""Puts the current call's stamp where the console's look-up will search for it. Call these inside a protected tool."""

from collections.abc import Mapping
from email.message import Message
from email.utils import parseaddr
from typing import Any, TypeVar

from recovery_client.context import stamp
from recovery_client.errors import UsageError

_Message = TypeVar("_Message", bound=Message)


def stripe(params: Mapping[str, Any], *, key: str = "action_id") -> tuple[Any, Any]:
    """The parameters and the options of a request: `client.v1.refunds.create(*stamps.stripe({...}))`.

    Stripe's lists do not show idempotency keys, so the stamp goes into the metadata too.
    """
    metadata = {**(params.get("metadata") or {}), key: stamp()}
    return {**params, "metadata": metadata}, {"idempotency_key": stamp()}


def s3(*, overwrite: bool = False, **params: Any) -> dict[str, Any]:
    """The arguments of an upload: `client.put_object(**stamps.s3(Bucket=..., Key=..., Body=...))`.

    Unless `overwrite` is true, the store refuses to replace an object, and so refuses a repeat.
    """
    metadata = {name: value for name, value in (params.get("Metadata") or {}).items() if name.lower() != "action-id"}
    guard = {} if overwrite or "IfMatch" in params else {"IfNoneMatch": "*"}
    checksum = {} if any(name.startswith("Checksum") for name in params) else {"ChecksumAlgorithm": "SHA256"}
    return guard | checksum | params | {"Metadata": metadata | {"action-id": stamp()}}


def email(message: _Message, *, domain: str | None = None) -> _Message:
    """Sets the Message-ID, and a header of its own for providers that replace the Message-ID."""
    domain = domain or parseaddr(str(message.get("From", "")))[1].partition("@")[2]
    if not domain:
        raise UsageError("set the message's From before stamping it, or give `domain`")
    for name, value in (("Message-ID", f"<{stamp()}@{domain.encode('idna').decode()}>"), ("X-Action-Id", stamp())):
        del message[name]
        message[name] = value
    return message


def github(body: str | None = None) -> str:
    """The body of an issue or a comment, ending in a marker that GitHub does not display."""
    marker = f"<!-- action-id: {stamp()} -->"
    return f"{body}\n\n{marker}" if body else marker


def http(
    headers: Mapping[str, str] | None = None, *, name: str = "Idempotency-Key", quoted: bool = False
) -> dict[str, str]:
    """A request's headers. Give `quoted` for a service that wants the key as a quoted string."""
    others = {each: value for each, value in (headers or {}).items() if each.lower() != name.lower()}
    return others | {name: f'"{stamp()}"' if quoted else stamp()}


def sql(row: Mapping[str, Any], *, column: str = "action_stamp") -> dict[str, Any]:
    """The named parameters of an INSERT. Make the column UNIQUE, so that the database refuses a repeat."""
    return {**row, column: stamp()}
