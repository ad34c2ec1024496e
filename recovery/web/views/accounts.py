"""The first admin, and changing one's own password."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from recovery.domain.errors import BadInput, Refused
from recovery.models import User
from recovery.services import accounts
from recovery.web.forms import NOT_CURRENT, PasswordForm, SetupForm
from recovery.web.signing_in import lockout
from recovery.web.views.sign_in import after_password


@login_not_required
@never_cache
@require_http_methods(["GET", "POST"])
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not accounts.is_setup_token(token):
        return render(request, "accounts/link_used.html", status=404)
    form = SetupForm(request.POST or None)
    if form.is_valid():
        try:
            return after_password(request, accounts.create_first_admin(token=token, **form.cleaned_data), "/")
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
    return render(request, "accounts/setup.html", {"form": form}, status=400 if form.errors else 200)


@require_http_methods(["GET", "POST"])
def password(request: HttpRequest) -> HttpResponse:
    user, form = cast(User, request.user), PasswordForm(request.POST or None)
    if user.by_provider:
        return render(request, "accounts/by_provider.html")
    if form.is_valid():
        try:
            lockout.check_password(request, user.username, form.cleaned_data["current"], NOT_CURRENT)
        except Refused as refusal:
            form.add_error("current", refusal.reason)
    if form.is_valid():
        try:
            user = accounts.set_password(actor=user.actor, name=user.username, password=form.cleaned_data["password"])
        except BadInput as error:
            form.add_error("password", str(error))
        else:
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and you are signed out everywhere else.")
            return redirect("home")
    return render(request, "accounts/password.html", {"form": form}, status=400 if form.errors else 200)
