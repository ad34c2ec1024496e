"""The outermost middleware: probes, request ids, the request log, and what happens without a database."""

import logging
import re
import secrets
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string

from console import health
from console.logs import REQUEST_ID, request_id, route_of
from recovery.api import problems
from recovery.services.counters import count_permit
from recovery.services.restores import check_new_session

HEADER = "X-Request-ID"
PERMITS = f"{problems.ROOT}permits"

Handler = Callable[[HttpRequest], HttpResponseBase]

logger = logging.getLogger(__name__)
_usable_id = re.compile(r"[A-Za-z0-9._-]{8,64}").fullmatch


def observed(get_response: Handler) -> Handler:
    """Probes are answered here, since a load balancer knows neither the console's host name nor its TLS."""

    def answer(request: HttpRequest) -> HttpResponseBase:
        if probe := health.PROBES.get(request.path_info):
            return _as_asked(request, probe(request))
        given, started = request.META.get("HTTP_X_REQUEST_ID", ""), time.perf_counter()
        request.META[REQUEST_ID] = id = given if _usable_id(given) else secrets.token_hex(8)
        outer = request_id.set(id)
        try:
            response = _as_asked(request, get_response(request))
            response[HEADER] = id
            _note(request, response.status_code, time.perf_counter() - started)
            return response
        finally:
            request_id.reset(outer)

    return answer


def _as_asked(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Django leaves a HEAD's body for the server to drop, and gunicorn logs a warning each time that it does."""
    if request.method == "HEAD" and isinstance(response, HttpResponse):
        response.setdefault("Content-Length", str(len(response.content)))
        response.content = b""
    return response


def _note(request: HttpRequest, status: int, seconds: float) -> None:
    if request.path_info == PERMITS and status == 200:
        count_permit(seconds)
    if logger.isEnabledFor(logging.INFO):
        fields = {"method": request.method, "route": route_of(request), "status": status, "ms": round(seconds * 1e3, 1)}
        logger.info("request", extra={"fields": fields})


class NeedsTheStore:
    """Nothing is answered from a store that is away, or that was restored and is not fenced yet."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            check_new_session()
        except (OperationalError, InterfaceError) as error:
            return _unavailable(request, error)
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _unavailable(request, error) if isinstance(error, OperationalError | InterfaceError) else None


def _unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    response = problems.database_problem(error)
    if not request.path_info.startswith(problems.ROOT):
        response.content, response["Content-Type"] = render_to_string("503.html"), "text/html; charset=utf-8"
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
