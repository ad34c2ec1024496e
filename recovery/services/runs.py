"""An operator's decisions on a run: stop, resume, refresh, new run and abandon."""

import secrets
from itertools import count

from recovery.domain import decisions, fields
from recovery.domain.assessment import Assessment
from recovery.domain.briefing import bequest, granted_permissions
from recovery.domain.errors import Refused
from recovery.domain.grants import GrantKind
from recovery.domain.records import Own
from recovery.domain.report import verdict_report
from recovery.domain.values import JsonObject
from recovery.models import Actor, Role, Run
from recovery.readers.redaction import mask_text
from recovery.services.deciding import Decision, deciding, refuse_if


def stop(*, actor: Actor, run: Run, version: int, reason: str) -> None:
    """Fence the worker, and take back any grant."""
    with deciding("run.stopped", actor, Role.OPERATOR, run, version) as decision:
        refuse_if(decisions.why_not_stop(decision.assessment))
        decision.write(Own.FENCED, {**_fence(decision.assessment), "reason": decision.reason(reason)})


def abandon(*, actor: Actor, run: Run, version: int, reason: str) -> None:
    with deciding("run.abandoned", actor, Role.OPERATOR, run, version) as decision:
        refuse_if(decisions.why_not_abandon(decision.assessment))
        decision.write(Own.ABANDONED, {**_fence(decision.assessment), "reason": decision.reason(reason)})


def resume(*, actor: Actor, run: Run, version: int, objective_applies: bool, reason: str = "") -> None:
    with deciding("run.resumed", actor, Role.OPERATOR, run, version) as decision:
        refuse_if(decisions.why_not_resume(decision.assessment))
        if not objective_applies:
            raise Refused("unconfirmed", "Confirm that the run's objective still applies.")
        decision.reason(reason, required=False)
        issue_grant(decision, GrantKind.RESUME)


def refresh(*, actor: Actor, run: Run, version: int, reason: str = "") -> None:
    """Let a worker read its inputs again and write a new checkpoint, with no effect permitted."""
    with deciding("run.refreshed", actor, Role.OPERATOR, run, version) as decision:
        refuse_if(decisions.why_not_refresh(decision.assessment))
        decision.reason(reason, required=False)
        issue_grant(decision, GrantKind.REFRESH)


def new_run(*, actor: Actor, run: Run, version: int, reason: str, name: str = "") -> Run:
    """Close the run and start a successor, which inherits its effects and doubts, and no approval or permission."""
    with deciding("run.replaced", actor, Role.OPERATOR, run, version) as decision:
        old, store = decision.assessment.run, decision.store
        refuse_if(decisions.why_not_new_run(decision.assessment))
        why, name = decision.reason(reason), _successor_name(decision, name.strip())
        store.create({name})
        if store.rows[name].policy_revision >= 0:
            raise Refused("name_taken", f"The workflow already has a run named {name}.")
        decision.detail |= {"successor": name, "test": verdict_report(decision.assessment)}
        decision.write(Own.FENCED, {**_fence(decision.assessment), "reason": why})
        decision.write(Own.CREATED, {**bequest(old), "reason": why}, run=name)
        decision.write(Own.GRANT_ISSUED, {**_grant(decision, GrantKind.NEW_RUN, name), "epoch": 0}, run=name)
    return store.rows[name]


def _successor_name(decision: Decision, wanted: str) -> str:
    if wanted:
        return str(fields.within("the new run's name", fields.name, mask_text(wanted, decision.store.rules)))
    run = decision.assessment.run
    names = (f"{run.root[: fields.MAX_NAME_LENGTH // 5]}-{number}" for number in count(len(run.ancestry) + 1))
    return next(name for name in names if not Run.objects.filter(workflow=run.facts.workflow, name=name).exists())


def issue_grant(decision: Decision, kind: GrantKind, *, automatic: bool = False) -> None:
    run = decision.assessment.run
    newest = run.facts.newest_snapshot
    reviewed = {"checkpoint": run.checkpoint and run.checkpoint.digest, "snapshot": newest and newest.digest}
    decision.detail["test"] = verdict_report(decision.assessment)
    decision.write(
        Own.GRANT_ISSUED,
        {**_grant(decision, kind, run.name), **_fence(decision.assessment), **reviewed, "automatic": automatic or None},
    )


def _grant(decision: Decision, kind: GrantKind, run: str) -> JsonObject:
    issued = decision.store.rows[run].issued_grants.create(id=f"gr-{secrets.token_hex(8)}")
    decision.detail |= {"grant": issued.id, "permissions": granted_permissions(decision.assessment, kind)}
    return {
        "grant": issued.id,
        "kind": kind.value,
        "expires_at": decision.store.now + decision.store.rules.grant_ttl,
        "reason": decision.detail.get("reason") or None,
    }


def _fence(assessment: Assessment) -> JsonObject:
    return {"epoch": assessment.run.facts.highest_epoch}
