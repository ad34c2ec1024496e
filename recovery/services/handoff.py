"""A person claims the grant of a run that has no client, and gets its decision file."""

from collections.abc import Collection, Mapping

import msgspec

from recovery.domain.answers import Instruction
from recovery.domain.briefing import brief
from recovery.domain.decisions import no_grant, why_not_claim, why_not_hand_off
from recovery.domain.errors import BadInput
from recovery.domain.grants import Grant, GrantKind
from recovery.domain.handoff import deferred_items, mismatches
from recovery.domain.records import Own
from recovery.domain.report import verdict_report
from recovery.models import Actor, Claim, Role, Run
from recovery.readers.frameworks import FRAMEWORKS
from recovery.services.audit import KeptRefusal
from recovery.services.deciding import Decision, deciding, refuse_if


def claim_by_hand(
    *,
    actor: Actor,
    run: Run,
    version: int,
    supplied: Mapping[str, str] | None = None,
    attested: Collection[str] = (),
    reason: str = "",
) -> Claim:
    """`supplied` and `attested` go by the ids of the run's deferred items."""
    with deciding("grant.claimed", actor, Role.OPERATOR, run, version) as decision:
        assessment, grant = decision.assessment, decision.assessment.run.grant
        if not grant:
            raise no_grant(None)
        refuse_if(why_not_hand_off(assessment))
        decision.detail |= {"grant": grant.id, "handed_off": True, "test": verdict_report(assessment)}
        if refusal := why_not_claim(assessment, grant):
            fail_claim(decision, grant, refusal.reason)
        if grant.kind == GrantKind.RESUME:
            _show_deferred(decision, grant, supplied or {}, attested, reason)
        return _hand_off(decision, grant)


def fail_claim(decision: Decision, grant: Grant, reason: str) -> None:
    """Use the grant up, which returns the run to the stuck queue. The fence stays."""
    decision.write(Own.GRANT_FAILED, {"grant": grant.id, "reason": reason})
    decision.save()
    raise KeptRefusal("claim_failed", reason)


def _show_deferred(
    decision: Decision, grant: Grant, supplied: Mapping[str, str], attested: Collection[str], reason: str
) -> None:
    items = deferred_items(decision.assessment)
    # Masked as a fact, so that a secret compares with the checkpoint's masked one.
    facts = {
        item.id: decision.reported({"type": "fact.observed", "name": item.name, "value": item.read(typed)})
        for item in items
        if (typed := supplied.get(item.id, "").strip())
    }
    values = {item.id: facts[item.id]["value"] for item in items if item.id in facts}
    vouched = [item.name for item in items if item.id not in values]
    if unanswered := [item.name for item in items if item.id not in values and item.id not in attested]:
        raise BadInput(f"give the present value of {', '.join(unanswered)}, or attest that it is unchanged")
    decision.reason(reason, required=bool(vouched))
    decision.detail |= {"supplied": [item.name for item in items if item.id in values], "attested": vouched}
    observed = (facts[item.id] for item in items if item.check == "evidence" and item.id in facts)
    decision.records += decision.store.unseen(observed)
    if wrong := mismatches(items, values):
        fail_claim(decision, grant, f"It is blocked: {'; '.join(wrong)}.")


def _hand_off(decision: Decision, grant: Grant) -> Claim:
    assessment = decision.assessment
    briefing, newest = brief(assessment, grant.kind), assessment.run.facts.newest_snapshot
    script, retries = "", {}
    if newest and grant.kind == GrantKind.RESUME:
        script = FRAMEWORKS[newest.snapshot.framework].decision_script(newest.snapshot, briefing.actions)
        to_do = (assessment.actions[each.action] for each in briefing.actions if each.instruction == Instruction.DO)
        retries = {action.plan.call_id or action.key: action.granted and action.granted.id for action in to_do}
    decision.detail["permissions"] = briefing.permissions
    body = {"grant": grant.id, "handed_off": True, "snapshot": newest and newest.digest, "retries": retries}
    decision.write(Own.GRANT_CLAIMED, body)
    data = msgspec.json.encode(briefing).decode()
    return Claim.objects.create(grant=grant.id, run=decision.store.rows[decision.name], data=data, script=script)
