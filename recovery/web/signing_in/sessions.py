"""A session ends when its person has been away too long, and at a fixed time after sign-in whatever they do."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.base import SessionBase
from django.contrib.sessions.exceptions import SessionInterrupted
from django.contrib.sessions.middleware import SessionMiddleware
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from recovery.models import User
from recovery.services import sign_ins
from recovery.web.signing_in.addresses import client_address

RENEWALS = 100  # At most so many writes in one idle period, and not one for every page.
SECOND_STEP_SECONDS = 600

_BEGAN, _SEEN, _WAITING = "began", "seen", "waiting"


class Middleware(SessionMiddleware):
    """In the place of Django's, so that a request with a token, which never opens a session, pays nothing."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        session = request.session
        # htmx polls from a page that nobody may be looking at.
        if not session.accessed or session.modified or "HX-Request" in request.headers or not _is_due(session):
            return super().process_response(request, response)
        renew(session)
        try:
            return super().process_response(request, response)
        except (DatabaseError, SessionInterrupted):
            return response  # The page is good, and the next one renews the session, if it still exists.


def _is_due(session: SessionBase) -> bool:
    since = timezone.now().timestamp() - session.get(_SEEN, 0)
    return auth.SESSION_KEY in session and since >= settings.RECOVERY_SESSION_IDLE.total_seconds() / RENEWALS


def renew(session: SessionBase) -> None:
    now = timezone.now()
    session[_SEEN] = now.timestamp()
    began = datetime.fromtimestamp(session.setdefault(_BEGAN, now.timestamp()), UTC)
    session.set_expiry(min(now + settings.RECOVERY_SESSION_IDLE, began + settings.RECOVERY_SESSION_LIFE))


def begin(request: HttpRequest, user: User, method: str) -> None:
    sign_ins.record_sign_in(user, method=method, address=client_address(request))
    request.session.flush()
    auth.login(request, user)
    renew(request.session)


def end(request: HttpRequest) -> None:
    user = request.user if isinstance(request.user, User) else None
    auth.logout(request)
    if user:
        sign_ins.record_sign_out(user, address=client_address(request))


def await_second_step(request: HttpRequest, user: User, onward: str) -> None:
    end(request)
    request.session[_WAITING] = {"user": user.pk, "hash": user.get_session_auth_hash(), "onward": onward}
    request.session.set_expiry(timezone.now() + timedelta(seconds=SECOND_STEP_SECONDS))


def awaited(request: HttpRequest) -> tuple[User | None, str]:
    """Who has given their password, if it still holds, and where they were going."""
    waiting: dict[str, Any] = request.session.get(_WAITING, {})
    user = User.objects.filter(pk=waiting.get("user", 0), is_active=True).first()
    return (user, waiting["onward"]) if user and user.get_session_auth_hash() == waiting["hash"] else (None, "")


def onward(request: HttpRequest) -> str:
    """Where to go once signed in: never to another site."""
    wanted = request.POST.get("next") or request.GET.get("next", "")
    safe = url_has_allowed_host_and_scheme(wanted, {request.get_host()}, require_https=request.is_secure())
    return wanted if safe and wanted.isprintable() else "/"
