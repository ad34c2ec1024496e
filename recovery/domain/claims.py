"""A worker's claim of a grant: what it reports, and the test that it must pass."""

from datetime import datetime

import msgspec

from recovery.domain import fields as f
from recovery.domain.assessment import Assessment
from recovery.domain.briefing import granted_permissions
from recovery.domain.checks import Result
from recovery.domain.decisions import blocked, why_not_claim
from recovery.domain.errors import Refused
from recovery.domain.grants import Grant, GrantKind, GrantStatus
from recovery.domain.probing import why_grant_waits
from recovery.domain.records import Own
from recovery.domain.runs import Run, State
from recovery.domain.values import JsonObject

MAX_AUTOMATIC_RESUMES = 3

parse_report = f.shaped(
    {
        "sandbox": f.name,
        "workflow_version": f.name,
        "permissions": f.names,
        "files?": f.mapping_of(f.sha256),
        "facts?": f.table,
        "state?": f.shaped({"ref?": f.text, "sha256?": f.sha256}),
    }
)


class Offer(msgspec.Struct, frozen=True):
    """A waiting grant, with what a worker needs in order to prepare its claim."""

    grant: str
    workflow: str
    run: str
    kind: GrantKind
    expires_at: datetime
    checkpoint: JsonObject | None
    permissions: list[str]
    parent: str | None


def grant_for_workers(run: Run) -> Grant | None:
    """The waiting grant, unless only a framework's files were seen: then no worker has a journal to go on with."""
    waiting = run.grant and run.grant.status == GrantStatus.WAITING and not run.ending
    return run.grant if waiting and not run.facts.only_files else None


def offered_grant(assessment: Assessment) -> Grant | None:
    return None if why_grant_waits(assessment) else grant_for_workers(assessment.run)


def offer_of(assessment: Assessment, grant: Grant) -> Offer:
    run = assessment.run
    checkpoint = run.checkpoint.body if run.checkpoint else None
    permissions = granted_permissions(assessment, grant.kind)
    return Offer(
        grant.id, run.facts.workflow, run.name, grant.kind, grant.expires_at, checkpoint, permissions, run.facts.parent
    )


def why_claim_fails(assessment: Assessment, grant: Grant, report: JsonObject) -> Refused | None:
    """The assessment must hold the report, as the environment and as facts."""
    if refusal := why_not_claim(assessment, grant):
        return refusal
    run, version = assessment.run, report["workflow_version"]
    if grant.kind == GrantKind.RESUME:
        deferred = [check for check in assessment.verdict.checks.values() if check.result == Result.DEFERRED]
        return blocked(deferred) or _state_moved(run, report.get("state", {})) or _excess(assessment, grant, report)
    if run.policy.versions is not None and not run.policy.allows_version(version):
        return Refused("blocked", f"Policy does not list version {version}.")
    return _excess(assessment, grant, report)


def _excess(assessment: Assessment, grant: Grant, report: JsonObject) -> Refused | None:
    extra = sorted(set(report["permissions"]).difference(granted_permissions(assessment, grant.kind)))
    restricted = assessment.run.policy.permissions is not None
    return (
        Refused("blocked", f"The worker holds {', '.join(extra)}, which was not granted.")
        if extra and restricted
        else None
    )


def _state_moved(run: Run, reported: JsonObject) -> Refused | None:
    reviewed = run.checkpoint.get("state", {}) if run.checkpoint else {}
    for field in ("ref", "sha256"):
        if field in reviewed and reported.get(field) != reviewed[field]:
            found = reported.get(field, "nothing")
            return Refused("blocked", f"The framework's state has {field} {found}, and {reviewed[field]} was reviewed.")
    return None


def may_go_on_alone(assessment: Assessment) -> bool:
    """Whether policy could resume it with no operator: it is ready, nobody stopped it, and a worker can claim it."""
    run, ready = assessment.run, assessment.state == State.INTERRUPTED and assessment.verdict.ready
    return ready and run.facts.has_journal and not run.stopped_by_a_person


def resumes_itself(assessment: Assessment) -> bool:
    run = assessment.run
    automatic = sum(bool(issued.get("automatic")) for issued in run.facts.own_of(Own.GRANT_ISSUED))
    return run.policy.resume == "when_ready" and automatic < MAX_AUTOMATIC_RESUMES and may_go_on_alone(assessment)
