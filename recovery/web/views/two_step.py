"""Setting up one's own authenticator app and recovery codes."""

from typing import cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from recovery.domain.errors import BadInput, Refused
from recovery.models import User
from recovery.services import authenticators
from recovery.web.forms import NOT_CURRENT, CodeForm, ProofForm
from recovery.web.http import Context
from recovery.web.signing_in import lockout, sessions


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def own(request: HttpRequest) -> HttpResponse:
    user, form = cast(User, request.user), ProofForm(request.POST or None)
    context: Context = {"form": form, "required": settings.RECOVERY_REQUIRE_TOTP}
    if user.by_provider:
        return render(request, "accounts/by_provider.html")
    if form.is_valid():
        try:
            return _change(request, user, **form.cleaned_data)
        except (BadInput, Refused) as error:
            context["error"] = error
    if not user.has_authenticator:
        context |= _offer(request, user)
    return render(request, "accounts/two_step.html", context, status=400 if request.method == "POST" else 200)


def _change(request: HttpRequest, user: User, *, current: str, code: str) -> HttpResponse:
    lockout.check_password(request, user.username, current, NOT_CURRENT)
    if "offered" in request.POST or not user.has_authenticator:
        codes = authenticators.enrol(user, offered=request.POST.get("offered", ""), code=code)
        update_session_auth_hash(request, user)
        return _codes(request, codes, "/")
    with lockout.guessing(request, user.username, "code"):
        authenticators.spend_code(user, code)
    if "remove" not in request.POST:
        return _codes(request, authenticators.renew_codes(user), "/")
    authenticators.remove_own(user)
    if settings.RECOVERY_REQUIRE_TOTP:
        sessions.await_second_step(request, user, "/")
        return redirect("second_step")
    messages.success(request, "Two-step sign-in is off.")
    return redirect("two_step")


def enrol_to_sign_in(request: HttpRequest, user: User, onward: str) -> HttpResponse:
    """Where every local account must have a second step, one that has none gets no further than this."""
    form = CodeForm(request.POST or None)
    context: Context = {"form": form}
    if form.is_valid():
        try:
            codes = authenticators.enrol(user, offered=request.POST.get("offered", ""), code=form.cleaned_data["code"])
        except (BadInput, Refused) as error:
            context["error"] = error
        else:
            sessions.begin(request, user, "password and code")
            return _codes(request, codes, onward)
    status = 400 if request.method == "POST" else 200
    return render(request, "accounts/enrol.html", context | _offer(request, user), status=status)


def _codes(request: HttpRequest, codes: list[str], onward: str) -> HttpResponse:
    return render(request, "accounts/recovery_codes.html", {"codes": codes, "onward": onward})


def _offer(request: HttpRequest, user: User) -> Context:
    """After a mistyped code the same key is shown, since the app has it already."""
    import qrcode  # It brings an imaging library with it, which no other page should wait for.

    try:
        key, uri = authenticators.key_and_uri(user, offered := request.POST.get("offered", ""))
    except Refused:
        key, uri = authenticators.key_and_uri(user, offered := authenticators.offer(user))
    picture = qrcode.QRCode()
    picture.add_data(uri)
    rows = picture.get_matrix()
    squares = "".join(f"M{x} {y}h1v1h-1z" for y, row in enumerate(rows) for x, dark in enumerate(row) if dark)
    spaced = " ".join(key[start : start + 4] for start in range(0, len(key), 4))
    return {"offered": offered, "key": spaced, "squares": squares, "side": len(rows)}
