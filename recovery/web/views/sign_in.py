"""Signing in with a password, a second step or the provider, and signing out."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from recovery.domain.errors import Refused
from recovery.models import User
from recovery.services import authenticators
from recovery.web.forms import CodeForm, SignInForm
from recovery.web.signing_in import lockout, sessions
from recovery.web.views import two_step

MISMATCH = "That user name and password do not match."
STATUSES = {"wrong_password": 200, "locked_out": 429, "provider_failed": 502, "stale": 400, "wrong_code": 400}


@login_not_required
@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def login(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _first_page(request)
    if not (form := SignInForm(request.POST)).is_valid():
        return _first_page(request, Refused("wrong_password", MISMATCH))
    try:
        user = lockout.check_password(request, form.cleaned_data["username"], form.cleaned_data["password"], MISMATCH)
    except Refused as refusal:
        return _first_page(request, refusal)
    return after_password(request, user, sessions.onward(request))


def after_password(request: HttpRequest, user: User, onward: str) -> HttpResponse:
    if user.has_authenticator or settings.RECOVERY_REQUIRE_TOTP:
        sessions.await_second_step(request, user, onward)
        return redirect("second_step")
    sessions.begin(request, user, "password")
    return HttpResponseRedirect(onward)


def _first_page(request: HttpRequest, error: Refused | None = None) -> HttpResponse:
    form = SignInForm(initial={"username": request.POST.get("username")})
    context = {"form": form, "error": error, "next": sessions.onward(request), "provider": settings.RECOVERY_OIDC}
    return render(request, "accounts/login.html", context, status=_status(error))


def _status(error: Refused | None) -> int:
    return STATUSES.get(error.code, 403) if error else 200


@login_not_required
@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def second_step(request: HttpRequest) -> HttpResponse:
    user, onward = sessions.awaited(request)
    if not user:
        return redirect("login")
    if not user.has_authenticator:
        return two_step.enrol_to_sign_in(request, user, onward)
    form, error = CodeForm(request.POST or None), None
    if form.is_valid():
        try:
            with lockout.guessing(request, user.username, "code"):
                kind = authenticators.spend_code(user, form.cleaned_data["code"])
        except Refused as refusal:
            error = refusal
        else:
            sessions.begin(request, user, f"password and {kind}")
            if kind == "recovery code":
                user.refresh_from_db()
                messages.success(request, f"Recovery codes left: {len(user.authenticator.recovery_hashes)}.")
            return HttpResponseRedirect(onward)
    context = {"form": CodeForm(), "error": error}
    return render(request, "accounts/second_step.html", context, status=_status(error))


@login_not_required
@never_cache
@require_GET
def provider(request: HttpRequest, provider_id: str, returning: bool = False) -> HttpResponse:
    """Reached by a link, since the pages' policy lets no form lead to another site."""
    if not settings.RECOVERY_OIDC:
        raise Http404
    from recovery.web.signing_in import oidc

    try:
        return (oidc.come_back if returning else oidc.leave)(request, provider_id)
    except Refused as refusal:
        return _first_page(request, refusal)


@login_not_required
@require_POST
def logout(request: HttpRequest) -> HttpResponse:
    sessions.end(request)
    return redirect("login")


routes = [
    path("login/", login, name="login"),
    path("login/code/", second_step, name="second_step"),
    path("login/oidc/", provider, {"provider_id": "oidc"}, name="provider"),
    # allauth finds this one by its name.
    path("login/oidc/callback/", provider, {"provider_id": "oidc", "returning": True}, name="openid_connect_callback"),
    path("logout/", logout, name="logout"),
    path("two-step/", two_step.own, name="two_step"),
]
