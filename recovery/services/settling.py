"""An operator's decisions on what is in doubt, and the second person's on those that accept a risk."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

import msgspec

from recovery.domain.dispositions import Choice, disposition_body, evidence_basis
from recovery.domain.errors import BadInput, Refused
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.records import Own
from recovery.domain.times import CLOCK_SKEW, format_time
from recovery.domain.values import JsonObject, canonical, digest
from recovery.models import Actor, Proposal, Role, Run
from recovery.readers.redaction import mask_value
from recovery.selectors.proposals import why_not_second
from recovery.services.deciding import Decision, deciding, refuse_if
from recovery.services.events import announce_proposal

MAX_RESULT_BYTES = 100_000

_RECORD_TYPES = {Proposal.Kind.DISPOSE.value: Own.DISPOSED, Proposal.Kind.REPAIR.value: Own.REPAIRED}


def dispose(
    *, actor: Actor, run: Run, version: int, key: str, choice: Choice, reason: str, confirmation: str = ""
) -> Proposal | None:
    """Settle an action. If that accepts a risk, it gives a proposal instead, which waits for a second person."""
    with deciding("action.disposed", actor, Role.OPERATOR, run, version) as decision:
        action = decision.action(key)
        settle = decision.store.policy.settle(run.workflow, action.plan.tool)
        body = disposition_body(action, _masked(decision, choice), settle)
        body["reason"] = decision.reason(reason)
        return _carry_out(decision, Proposal.Kind.DISPOSE, key, body, evidence_basis(action), confirmation)


def _masked(decision: Decision, choice: Choice) -> Choice:
    given = [choice.receipt, choice.result]
    if len(canonical(given)) > MAX_RESULT_BYTES:
        raise BadInput(f"the receipt and result are longer than the limit of {MAX_RESULT_BYTES:,} bytes")
    receipt, result = mask_value(given, decision.store.rules)
    if result != choice.result:
        raise BadInput("the result seems to hold a secret, which cannot be stored; take it out")
    return msgspec.structs.replace(choice, receipt=receipt, reference=decision.text(choice.reference, "reference"))


def repair_history(
    *, actor: Actor, run: Run, version: int, damage: str, reason: str, keep: str = "", confirmation: str = ""
) -> Proposal | None:
    """Declare something lost or, for a conflict, `keep` the record with that digest. It always accepts a risk."""
    with deciding("history.repaired", actor, Role.OPERATOR, run, version) as decision:
        facts = decision.assessment.run.facts
        found = next((each for each in damage_of(facts) if each.id == damage), None)
        if not found:
            raise Refused("not_applicable", "That part of the history needs no repair.")
        rivals = [record.digest for record in rivals_at(found, facts, decision.store.records[run.name].values())]
        if rivals and keep not in rivals:
            raise BadInput("choose the record to keep")
        body = {
            "damage": found.words,
            "discard": [each for each in rivals if each != keep] or None,
            "lost": None if rivals else asdict(found),
            "risk": "a record that is left out may have been an effect",
            "reason": decision.reason(reason),
        }
        return _carry_out(decision, Proposal.Kind.REPAIR, damage, body, digest(rivals), confirmation)


def accepts_risk_alone(actor: Actor, workflow: str, rules: WorkflowPolicy) -> bool:
    """Whether a typed confirmation stands in for the second person."""
    return not rules.second_person and actor.has(Role.APPROVER, workflow)


def _carry_out(
    decision: Decision, kind: Proposal.Kind, subject: str, body: JsonObject, basis: str, confirmation: str
) -> Proposal | None:
    row, actor = decision.store.rows[decision.name], decision.actor
    decision.detail |= _for_the_log(body)
    row.proposals.filter(kind=kind, subject=subject, status=Proposal.Status.OPEN).update(status=Proposal.Status.LAPSED)
    if body.get("risk"):
        if not accepts_risk_alone(actor, row.workflow, decision.store.rules):
            if actor.user_id is None:
                raise Refused("forbidden", "Only a person can accept a risk.")
            data = msgspec.json.encode(body).decode()
            proposal = row.proposals.create(
                workflow=row.workflow,
                kind=kind,
                subject=subject,
                data=data,
                basis=basis,
                reason=body["reason"],
                maker_id=actor.user_id,
            )
            decision.detail["proposal"] = proposal.pk
            announce_proposal(proposal, by=actor)
            return proposal
        decision.confirm_alone(confirmation)
        body["self_approved"] = True
    decision.write(_RECORD_TYPES[kind], body)
    return None


def _for_the_log(body: JsonObject) -> JsonObject:
    return {name: value for name, value in body.items() if name not in ("receipt", "result")}


def second(*, actor: Actor, proposal: Proposal, version: int, reason: str = "") -> None:
    """Agree to a risky decision, which takes effect now."""
    with deciding("proposal.seconded", actor, Role.APPROVER, proposal.run, version) as decision:
        _close(decision, proposal, Proposal.Status.SECONDED)
        records = decision.store.records[decision.name].values()
        refuse_if(why_not_second(actor, proposal, decision.assessment, records, decision.store.policy))
        if proposal.kind == Proposal.Kind.DISPOSE:
            decision.action(proposal.subject)  # Names it in the log.
        seconding = {"seconded_by": actor.name, "second_reason": decision.reason(reason, required=False) or None}
        decision.write(_RECORD_TYPES[proposal.kind], {**proposal.body, "by": proposal.maker.username, **seconding})


def decline(*, actor: Actor, proposal: Proposal, version: int, reason: str) -> None:
    """An approver turns a risky decision down, or its maker takes it back."""
    role = Role.OPERATOR if proposal.maker_id == actor.user_id else Role.APPROVER
    with deciding("proposal.declined", actor, role, proposal.run, version) as decision:
        _close(decision, proposal, Proposal.Status.DECLINED)
        decision.reason(reason)


def _close(decision: Decision, proposal: Proposal, status: Proposal.Status) -> None:
    decision.detail |= {**_for_the_log(proposal.body), "proposal": proposal.pk, "maker": proposal.maker.username}
    decision.detail["makers_reason"] = decision.detail.pop("reason")
    if not Proposal.objects.filter(pk=proposal.pk, status=Proposal.Status.OPEN).update(status=status):
        raise Refused("stale", "This proposal has already been answered or replaced.")


def acknowledge(*, actor: Actor, run: Run, version: int, key: str, flag: str, reason: str) -> None:
    with deciding("flag.acknowledged", actor, Role.OPERATOR, run, version) as decision:
        raised = decision.action(key).flags.get(flag)
        if not raised:
            raise Refused("not_applicable", "The action does not have that flag.")
        decision.detail["flag"] = flag
        body = {"action": key, "flag": flag, "causes": sorted(raised.causes), "reason": decision.reason(reason)}
        decision.write(Own.ACKNOWLEDGED, body)


def attest(*, actor: Actor, run: Run, version: int, checks: Iterable[str], reason: str) -> None:
    """Vouch for what these checks leave unknown. Nobody can override a failure."""
    with deciding("check.attested", actor, Role.OPERATOR, run, version) as decision:
        names, why = list(dict.fromkeys(checks)), decision.reason(reason)
        if not names:
            raise BadInput("choose at least one check to attest")
        decision.detail["checks"] = {}
        for name in names:
            check = decision.assessment.verdict.checks.get(name)
            if not check or not check.attestable:
                raise Refused("not_applicable", "Only an unknown can be attested, and one of these checks has none.")
            decision.detail["checks"][name] = check.unknowns
            decision.write(Own.ATTESTED, {"check": name, "basis": check.basis, "reason": why})


def set_window(*, actor: Actor, run: Run, version: int, key: str, since: datetime, until: datetime) -> None:
    """Say between which times an action can have been sent, so that it can be looked up by business fields."""
    with deciding("action.window", actor, Role.OPERATOR, run, version) as decision:
        attempts = decision.action(key).in_question
        if not attempts:
            raise Refused("not_applicable", "The action was never sent.")
        if not since <= until <= decision.store.now + CLOCK_SKEW:
            raise BadInput("the window must begin before it ends, and must not end in the future")
        window = {"since": format_time(since), "until": format_time(until)}
        decision.detail |= window
        decision.write(Own.WINDOW, {"action": key, "attempts": attempts, **window})
