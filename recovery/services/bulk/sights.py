"""What a preview shows of each item, and what the rules would say to the decision on it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import msgspec

from recovery import models
from recovery.domain.actions import Action
from recovery.domain.approvals import Status
from recovery.domain.approving import Change, changes_since, why_not_answer, why_not_grant
from recovery.domain.assessment import is_doubt
from recovery.domain.attempts import Disposition
from recovery.domain.decisions import WHY_NOT
from recovery.domain.dispositions import evidence_basis, option
from recovery.domain.errors import Refused
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.records import Own
from recovery.domain.values import Json, as_text, digest
from recovery.models import Actor, Proposal
from recovery.selectors import pages
from recovery.selectors.proposals import why_not_second
from recovery.selectors.runs import RunView
from recovery.services.deciding import refuse_if
from recovery.services.errands import inquiry_of
from recovery.services.settling import accepts_risk_alone

Row = models.Run | models.Action | Proposal


class Sight(msgspec.Struct, omit_defaults=True):
    name: str = ""  # The only part that is for those who may not see arguments.
    title: str = ""
    tool: str = ""
    arguments: Json = None
    standing: str = ""
    since: datetime | None = None
    deadline: datetime | None = None
    facts: dict[str, str] = {}
    changes: list[Change] = []
    cautions: list[str] = []  # With any of these, or with changes, the item is not ticked beforehand.
    choices: dict[str, str] = {}  # Its flags or its unknown checks, each with what it says.
    renew: bool = False
    proposes: bool = False
    alone: bool = False  # It needs the typed confirmation.
    refusal: str = ""
    basis: str = ""  # Of what can change without moving the run's version.


@dataclass(frozen=True)
class Subject:
    actor: Actor
    row: Row
    view: RunView

    @property
    def key(self) -> str:
        """Of the action that it is about, if any."""
        if isinstance(self.row, Proposal):
            return self.row.subject if self.row.kind == Proposal.Kind.DISPOSE else ""
        return self.row.key if isinstance(self.row, models.Action) else ""

    @property
    def action(self) -> Action:
        if self.key not in self.view.assessment.actions:
            raise Refused("not_found", "The run has no such action.")
        return self.view.assessment.actions[self.key]


Look = Callable[[Subject, Sight], None]  # Adds to the sight, and raises the refusal that the service would.


def sight_of(subject: Subject, look: Look) -> Sight:
    row = subject.view.row
    sight = Sight(name=row.name, standing=subject.view.assessment.verdict.state.value)
    try:
        if subject.key:
            action = subject.action
            sight.name, sight.title, sight.tool = action.plan.tool or action.key, action.title, action.plan.tool
            sight.arguments, sight.standing = action.plan.arguments, action.outcome.value
        look(subject, sight)
    except Refused as refusal:
        sight.refusal = refusal.reason
    return sight


def _last_answer(action: Action, sight: Sight) -> None:
    answers = action.rulings_of(Own.LOOKED_UP)
    sight.facts["Look-up"] = f"{answers[-1]['answer']}: {answers[-1]['summary']}" if answers else "none was answered"


def asking(subject: Subject, sight: Sight) -> None:
    _last_answer(subject.action, sight)
    if not inquiry_of(subject.action, subject.view.policy):
        raise Refused("not_applicable", "There is nothing to ask, or policy does not say how to look this tool up.")


def assigning(subject: Subject, sight: Sight) -> None:
    holder = None if isinstance(subject.row, Proposal) else subject.row.assignee
    sight.basis = sight.facts["Assigned to"] = holder.username if holder else "nobody"


def disposing(disposition: Disposition) -> Look:
    def look(subject: Subject, sight: Sight) -> None:
        action, view = subject.action, subject.view
        _last_answer(action, sight)
        allowed = option(action, disposition, view.policy.settle(view.row.workflow, action.plan.tool))
        sight.alone = allowed.risky and accepts_risk_alone(subject.actor, view.row.workflow, view.lineages.rules)
        sight.proposes = allowed.risky and not sight.alone
        rival = next(iter(pages.proposed_dispositions(view.row, action.key)), None)
        if rival:
            sight.cautions.append(f"This replaces a proposal by {rival.maker.username}.")
        sight.basis = digest([evidence_basis(action), allowed.risky, rival and rival.pk])
        if not is_doubt(action):
            raise Refused("not_applicable", "It is no longer in doubt. Correct it on its own page.")
        refuse_if(allowed.refusal)

    return look


def acknowledging(subject: Subject, sight: Sight) -> None:
    flags = subject.action.flags
    sight.choices = {name: flag.reason for name, flag in flags.items()}
    sight.basis = digest({name: sorted(flag.causes) for name, flag in flags.items()})
    if not flags:
        raise Refused("not_applicable", "It has no flag.")


def _blockers(subject: Subject, sight: Sight) -> None:
    blockers = subject.view.assessment.verdict.blockers
    sight.facts["Blocked by"] = ", ".join(check.name for check in blockers) or "nothing"


def attesting(subject: Subject, sight: Sight) -> None:
    _blockers(subject, sight)
    checks = [check for check in subject.view.assessment.verdict.checks.values() if check.attestable]
    sight.choices = {check.name: "; ".join(check.unknowns) for check in checks}
    sight.basis = digest({check.name: check.basis for check in checks})
    if not checks:
        raise Refused("not_applicable", "Only an unknown can be attested, and it has none.")


def _objective(subject: Subject, sight: Sight) -> None:
    run = subject.view.assessment.run
    if objective := run.checkpoint and run.checkpoint.objective(run.policy):
        sight.facts["Objective"] = objective


def deciding_on_run(decision: str) -> Look:
    def look(subject: Subject, sight: Sight) -> None:
        assessment = subject.view.assessment
        _objective(subject, sight)
        if decision == "resume":
            sight.facts["It will get"] = ", ".join(assessment.verdict.permissions) or "no permissions"
        else:
            _blockers(subject, sight)
        refuse_if(WHY_NOT[decision](assessment))

    return look


def answering(subject: Subject, sight: Sight) -> None:
    action = subject.action
    sight.facts["For"] = action.run.owner or "No owner is on record"
    _objective(subject, sight)
    refuse_if(why_not_answer(action))
    if not (request := action.request):
        raise Refused("not_applicable", "It is already denied. To think better of that, use its own page.")
    sight.standing, sight.since, sight.basis = request.status.value, action.since, digest(action.plan.signature)


def granting(subject: Subject, sight: Sight) -> None:
    answering(subject, sight)
    actor, action = subject.actor, subject.action
    if request := action.request:
        sight.renew = request.status != Status.PENDING
        sight.deadline = None if sight.renew else request.deadline
        sight.changes = changes_since(action, request)
        if request.status == Status.REVOKED:
            sight.cautions.append("Its last approval was revoked.")
        if changed := pages.policy_change_since(subject.view, request.opened_at):
            sight.facts["Policy"] = f"Changed by {changed.by} since the request"
    if action.attempts:
        sight.cautions.append("It has been sent before.")
    sight.cautions += [f"Flagged: {flag.reason}." for flag in action.flags.values()]
    sight.alone = action.run.is_owner(*actor.names)
    sight.basis = digest([sight.basis, msgspec.to_builtins(sight.changes), sight.cautions])
    refuse_if(why_not_grant(action, *actor.names, renew=sight.renew))


def seconding(subject: Subject, sight: Sight) -> None:
    proposal, view = subject.row, subject.view
    if not isinstance(proposal, Proposal):
        raise TypeError("only a proposal can be seconded")
    body, facts, records = proposal.body, view.assessment.run.facts, view.records
    decided = body.get("disposition", "repair the history").replace("_", " ")
    sight.since = proposal.at
    sight.facts = {
        "Decision": decided + (", and do it again" if body.get("again") else ""),
        "The risk": body["risk"],
        "Proposed by": f"{proposal.maker.username}: “{proposal.reason}”",
        **{name.capitalize(): body[name] for name in ("reference", "damage") if body.get(name)},
    }
    if subject.key:
        _last_answer(subject.action, sight)
    for damage in (each for each in damage_of(facts) if each.id == proposal.subject):
        for number, record in enumerate(rivals_at(damage, facts, records), 1):
            fate = "left out" if record.digest in (body.get("discard") or ()) else "kept"
            sight.facts[f"Record {number}, {fate}"] = f"{record.type} {as_text(record.body)}"
    if proposal.status != Proposal.Status.OPEN:
        raise Refused("stale", "This proposal has already been answered or replaced.")
    refuse_if(why_not_second(subject.actor, proposal, view.assessment, records, view.policy))
