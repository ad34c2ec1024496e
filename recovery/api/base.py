"""What every endpoint shares: JSON out, the limits, the kinds of caller and the shape of errors."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.csrf import csrf_exempt
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from recovery.api import bodies
from recovery.api.access import BearerToken, BrowserSession, RateLimit
from recovery.api.openapi import Operation
from recovery.api.problems import ROOT, problem, problem_for
from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Run, Token, User
from recovery.selectors.runs import runs_visible_to


class Json(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return msgspec.json.encode(data)


class NoChoice(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class Endpoint(APIView):
    kinds: Sequence[Token.Kind] = ()  # Of the tokens that may call it. A browser's session counts as a user token.
    max_body_bytes = bodies.MAX_BODY_BYTES

    authentication_classes: Sequence[type[BaseAuthentication]] = [BearerToken]
    permission_classes = []
    throttle_classes = [RateLimit]
    renderer_classes = [Json]
    content_negotiation_class = NoChoice
    metadata_class = None
    schema = Operation()

    @property
    def default_response_headers(self) -> dict[str, str]:
        allowed = ", ".join(method for method in self.allowed_methods if method != "OPTIONS")
        return {"Allow": allowed, "Cache-Control": "no-store"}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if request.method == "OPTIONS" or request.method not in self.allowed_methods:
            raise MethodNotAllowed(str(request.method))
        bodies.check_length(request, self.max_body_bytes)
        super().initial(request, *args, **kwargs)
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            raise BadInput("the address holds a NUL byte")

    def check_permissions(self, request: Request) -> None:
        if not request.successful_authenticator:
            raise Refused("unauthenticated", "Send a token, in the header `Authorization: Bearer TOKEN`.")
        kind = request.auth.kind if isinstance(request.auth, Token) else Token.Kind.USER
        if kind not in self.kinds:
            raise Refused("forbidden", f"This needs a {' or '.join(self.kinds)} token, not a {kind} token.")

    def handle_exception(self, exc: Exception) -> Any:
        if response := problem_for(exc):
            return response
        raise exc


class PersonEndpoint(Endpoint):
    kinds = [Token.Kind.USER]
    authentication_classes = [BearerToken, BrowserSession]

    @cached_property
    def actor(self) -> Actor:
        token = self.request.auth
        return token.actor if isinstance(token, Token) else cast(User, self.request.user).actor

    def run(self, id: int) -> Run:
        return get_object_or_404(runs_visible_to(self.actor), pk=id)


class RunEndpoint(PersonEndpoint):
    """A drill may call it too. It sees the runs of its own trials, and no others."""

    kinds = [Token.Kind.USER, Token.Kind.DRILL]


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> HttpResponse:
    return problem("not_found", f"There is no such route. None ends in a slash, and {ROOT}docs lists them all.")
