"""An admin's page of retention periods and legal holds, with the dry run."""

from itertools import islice

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.selectors.retention import expired_lineages, holds, periods
from recovery.services.retention import place_hold, release_hold
from recovery.web.http import Context, actor_of, require_anywhere, status_of

PREVIEWED = 100


class HoldForm(forms.Form):
    workflow = forms.CharField(widget=forms.TextInput({"autocapitalize": "none"}))
    run = forms.CharField(
        required=False,
        widget=forms.TextInput({"autocapitalize": "none"}),
        help_text="Its predecessors and successors are held with it. Leave it empty to hold every run.",
    )
    reason = forms.CharField(help_text="The audit log keeps it.")


@require_http_methods(["GET", "POST"])
def retention(request: HttpRequest) -> HttpResponse:
    form = HoldForm(request.POST or None)
    if form.is_valid():
        try:
            messages.success(request, f"Placed a hold on {place_hold(actor=actor_of(request), **form.cleaned_data)}.")
            return redirect("retention")
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
    return _page(request, {"form": form}, 400 if form.errors else 200)


@require_POST
def release(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        release_hold(actor=actor_of(request), id=pk, reason=request.POST.get("reason", ""))
    except (BadInput, Refused) as error:
        return _page(request, {"form": HoldForm(), "error": error}, status_of(error))
    messages.success(request, "Released the hold.")
    return redirect("retention")


def _page(request: HttpRequest, context: Context, status: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    days = {name: f"{period.total_seconds() / 86400:,.6g}" for name, period in periods().items()}
    context |= {"section": "retention", "periods": days.items(), "holds": holds()}
    if "dry-run" in request.GET:
        found = list(islice(expired_lineages(), PREVIEWED + 1))
        context |= {"dry_run": True, "expired": found[:PREVIEWED], "more": len(found) > PREVIEWED}
    return render(request, "admin/retention.html", context, status=status)
