"""Drills, their trials, and the release decision."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.utils.text import slugify
from django.views.decorators.http import require_POST, require_safe

from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Drill, Run
from recovery.selectors.drills import drills_visible_to, later_failure, statement_for, why_not_sign
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import runs_visible_to
from recovery.services.downloads import Download
from recovery.services.releases import sign_release
from recovery.web.http import Context, actor_of, attachment, page_of, status_of
from recovery.web.panes.drill import beside, matrix, trial_rows


def _found(request: HttpRequest, pk: int) -> Drill:
    return get_object_or_404(drills_visible_to(actor_of(request)), pk=pk)


@require_safe
def drills(request: HttpRequest) -> HttpResponse:
    page = page_of(drills_visible_to(actor_of(request)), request.GET.get("page"))
    newest = next((each for each in page.rows if each.summary and page.number == 1), None)
    shown = {"drill": newest, **matrix(newest.report)} if newest else {}
    return render(request, "drills/list.html", {"section": "drills", "page": page, **shown})


@require_safe
def drill(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, _found(request, pk))


def _page(request: HttpRequest, drill: Drill, error: BadInput | Refused | None = None) -> HttpResponse:
    status = status_of(error) if error else 200
    context: Context = {"section": "drills", "drill": drill, "error": error, "typed": request.POST}
    if report := drill.report:
        context |= _release(drill) | {
            "costs": [(row, beside(row.trial.cost, report.baseline.cost)) for row in trial_rows(report) if row.trial],
            "baseline_cost": beside(report.baseline.cost, report.baseline.cost),
            "baseline_runs": _runs(actor_of(request), report.baseline.workflow),
            "cannot_sign": why_not_sign(actor_of(request), drill),
            "policy_moved": current_policy().revision(drill.workflow) > drill.policy_version,
        }
    return render(request, "drills/drill.html", context, status=status)


def _release(drill: Drill) -> Context:
    shown = matrix(drill.report) if drill.report else {}
    return {"drill": drill, "statement": statement_for(drill), "later_failure": later_failure(drill), **shown}


def _runs(actor: Actor, workflow: str) -> list[Run]:
    return list(runs_visible_to(actor).filter(workflow=workflow).order_by("id"))


@require_safe
def trial(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    drill = _found(request, pk)
    if not drill.report or not 1 <= number <= len(drill.report.trials):
        raise Http404
    trial, baseline = drill.report.trials[number - 1], drill.report.baseline
    context = {
        "section": "drills",
        "drill": drill,
        "row": trial_rows(drill.report)[number - 1],
        "trial": trial,
        "baseline": baseline,
        "is_last": number == len(drill.report.trials),
        "cost": beside(trial.cost, baseline.cost),
        "runs": _runs(actor_of(request), trial.workflow),
    }
    return render(request, "drills/trial.html", context)


@require_POST
def sign(request: HttpRequest, pk: int) -> HttpResponse:
    drill, sent = _found(request, pk), request.POST
    try:
        sign_release(actor=actor_of(request), drill=drill, seen=sent.get("seen", ""), remark=sent.get("reason", ""))
    except (BadInput, Refused) as error:
        return _page(request, _found(request, pk), error)
    messages.success(request, f"Signed the release of {drill.workflow} at version {drill.version}.")
    return redirect("drill", pk)


@require_safe
def export(request: HttpRequest, pk: int) -> HttpResponse:
    """It holds no evidence, which may quote arguments, so it can be passed on."""
    drill = _found(request, pk)
    if not drill.signed:
        raise Http404
    name = slugify(f"{drill.workflow}-{drill.version}".replace(".", "-"))[:60]
    content = render_to_string("drills/release.html", _release(drill) | {"alone": True}).encode()
    return attachment(Download(f"release-{name}-drill-{pk}.html", "text/html; charset=utf-8", content))


routes = [
    path("drills/", drills, name="drills"),
    path("drills/<int:pk>/", drill, name="drill"),
    path("drills/<int:pk>/trials/<int:number>/", trial, name="trial"),
    path("drills/<int:pk>/sign/", sign, name="sign_release"),
    path("drills/<int:pk>/release/", export, name="export_release"),
]
