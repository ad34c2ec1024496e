"""The one shape of every error: RFC 9457's problem details, with a stable `code`."""

import logging
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from django.core.exceptions import BadRequest, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.core.signals import got_request_exception
from django.db import InterfaceError, OperationalError
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from rest_framework.exceptions import APIException

from recovery.domain.errors import BadInput, Refused

ROOT = "/api/v1/"
CONTENT_TYPE = "application/problem+json"
RETRY_SECONDS = 1

# Any other code is a rule's refusal, which is a 409. A status's first code is its default.
STATUSES = {
    "bad_input": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "length_required": 411,
    "too_large": 413,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
    "busy": 503,
}
_CAUSE = "recovery.api.cause"
_CODES = {status: code for code, status in reversed(STATUSES.items())}
_UNEXPLAINED = {
    400: "The request cannot be read. If its host name is right, list that in RECOVERY_ALLOWED_HOSTS.",
    500: "The console failed, and its log says why. Send the same request again.",
}

logger = logging.getLogger(__name__)


class Problem(msgspec.Struct, omit_defaults=True):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: Annotated[str, msgspec.Meta(description="For people. Its wording may change.")]
    code: Annotated[str, msgspec.Meta(description="For programs. It does not change.")]
    line: Annotated[int | None, msgspec.Meta(description="Of the body, if the cause lies in one line.")] = None


def problem(code: str, detail: str, *, line: int | None = None, retry_after: int = RETRY_SECONDS) -> HttpResponse:
    status = HTTPStatus(STATUSES.get(code, HTTPStatus.CONFLICT))
    detail = detail.encode(errors="backslashreplace").decode()  # It may quote text that is not valid Unicode.
    body = msgspec.json.encode(Problem("about:blank", status.phrase, status.value, detail, code, line))
    response = HttpResponse(body, status=status, content_type=CONTENT_TYPE)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        response["Retry-After"] = retry_after
    return response


def problem_for(error: BaseException | None) -> HttpResponse | None:
    """None if the error is the console's own fault."""
    match error:
        case BadInput():
            return problem("bad_input", str(error), line=error.line)
        case Refused():
            return problem(error.code, error.reason)
        case Http404():
            return problem("not_found", "There is no such thing, or it is outside your workflows.")
        case RequestDataTooBig():
            return problem("too_large", "The body is too large to be read as a form. Name its content type.")
        case MultiPartParserError() | TooManyFieldsSent() | TooManyFilesSent() | BadRequest():
            return problem("bad_input", f"The form or query cannot be read: {error}")
        case UnreadablePostError():
            return problem("bad_input", "The body was cut short.")
        case APIException():
            wait = getattr(error, "wait", None) or RETRY_SECONDS
            return problem(_code(error.status_code), _sentence(error.detail), retry_after=wait)
        case OperationalError() | InterfaceError():
            return database_problem(error)
    return None


def database_problem(error: Exception) -> HttpResponse:
    logger.warning("The database cannot be used: %s", str(error).partition("\n")[0])
    return problem("unavailable", "The console cannot use its database. Send the same request again.")


def _code(status: int) -> str:
    return _CODES.get(status, "bad_input" if status < 500 else "internal_error")


def _sentence(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"`{name}`: {_sentence(each)}" for name, each in detail.items())
    return " ".join(map(_sentence, detail)) if isinstance(detail, list) else str(detail)


@receiver(got_request_exception)
def _remember_the_cause(request: HttpRequest | None = None, **_: Any) -> None:
    """Other middleware can fail too, as when it reads a session, and by then Django keeps only the 500."""
    if request:
        request.META[_CAUSE] = sys.exception()


def middleware(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Reshapes the errors that Django answers by itself, after it has logged them."""

    def answer(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        status = response.status_code
        if status < 400 or not request.path_info.startswith(ROOT) or response.get("Content-Type") == CONTENT_TYPE:
            return response
        known = problem_for(request.META.pop(_CAUSE, None))
        shaped = known or problem(_code(status), _UNEXPLAINED.get(status, response.reason_phrase))
        if "Allow" in response:
            shaped["Allow"] = response["Allow"]
        shaped._has_been_logged = True  # type: ignore[attr-defined]  # Or Django would log it a second time.
        return shaped

    return answer
