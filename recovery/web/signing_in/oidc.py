"""django-allauth speaks the protocol, and `services.identities` decides whose account it is.

Imported only when a provider is configured.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, cast

from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.providers.base.constants import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from recovery.domain.errors import BadInput, Refused
from recovery.domain.identities import Provider, identity_of
from recovery.services import identities, sign_ins
from recovery.web.signing_in import sessions
from recovery.web.signing_in.addresses import client_address

logger = logging.getLogger(__name__)


def leave(request: HttpRequest, provider_id: str) -> HttpResponse:
    with _talking(request):
        provider = get_adapter().get_provider(request, provider_id)
        response: HttpResponse = provider.redirect(request, AuthProcess.LOGIN, next_url=sessions.onward(request))
        return response


def come_back(request: HttpRequest, provider_id: str) -> HttpResponse:
    with _talking(request):
        response: HttpResponse = views.callback(request, provider_id)
        return response


@contextmanager
def _talking(request: HttpRequest) -> Iterator[None]:
    try:
        with context.request_context(request):
            yield
    except (OSError, KeyError, ValueError, OAuth2Error) as error:  # No answer, or one that is not OpenID Connect.
        raise _failed(error) from None


def _failed(error: object) -> Refused:
    """The error's own text may quote the provider's answer, and with it a token."""
    logger.warning("single sign-on failed with %s: check the RECOVERY_OIDC_ settings", type(error).__name__)
    if isinstance(error, OAuth2Error):
        return Refused("provider_failed", "The provider refused the console's client, or its answer was not valid.")
    return Refused("provider_failed", "The provider cannot be reached, or gave an answer that cannot be used.")


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]  # allauth's hints are partial.
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        """Ends allauth's part, before it could match an account by email or keep the claims."""
        said, address = sociallogin.account.extra_data, client_address(request)
        provider = cast(Provider, settings.RECOVERY_OIDC)
        try:
            identity = identity_of(provider, said.get("id_token", {}), said.get("userinfo", {}))
        except Refused as refusal:
            _refuse(request, refusal)
        try:
            user = identities.admit(identity, address=address)
        except BadInput as error:
            _refuse(request, Refused("provider_failed", f"What the provider says of you cannot be used: {error}"))
        sessions.begin(request, user, "provider")
        raise ImmediateHttpResponse(HttpResponseRedirect(sociallogin.state.get("next", "/")))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> NoReturn:
        if "state" not in (extra_context or {}):  # Anyone can send this, so it is not logged.
            raise Refused("stale", "That sign-in is too old, or began in another browser. Try again.")
        if exception:
            _refuse(request, _failed(exception))
        if error == AuthError.CANCELLED:
            _refuse(request, Refused("denied", "The provider did not let you in, or you cancelled."))
        code = request.GET.get("error", "")
        named = f" ({code})" if code.isascii() and code.isidentifier() and len(code) <= 40 else ""
        _refuse(request, Refused("provider_failed", f"The provider answered with an error{named}."))


def _refuse(request: HttpRequest, refusal: Refused) -> NoReturn:
    sign_ins.record_failure(None, refusal, method="provider", address=client_address(request))
    raise refusal
