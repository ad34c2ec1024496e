"""Which decisions on a run are open now. Each function gives the refusal, or None."""

from collections.abc import Callable

from recovery.domain.assessment import Assessment
from recovery.domain.errors import Refused
from recovery.domain.grants import Grant, GrantKind, GrantStatus
from recovery.domain.probing import why_grant_waits
from recovery.domain.restores import CHECK, first_unanswered, unanswered_restores
from recovery.domain.resume_test import Check
from recovery.domain.runs import State

REFRESH_CHECKS = ("lifecycle", "worker", "version", "objective")


def why_not_stop(assessment: Assessment) -> Refused | None:
    run = assessment.run
    if run.ending and not run.alive:
        return _ended(assessment)
    if run.stopped_by_a_person and not (run.grant and run.grant.outstanding):
        return Refused("not_applicable", "The run is already stopped.")
    return None


def why_not_resume(assessment: Assessment) -> Refused | None:
    return _granted_already(assessment) or blocked(blockers_of(assessment, GrantKind.RESUME))


def why_not_refresh(assessment: Assessment) -> Refused | None:
    return _granted_already(assessment) or blocked(blockers_of(assessment, GrantKind.REFRESH))


def why_not_new_run(assessment: Assessment) -> Refused | None:
    run = assessment.run
    if run.successors:
        return _ended(assessment)
    if run.alive:
        return Refused("blocked", "The worker is alive. Stop the run first.")
    if run.policy.retired or run.facts.withdrawn:
        return blocked([assessment.verdict.checks["objective"]])
    if run.grant and run.grant.status == GrantStatus.TAKEN_BACK and assessment.verdict.checks["effects"].attestable:
        return Refused("blocked", "Its decision file may have been applied. Import its files again, or attest it.")
    if unanswered_restores(run):
        return Refused("blocked", "A restore may have forgotten its effects. Check the destinations, and attest them.")
    return _granted_already(assessment)


def why_not_abandon(assessment: Assessment) -> Refused | None:
    return _ended(assessment) if assessment.verdict.state in (State.CLOSED, State.COMPLETED) else None


WHY_NOT: dict[str, Callable[[Assessment], Refused | None]] = {
    "stop": why_not_stop,
    "resume": why_not_resume,
    "refresh": why_not_refresh,
    "new_run": why_not_new_run,
    "abandon": why_not_abandon,
}


def attestable_checks(assessment: Assessment) -> list[Check]:
    """A run that has ended has only a restore to answer for, which holds up a new run and the keys that it shares."""
    checks = [check for check in assessment.verdict.checks.values() if check.attestable]
    if not assessment.run.ending:
        return checks
    return [check for check in checks if check.name == CHECK and first_unanswered([assessment.run])]


def why_not_hand_off(assessment: Assessment) -> Refused | None:
    """Why a person cannot try to claim the run's grant."""
    run, grant = assessment.run, assessment.run.grant
    if not grant or grant.status != GrantStatus.WAITING:
        return no_grant(grant)
    if run.facts.held:
        return Refused("not_applicable", "This run has a client, so one of its workers claims the grant.")
    return why_not_yet(assessment)


def why_not_yet(assessment: Assessment) -> Refused | None:
    """This refusal does not use the grant up."""
    why = why_grant_waits(assessment)
    return Refused("probing", f"The grant cannot be claimed yet: {why}.") if why else None


def no_grant(grant: Grant | None) -> Refused:
    state = f"Its last grant is {grant.status.replace('_', ' ')}." if grant else "None was issued."
    return Refused("no_grant", f"The run has no grant to claim. {state}")


def why_not_claim(assessment: Assessment, grant: Grant) -> Refused | None:
    """The test, run again at the claim. A refusal here uses the grant up."""
    saved = assessment.run.checkpoint
    if grant.kind == GrantKind.RESUME and (saved and saved.digest) != grant.issued.get("checkpoint"):
        return Refused("blocked", "The checkpoint is no longer the one that was reviewed.")
    return blocked(blockers_of(assessment, grant.kind))


def blockers_of(assessment: Assessment, kind: GrantKind) -> list[Check]:
    """The checks that stand in the way of a grant of this kind. A new run is held to today's policy alone."""
    blockers = assessment.verdict.blockers
    if kind == GrantKind.NEW_RUN:
        return [check for check in blockers if check.name in ("lifecycle", "objective") and check.result == "fail"]
    return [check for check in blockers if kind == GrantKind.RESUME or check.name in REFRESH_CHECKS]


def blocked(checks: list[Check]) -> Refused | None:
    told = "; ".join(f"{check.name}: {check.reasons[0]}" for check in checks)
    return Refused("blocked", f"It is blocked by {told}.") if checks else None


def _granted_already(assessment: Assessment) -> Refused | None:
    grant = assessment.run.grant
    if grant and grant.outstanding and not assessment.run.ending:
        what = "is waiting to be claimed" if grant.status == GrantStatus.WAITING else "was handed off"
        return Refused("already_granted", f"A grant {what}. Stop the run to take it back.")
    return None


def _ended(assessment: Assessment) -> Refused:
    return Refused("ended", f"It is too late: {assessment.verdict.checks['lifecycle'].reasons[0]}.")
