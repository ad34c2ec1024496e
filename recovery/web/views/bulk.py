"""Deciding many items at once: the preview, the progress and the results."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, BulkItem, BulkJob
from recovery.selectors import bulk
from recovery.selectors.teamwork import colleagues_names
from recovery.services.bulk import jobs
from recovery.services.bulk.operations import OPERATIONS, Orders
from recovery.services.bulk.sights import Row, Sight
from recovery.web.http import Context, actor_of, fragment_wanted, number, page_of, status_of
from recovery.web.items import desk
from recovery.web.queues import Place

Status = BulkItem.Status

_NOUNS = {"action": "action", "approval": "request", "proposal": "proposal", "run": "run"}
_TROUBLE_FIRST = (Status.FAILED, Status.SKIPPED, Status.REFUSED, Status.LEFT_OUT, Status.PROPOSED, Status.DONE)


@require_http_methods(["GET", "HEAD", "POST"])
def index(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    if request.method != "POST":
        page = page_of(bulk.started_jobs(actor), request.GET.get("page"))
        listed = [(job, OPERATIONS[job.operation], _NOUNS[job.kind]) for job in page.rows]
        return desk(request, "bulk/jobs.html", {"section": "bulk", "page": page, "jobs": listed})
    place, operation = Place.of(request, "unknown"), request.POST.get("operation", "")
    rows = _rows(request, place)
    try:
        job = jobs.preview(actor=actor, operation=operation, kind=place.queue.kind, rows=rows, origin=place.list_url)
    except (BadInput, Refused) as error:
        context = {"place": place, "error": error, "operation": operation, "limit": jobs.MAX_ITEMS}
        return desk(request, "bulk/refused.html", context | {"too_many": len(rows) > jobs.MAX_ITEMS}, status_of(error))
    return redirect("bulk_job", job.pk)


def _rows(request: HttpRequest, place: Place) -> list[Row]:
    """One more than the limit, if there are more. A selected row that has left the list drops out."""
    rows, scope = place.rows(actor_of(request)), request.POST.get("scope")
    if scope not in ("all", "first"):
        rows = rows.filter(pk__in=[number(each, 0) for each in request.POST.getlist("selected")])
    return list(rows[: jobs.MAX_ITEMS + (scope != "first")])


@require_http_methods(["GET", "HEAD", "POST"])
def job_page(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    job = get_object_or_404(bulk.jobs_of(actor), pk=pk)
    if request.method == "POST":
        try:
            _start(request, job)
        except (BadInput, Refused) as error:
            return desk(request, "bulk/preview.html", _preview(request, job) | {"error": error}, status_of(error))
        return redirect("bulk_job", pk)
    if not job.started_at:
        return desk(request, "bulk/preview.html", _preview(request, job))
    return desk(request, f"bulk/{'progress' if fragment_wanted(request) else 'job'}.html", _progress(actor, job))


def _start(request: HttpRequest, job: BulkJob) -> None:
    data = request.POST
    receipts = {number(name.removeprefix("receipt-"), 0): data.get(name, "") for name in data if "receipt-" in name}
    ticked = {number(each, 0) for each in data.getlist("item")}
    orders = Orders(
        **{name: data.get(name, "") for name in ("reason", "confirmation", "reference", "to")},
        choices=data.getlist("choice"),
        objective_applies="objective_applies" in data,
    )
    chosen = ticked | {item for item, text in receipts.items() if text.strip()}
    jobs.start(actor=actor_of(request), job=job, chosen=chosen, orders=orders, receipts=receipts)


@require_POST
def stop(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    jobs.stop(actor=actor, job=get_object_or_404(bulk.jobs_of(actor), pk=pk))
    return redirect("bulk_job", pk)


def _about(job: BulkJob) -> Context:
    return {"section": "bulk", "job": job, "operation": OPERATIONS[job.operation], "noun": _NOUNS[job.kind]}


def _seen(actor: Actor, job: BulkJob) -> list[tuple[BulkItem, Sight]]:
    """The permission to see arguments may have been taken away since the preview."""
    items = [(item, jobs.sight_in(item)) for item in bulk.items_of(actor, job)]
    return items if actor.sees_arguments else [(item, Sight(s.name, refusal=s.refusal)) for item, s in items]


def _preview(request: HttpRequest, job: BulkJob) -> Context:
    items, typed = _seen(actor_of(request), job), request.POST
    ticks = set(typed.getlist("item"))
    able = [
        (item, sight, str(item.pk) in ticks if typed else not (sight.cautions or sight.changes))
        for item, sight in items
        if not sight.refusal
    ]
    for item, _, _ in able:
        item.receipt = typed.get(f"receipt-{item.pk}", "")
    sights = [sight for _, sight, _ in able]
    return _about(job) | {
        "typed": typed,
        "able": able,
        "refused": [(item, sight) for item, sight in items if sight.refusal],
        "careful": sum(bool(sight.cautions or sight.changes) for sight in sights),
        "proposing": sum(sight.proposes for sight in sights),
        "alone": any(sight.alone for sight in sights),
        "choices": sorted({name for sight in sights for name in sight.choices}),
        "people": _people({item.run.workflow for item, _, _ in able}) if job.operation == "assign" else [],
    }


def _people(workflows: set[str]) -> list[str]:
    """Those who can be given every one of the items."""
    names = [set(colleagues_names(workflow)) for workflow in workflows]
    return sorted(set.intersection(*names)) if names else []


def _progress(actor: Actor, job: BulkJob) -> Context:
    counts = bulk.counts_of(job)
    total = sum(counts.values())
    items = _seen(actor, job) if job.finished_at else []
    return _about(job) | {
        "counts": counts,
        "total": total,
        "handled": total - counts.get(Status.WAITING, 0),
        "reason": jobs.orders_of(job).reason,
        "results": [each for status in _TROUBLE_FIRST for each in items if each[0].status == status],
    }


routes = [
    path("bulk/", index, name="bulk"),
    path("bulk/<int:pk>/", job_page, name="bulk_job"),
    path("bulk/<int:pk>/stop/", stop, name="stop_bulk_job"),
]
