"""An admin's pages: policy and users."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.selectors import pages
from recovery.services.accounts import add_user
from recovery.services.policy import apply_policy
from recovery.web.forms import UserForm
from recovery.web.http import Context, actor_of, require_anywhere, status_of


@require_http_methods(["GET", "POST"])
def policy(request: HttpRequest) -> HttpResponse:
    context: Context = {"section": "policy", "typed": request.POST}
    status = 200
    if request.method == "POST":
        try:
            changed = apply_policy(actor=actor_of(request), text=request.POST.get("text", "").replace("\r\n", "\n"))
        except (BadInput, Refused) as error:
            context["error"], status = error, status_of(error)
        else:
            applied = "Policy applied. The runs that it affects are being judged again."
            messages.success(request, applied if changed else "That is today's policy already.")
            return redirect("policy")
    require_anywhere(request, Role.ADMIN)
    return render(request, "admin/policy.html", context | {"texts": pages.policy_in_force()}, status=status)


@require_http_methods(["GET", "POST"])
def users(request: HttpRequest) -> HttpResponse:
    form = UserForm(request.POST or None)
    if form.is_valid():
        try:
            user = add_user(actor=actor_of(request), **form.cleaned_data)
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Added {user.username}.")
            return redirect("users")
    require_anywhere(request, Role.ADMIN)
    context = {"section": "users", "form": form, "users": pages.users()}
    return render(request, "admin/users.html", context, status=400 if form.errors else 200)
