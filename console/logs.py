"""Logs as JSON lines. They leave the console for other systems, so they hold nothing that an agent or a person sent."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError
from django.http import HttpRequest

from console import environment

REQUEST_ID = "recovery.request_id"

request_id: ContextVar[str] = ContextVar("request_id", default="")


def wants_json(*, default: bool) -> bool:
    given = environment.text("RECOVERY_LOG_FORMAT").lower()
    if given not in ("", "json", "plain"):
        raise ImproperlyConfigured("RECOVERY_LOG_FORMAT must be json or plain")
    return given == "json" if given else default


def route_of(request: HttpRequest) -> str:
    """The pattern and not the path, which may hold a one-time link or a name."""
    return f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        request = getattr(record, "request", None)
        request = request if isinstance(request, HttpRequest) else None
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record, request),
            "process": record.process,
            **getattr(record, "fields", {}),
        }
        # Django logs a failure after the middleware has returned.
        if id := request_id.get() or (request and request.META.get(REQUEST_ID)):
            line["request_id"] = id
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = _error(error)
        return json.dumps(line, default=str)


def _message(record: logging.LogRecord, request: HttpRequest | None) -> str:
    """Libraries fill their messages with addresses and with the texts of errors."""
    if request:
        return f"{request.method} {route_of(request)} was answered with {getattr(record, 'status_code', 'an error')}"
    if record.name == "celery.app.trace" and isinstance(record.args, dict):
        return f"task {record.args.get('name')} failed"
    if record.name == "gunicorn.error" and str(record.msg).startswith("Invalid request"):
        return record.getMessage().partition(": ")[0]  # The rest quotes the request.
    if record.exc_info and not record.name.startswith(("recovery", "console")):
        return str(record.msg)
    return record.getMessage()


def _error(error: BaseException) -> dict[str, Any]:
    """An error's text may quote the value that caused it. One about a connection or a disk does not."""
    frames = traceback.walk_tb(error.__traceback__)
    described: dict[str, Any] = {
        "type": f"{type(error).__module__}.{type(error).__qualname__}",
        "stack": [f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in frames],
    }
    if isinstance(error, OperationalError):
        described["text"] = str(error).partition("\n")[0]
    elif isinstance(error, OSError):
        described["text"] = error.strerror
    return described
