"""An admin's pages of users."""

from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role, User
from recovery.selectors import pages
from recovery.services import accounts, authenticators, identities, sign_ins
from recovery.web.admin_forms import AccessForm, NewPasswordForm, UserForm
from recovery.web.http import Context, actor_of, page_of, require_anywhere, status_of


@require_http_methods(["GET", "POST"])
def users(request: HttpRequest) -> HttpResponse:
    form = UserForm(request.POST or None)
    if form.is_valid():
        try:
            added = accounts.add_user(actor=actor_of(request), **form.cleaned_data)
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Added {added.username}.")
            return redirect("users")
    require_anywhere(request, Role.ADMIN)
    context = {"section": "users", "form": form, "page": page_of(pages.users(), request.GET.get("page"))}
    return render(request, "admin/users.html", context, status=400 if form.errors else 200)


def _change(request: HttpRequest, person: User, context: Context) -> str | None:
    form = context["access"] = AccessForm(accounts.access_of(person), request.POST)
    if not form.is_valid():
        return None
    changed = accounts.change_user(actor=actor_of(request), name=person.username, **form.arguments())
    return "Saved. It holds from their next request." if changed else "Nothing was changed."


def _set_password(request: HttpRequest, person: User, context: Context) -> str | None:
    form = context["password"] = NewPasswordForm(request.POST)
    if not form.is_valid():
        return None
    changed = accounts.set_password(actor=actor_of(request), name=person.username, **form.cleaned_data)
    if changed == request.user:
        update_session_auth_hash(request, changed)
    return f"Set the password of {person}."


def _deactivate(request: HttpRequest, person: User, context: Context) -> str:
    accounts.deactivate(actor=actor_of(request), name=person.username)
    return f"Deactivated {person}, whose sessions and tokens have ended."


def _reactivate(request: HttpRequest, person: User, context: Context) -> str:
    accounts.reactivate(actor=actor_of(request), name=person.username)
    return f"Reactivated {person}, who can sign in again."


def _unlock(request: HttpRequest, person: User, context: Context) -> str:
    return f"Unlocked {sign_ins.unlock(actor=actor_of(request), name=person.username)}."


def _reset_authenticator(request: HttpRequest, person: User, context: Context) -> str:
    authenticators.reset(actor=actor_of(request), name=person.username)
    return f"Removed the authenticator of {person}, and ended their sessions."


def _move_to_provider(request: HttpRequest, person: User, context: Context) -> str:
    identities.move_to_provider(actor=actor_of(request), name=person.username)
    return f"The account goes to whoever next signs in through the provider as {person.email}."


def _make_local(request: HttpRequest, person: User, context: Context) -> str:
    identities.make_local(actor=actor_of(request), name=person.username)
    return f"Made {person} a local account. Set its password."


# Each gives what to tell the admin, or None if its form has errors.
_CHANGES: dict[str, Callable[[HttpRequest, User, Context], str | None]] = {
    "access": _change,
    "password": _set_password,
    "deactivate": _deactivate,
    "reactivate": _reactivate,
    "unlock": _unlock,
    "reset_authenticator": _reset_authenticator,
    "move_to_provider": _move_to_provider,
    "make_local": _make_local,
}


@require_http_methods(["GET", "POST"])
def user(request: HttpRequest, pk: int) -> HttpResponse:
    person, status = get_object_or_404(User, pk=pk), 200
    context: Context = {}
    if request.method == "POST":
        if not (change := _CHANGES.get(request.POST.get("form", ""))):
            raise Http404
        try:
            done, status = change(request, person, context), 400
        except (BadInput, Refused) as error:
            done, status, context["error"] = None, status_of(error), error
            if isinstance(error, Refused):
                context.pop("access", None)
        if done:
            messages.success(request, done)
            still_admin = User.objects.get(pk=request.user.pk or 0).actor.has(Role.ADMIN)
            return redirect("user", pk) if still_admin else redirect("home")
    require_anywhere(request, Role.ADMIN)
    blank = {"access": AccessForm(accounts.access_of(person)), "password": NewPasswordForm()}
    shown = {
        "section": "users",
        "person": person,
        "tokens": person.tokens.filter(revoked_at=None).count(),
        "locked_until": sign_ins.locked_until(person),
        "provider": settings.RECOVERY_OIDC,
    }
    return render(request, "admin/user.html", blank | context | shown, status=status)
