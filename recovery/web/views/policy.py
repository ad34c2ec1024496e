"""An admin's pages of policy: the editor, and the history."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from recovery.domain.errors import BadInput, Refused
from recovery.models import PolicyVersion, Role
from recovery.selectors import policy_history
from recovery.services.policy import apply_policy
from recovery.web.http import Context, actor_of, number, page_of, require_anywhere, status_of
from recovery.web.panes import policy as panes


@require_http_methods(["GET", "POST"])
def editor(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        require_anywhere(request, Role.ADMIN)
        newest = _newest()
        earlier = policy_history.versions().filter(pk=number(request.GET.get("from"), 0)).first()
        return _page(request, newest, {"text": policy_history.whole_text(earlier or newest), "earlier": earlier})
    text, seen = request.POST.get("text", "").replace("\r\n", "\n"), number(request.POST.get("seen"), 0)
    if "preview" in request.GET:
        require_anywhere(request, Role.ADMIN)
        return _review(request, text, seen)
    try:
        changed = apply_policy(actor=actor_of(request), text=text, seen=seen)
    except (BadInput, Refused) as error:
        return _review(request, text, seen, error, status_of(error))
    applied = "Policy applied. The runs that it affects are being judged again."
    messages.success(request, applied if changed else "That is today's policy already.")
    return redirect("policy")


def _review(
    request: HttpRequest, text: str, seen: int, error: BadInput | Refused | None = None, status: int = 200
) -> HttpResponse:
    """The text again, with what it would do. The page names today's version only after showing what has moved."""
    newest = _newest()
    context: Context = {"text": text, "error": error}
    if seen != (newest.pk or 0):
        context["moved"] = panes.between(policy_history.version_at(seen), newest)
    try:
        context |= panes.foresight(text, newest)
    except BadInput as mistake:
        context, status = context | {"error": mistake, "excerpt": panes.excerpt(text, mistake)}, 400
    return _page(request, newest, context, status)


def _newest() -> PolicyVersion:
    return policy_history.versions().first() or PolicyVersion()


def _page(request: HttpRequest, newest: PolicyVersion, context: Context, status: int = 200) -> HttpResponse:
    context |= {"section": "policy", "newest": newest, "in_force": panes.in_force(newest)}
    return render(request, "admin/policy.html", context, status=status)


@require_safe
def history(request: HttpRequest) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    page = page_of(policy_history.versions().defer("text"), request.GET.get("page"))
    rows = [
        (each, [".".join(table) for table, source in policy_history.sources_of(each).items() if source == each.pk])
        for each in page.rows
    ]
    return render(request, "admin/policy_history.html", {"section": "policy", "page": page, "rows": rows})


@require_safe
def version(request: HttpRequest, pk: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    shown = get_object_or_404(PolicyVersion, pk=pk)
    context = panes.between(policy_history.version_at(pk - 1), shown)
    return render(request, "admin/policy_version.html", context | {"section": "policy"})
