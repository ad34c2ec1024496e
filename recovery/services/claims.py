"""Workers find waiting grants and claim them. One claim wins, and opens the run's next epoch."""

from collections.abc import Sequence

import msgspec

from recovery import models
from recovery.domain import fields
from recovery.domain.answers import Instruction
from recovery.domain.briefing import Briefing, brief
from recovery.domain.claims import Offer, grant_for_workers, parse_report, why_claim_fails
from recovery.domain.decisions import no_grant, why_not_yet
from recovery.domain.errors import Refused
from recovery.domain.grants import Grant, GrantKind
from recovery.domain.holds import Hold, hold_of
from recovery.domain.records import Own
from recovery.domain.report import verdict_report
from recovery.domain.trial_policy import MARK
from recovery.domain.values import JsonObject
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.deciding import Decision, refuse_if
from recovery.services.handoff import fail_claim
from recovery.services.live import Sender
from recovery.services.offers import offers_among
from recovery.services.reasons import MAX_REASON_LENGTH
from recovery.services.store import Store


def waiting_grants(*, sender: Sender, workflows: Sequence[str] = (), version: str | None = None) -> list[Offer]:
    """Oldest first. A worker is not offered what its version would only make fail."""
    sender.require_worker(with_process=False)
    names = [fields.within("`workflow`", fields.name, workflow) for workflow in workflows]
    if outside := [workflow for workflow in names if not sender.covers(workflow)]:
        raise Refused("forbidden", f"This token is not for workflow {outside[0]}.")
    policy = current_policy()
    waiting = models.Run.objects.exclude(grant="")
    if names or sender.workflows is not None:
        waiting = waiting.filter(workflow__in=names or sender.workflows or ())
    else:
        waiting = waiting.exclude(workflow__contains=MARK)
    if version is not None:
        rules = policy.rules.workflows.items()
        others = [name for name, each in rules if each.versions is not None and not each.allows_version(version)]
        waiting = waiting.exclude(workflow__in=others)
    return offers_among(waiting, policy)


def claim_grant(*, sender: Sender, grant: str, report: JsonObject) -> tuple[Briefing, Hold]:
    sender.require_worker()
    report = parse_report(report)
    issued = models.IssuedGrant.objects.select_related("run").filter(id=grant).first() if grant.isprintable() else None
    if not issued or not sender.covers(issued.run.workflow):
        raise Refused("not_found", "There is no such grant.")
    row = issued.run
    detail: JsonObject = {"grant": grant}
    with audit.refusals_logged("grant.claimed", sender.actor, detail, run=row):
        store = Store(row.workflow)
        store.include([row.name])
        if holder := row.holders.filter(grant=grant).first():
            if holder.process != sender.process_hash:
                raise Refused("already_claimed", f"This grant was claimed by {holder.name}.")
            return row.claims.get(grant=grant).briefing, hold_of(store.linked()[row.name], holder.epoch)
        store.read_whole([row.name])
        decision = Decision(sender.actor, store, row.name, store.assess()[row.name], detail)
        briefing = _claim(decision, sender, _waiting(decision, grant), report)
        audit.record("grant.claimed", sender.actor, detail, run=row)
    return briefing, hold_of(decision.assessment.run, briefing.epoch)


def _waiting(decision: Decision, id: str) -> Grant:
    run = decision.assessment.run
    grant = next(each for each in run.grants if each.id == id)
    if grant.claim:
        raise Refused("already_claimed", f"This grant was claimed by {grant.claim['by']}.")
    if grant.failure:
        raise Refused("claim_failed", grant.failure["reason"])
    if grant is not grant_for_workers(run):
        raise no_grant(grant)
    refuse_if(why_not_yet(decision.assessment))
    return grant


def _claim(decision: Decision, sender: Sender, grant: Grant, report: JsonObject) -> Briefing:
    store, name = decision.store, decision.name
    shown = {field: report[field] for field in ("sandbox", "workflow_version", "permissions")}
    environment = decision.reported({"type": "environment.reported", **shown, "files": report.get("files", {})})
    facts = [
        decision.reported({"type": "fact.observed", "name": n, "value": v}) for n, v in report.get("facts", {}).items()
    ]
    store.take(store.unseen([environment, *facts]))
    assessment = store.assess()[name]
    shown = {field: environment[field] for field in shown}
    decision.detail |= {**shown, "test": verdict_report(assessment)}
    if refusal := why_claim_fails(assessment, grant, report | shown):
        # The next worker's sandbox is another, and this one's faults must not block it. Changed facts stay changed.
        store.retract([environment])
        fail_claim(decision, grant, decision.text(refusal.reason[:MAX_REASON_LENGTH], "reason"))
    briefing = brief(assessment, grant.kind)
    claim = {
        "grant": grant.id,
        "epoch": briefing.epoch,
        "permissions": briefing.permissions,
        "sandbox": shown["sandbox"],
    }
    if grant.kind == GrantKind.RESUME:
        to_do = [answer.action for answer in briefing.actions if answer.instruction == Instruction.DO]
        claim |= {"next_action": assessment.run.next_key, "to_do": to_do}
    decision.write(Own.GRANT_CLAIMED, claim)
    decision.records.append(decision.reported(_opening(briefing, grant, shown)))
    decision.save()
    row, holder = store.rows[name], f"{sender.name} in sandbox {shown['sandbox']}"
    row.holders.create(epoch=briefing.epoch, process=sender.process_hash, name=holder, grant=grant.id)
    row.claims.create(grant=grant.id, data=msgspec.json.encode(briefing).decode())
    return briefing


def _opening(briefing: Briefing, grant: Grant, shown: JsonObject) -> JsonObject:
    common = {"epoch": briefing.epoch, "seq": 1, "grant": grant.id, "sandbox": shown["sandbox"]}
    common["workflow_version"] = shown["workflow_version"]
    if briefing.epoch == 1:
        return {"type": "run.started", "parent": briefing.parent, **common}
    return {"type": "run.resumed", "checkpoint": (briefing.checkpoint or {}).get("checkpoint", "none"), **common}
