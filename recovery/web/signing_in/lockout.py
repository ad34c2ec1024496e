"""Puts each guess of a password or a code before django-axes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from axes.handlers.proxy import AxesProxyHandler
from axes.helpers import get_client_username
from django.conf import settings
from django.http import HttpRequest

from recovery.domain.errors import Refused
from recovery.models import User
from recovery.services import sign_ins
from recovery.web.signing_in.addresses import client_address


class Handler(AxesDatabaseHandler):
    def get_failures(self, request: HttpRequest, credentials: dict[str, Any] | None = None) -> int:
        return sign_ins.failures(get_client_username(request, credentials), client_address(request))


@contextmanager
def guessing(request: HttpRequest, typed_name: str, method: str) -> Iterator[None]:
    """A refusal in the block is counted and logged. A lock-out skips both, so nobody can flood the log."""
    credentials = {"username": sign_ins.lockout_name(typed_name)}
    if not AxesProxyHandler.is_allowed(request, credentials):
        raise _locked_out()
    try:
        yield
    except Refused as refusal:
        AxesProxyHandler.user_login_failed(__name__, credentials, _without_input(request))
        locks = not AxesProxyHandler.is_allowed(request, credentials)
        user = User.objects.named(typed_name)
        sign_ins.record_failure(user, refusal, method=method, address=client_address(request), locks=locks)
        raise (_locked_out() if locks else refusal) from None


def check_password(request: HttpRequest, name: str, password: str, wrong: str) -> User:
    with guessing(request, name, "password"):
        user = User.objects.named(name)
        if not user:
            User().set_password(password)  # So that the time taken does not tell which names exist.
        if not (user and user.check_password(password) and user.is_active):
            raise Refused("wrong_password", wrong)
        return user


def _without_input(request: HttpRequest) -> HttpRequest:
    """axes keeps a request's fields and headers, and any of them may hold a secret."""
    bare = HttpRequest()
    bare.META = {name: request.META.get(name, "") for name in ("REMOTE_ADDR", "HTTP_X_FORWARDED_FOR")}
    return bare


def _locked_out() -> Refused:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    return Refused("locked_out", f"Too many attempts have failed. Wait {minutes} min, or ask an admin to unlock you.")
