"""Drills, what may be signed on them, and what they say about a real run."""

from dataclasses import dataclass

from django.db.models import QuerySet

from recovery.domain.drills.report import Status, worst
from recovery.domain.errors import Refused
from recovery.domain.releases import Statement, statement_of, why_not_release
from recovery.domain.stopping_places import Place, stopping_places
from recovery.models import Actor, Drill, Role, TrialWorkflow
from recovery.models.statements import select
from recovery.selectors.runs import RunView

RECENT_DRILLS = 50


def drills_visible_to(actor: Actor) -> QuerySet[Drill]:
    """Newest first."""
    drills, workflows = Drill.objects.select_related("release").defer("data").order_by("-id"), actor.workflows()
    return drills if workflows is None else drills.filter(workflow__in=workflows)


def trial_named(workflow: str) -> TrialWorkflow | None:
    return TrialWorkflow.objects.filter(workflow=workflow).first()


def _reported(workflow: str, version: str) -> QuerySet[Drill]:
    found = Drill.objects.filter(workflow=workflow, version=version, status=Drill.Status.REPORTED)
    return found.select_related("release").defer("data").order_by("-ended_at", "-id")


def later_failure(drill: Drill) -> int | None:
    if not drill.ended_at:
        return None
    later = _reported(drill.workflow, drill.version).filter(ended_at__gte=drill.ended_at).exclude(pk=drill.pk)
    later = later.exclude(ended_at=drill.ended_at, pk__lt=drill.pk)
    return later.filter(totals__status=Status.FAIL.value).values_list("pk", flat=True).first()


def statement_for(drill: Drill) -> Statement | None:
    """As it was signed, or else as it would be."""
    if drill.signed:
        return drill.signed.statement
    return statement_of(drill.report, drill=drill.pk, policy_version=drill.policy_version) if drill.report else None


def why_not_sign(actor: Actor, drill: Drill) -> Refused | None:
    if actor.token or actor.user_id is None:
        return Refused("forbidden", "Only a person who is signed in to the console can sign a release.")
    if refusal := actor.why_not_decide(Role.APPROVER, drill.workflow):
        return refusal
    if drill.signed:
        return Refused("stale", f"It was already signed by {drill.signed.signed_by}.")
    older = _reported(drill.workflow, drill.version).filter(ended_at__lte=drill.ended_at or drill.opened_at)
    earlier = {each.pk: each.summary for each in older.exclude(pk=drill.pk)[:RECENT_DRILLS] if each.summary}
    return why_not_release(drill.summary, later_failure(drill), earlier)


@dataclass(frozen=True)
class Drilled:
    place: Place
    status: Status | None = None  # In the newest drill that tried it. None if none did.
    drill: Drill | None = None


@dataclass(frozen=True)
class Coverage:
    version: str | None
    newest: Drill | None  # Of that version.
    released: Drill | None
    places: list[Drilled]


def coverage_of(view: RunView) -> Coverage:
    run = view.assessment.run
    version = (run.checkpoint and run.checkpoint.version) or run.facts.opening.get("workflow_version")
    # Every queue of runs shows this, and asking whether there is any costs a tenth of asking for them.
    drilled = version and select("SELECT 1 FROM recovery_drill WHERE workflow = {} LIMIT 1", view.row.workflow)
    drills = list(_reported(view.row.workflow, version)[:RECENT_DRILLS]) if version and drilled else []
    places = [_drilled(place, drills) for place in stopping_places(view.assessment, view.records)]
    return Coverage(version, drills[0] if drills else None, next((d for d in drills if d.signed), None), places)


def _drilled(place: Place, drills: list[Drill]) -> Drilled:
    for drill in drills:
        covered = drill.summary.covered if drill.summary else []
        if statuses := [c.status for c in covered if c.kind == place.kind and place.tool in ("", c.tool)]:
            return Drilled(place, worst(statuses), drill)
    return Drilled(place)
