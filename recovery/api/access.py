"""Who is asking, and how often they may."""

import threading
from time import monotonic
from typing import TYPE_CHECKING

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from recovery.domain.errors import Refused
from recovery.models import Token, User
from recovery.services.tokens import recognise

if TYPE_CHECKING:
    from rest_framework.views import APIView

RATE_PERIOD_SECONDS = 60


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User | AnonymousUser, Token] | None:
        header = request.META.get("HTTP_AUTHORIZATION", "").split()
        # Another scheme may be a proxy's, in front of a browser's session.
        if not header or header[0].lower() != "bearer":
            return None
        if len(header) != 2:
            raise Refused("unauthenticated", "The token is missing. Write the header as `Authorization: Bearer TOKEN`.")
        token = recognise(header[1])
        return token.user or AnonymousUser(), token


class BrowserSession(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        super().enforce_csrf(request._request)  # type: ignore[arg-type]  # The wrapper would consume the body.


class RateLimit(BaseThrottle):
    """A leaky bucket for each token or signed-in user. It lives in this process, so it costs no query."""

    _empty_at: dict[tuple[str, int], float] = {}
    _lock = threading.Lock()

    def allow_request(self, request: Request, view: "APIView") -> bool:
        caller = ("token", request.auth.pk) if isinstance(request.auth, Token) else ("user", request.user.pk or 0)
        cost, now = RATE_PERIOD_SECONDS / settings.RECOVERY_API_RATE, monotonic()
        with self._lock:
            backlog = max(self._empty_at.get(caller, now) - now, 0) + cost
            self._wait = backlog - RATE_PERIOD_SECONDS
            if self._wait <= 0:
                self._empty_at[caller] = now + backlog
        return self._wait <= 0

    def wait(self) -> float:
        return self._wait
