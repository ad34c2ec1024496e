"""What can be done in bulk. Each operation is a look for the preview, and a call of the ordinary service."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypedDict, cast

import msgspec

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.models import Action, Actor, BulkItem, Proposal, Role, Run
from recovery.selectors.runs import view_of
from recovery.selectors.teamwork import works_on
from recovery.services import approvals, lookups, runs, settling, teamwork
from recovery.services.bulk import sights
from recovery.services.bulk.sights import Look, Sight, Subject

Result = tuple[BulkItem.Status, str]


class Orders(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the person typed once, for every item."""

    reason: str = ""
    confirmation: str = ""
    reference: str = ""
    to: str = ""
    choices: list[str] = []
    objective_applies: bool = False


class _OnRun(TypedDict):
    actor: Actor
    run: Run
    version: int
    reason: str


@dataclass(frozen=True)
class Call:
    subject: Subject
    sight: Sight  # As it was previewed.
    version: int
    orders: Orders
    receipt: str

    @property
    def on_run(self) -> _OnRun:
        actor, run = self.subject.actor, self.subject.view.row
        return {"actor": actor, "run": run, "version": self.version, "reason": self.orders.reason}

    @property
    def confirmation(self) -> str:
        """It was typed for the items that the preview said would need it."""
        return self.orders.confirmation if self.sight.alone else ""

    @property
    def choices(self) -> list[str]:
        return [name for name in self.sight.choices if name in self.orders.choices]


@dataclass(frozen=True)
class Operation:
    label: str
    effect: str
    kinds: tuple[str, ...]
    role: Role | None  # None: an operator or an approver.
    look: Look
    do: Callable[[Call], Result]
    reason: Literal["required", "optional", "none"] = "required"

    def why_not(self, actor: Actor, workflow: str) -> Refused | None:
        if self.role:
            return actor.why_not_decide(self.role, workflow)
        needs = f"This needs the operator or approver role for workflow {workflow}."
        return None if works_on(actor, workflow) else Refused("forbidden", needs)

    def is_open_to(self, actor: Actor) -> bool:
        return any(not self.why_not(actor, workflow) for _, workflow in actor.roles)


def _done(note: str) -> Result:
    return BulkItem.Status.DONE, note


def _ask_again(call: Call) -> Result:
    lookups.ask_again(actor=call.subject.actor, run=call.subject.view.row, key=call.subject.key)
    return _done("Its destination will be asked.")


def _assign(call: Call) -> Result:
    item, to = cast(Run | Action, call.subject.row), call.orders.to
    teamwork.assign(actor=call.subject.actor, item=item, to=to, comment=call.orders.reason)
    return _done(f"Assigned to {to or 'nobody'}.")


def _disposing(disposition: Disposition, label: str, effect: str) -> Operation:
    def do(call: Call) -> Result:
        choice = Choice(disposition, call.receipt or None, reference=call.orders.reference)
        if settling.dispose(**call.on_run, key=call.subject.key, choice=choice, confirmation=call.confirmation):
            return BulkItem.Status.PROPOSED, "It takes effect when a second person agrees."
        return _done(f"Recorded, with receipt {call.receipt}." if call.receipt else "Recorded.")

    return Operation(label, effect, ("action",), Role.OPERATOR, sights.disposing(disposition), do)


def _acknowledge(call: Call) -> Result:
    on_run = call.on_run
    for number, flag in enumerate(call.choices):
        if number:  # The run is locked, so only the flag before can have moved its version.
            on_run["version"] = view_of(on_run["run"]).version
        settling.acknowledge(**on_run, key=call.subject.key, flag=flag)
    return _done(f"Acknowledged {', '.join(call.choices).replace('_', ' ')}.")


def _attest(call: Call) -> Result:
    settling.attest(**call.on_run, checks=call.choices)
    return _done(f"Attested {', '.join(call.choices).replace('_', ' ')}.")


def _resume(call: Call) -> Result:
    runs.resume(**call.on_run, objective_applies=call.orders.objective_applies)
    return _done("A grant to resume it is issued.")


def _refresh(call: Call) -> Result:
    runs.refresh(**call.on_run)
    return _done("A grant to refresh it is issued.")


def _new_run(call: Call) -> Result:
    return _done(f"Closed. {runs.new_run(**call.on_run).name} replaces it.")


def _abandon(call: Call) -> Result:
    runs.abandon(**call.on_run)
    return _done("Abandoned.")


def _grant(call: Call) -> Result:
    renew = call.sight.renew
    approvals.grant_approval(**call.on_run, key=call.subject.key, renew=renew, confirmation=call.confirmation)
    return _done("Renewed, and approved for one attempt." if renew else "Approved for one attempt.")


def _deny(call: Call) -> Result:
    approvals.deny_approval(**call.on_run, key=call.subject.key)
    return _done("Denied.")


def _second(call: Call) -> Result:
    proposal = cast(Proposal, call.subject.row)
    settling.second(actor=call.subject.actor, proposal=proposal, version=call.version, reason=call.orders.reason)
    return _done("Seconded. The decision is in force.")


_OF_RUNS, _OF_ACTIONS = (("run",), Role.OPERATOR), (("action",), Role.OPERATOR)
_OF_APPROVALS, _OF_PROPOSALS = (("approval",), Role.APPROVER), (("proposal",), Role.APPROVER)

# In the order in which a list offers them.
OPERATIONS = {
    "ask_again": Operation(
        "Ask again", "Each is looked up again. Nothing is sent.", *_OF_ACTIONS, sights.asking, _ask_again, "none"
    ),
    "happened": _disposing(
        Disposition.HAPPENED, "It happened", "Each agent is handed its action’s receipt, and nothing is sent again."
    ),
    "did_not_happen": _disposing(
        Disposition.DID_NOT_HAPPEN, "It did not happen", "Each action is sent again when its run goes on."
    ),
    "skip": _disposing(Disposition.SKIP, "Skip it", "Each run goes on without the action."),
    "undone": _disposing(
        Disposition.UNDONE, "It happened and was undone", "Each was reversed at its destination, and is not sent again."
    ),
    "acknowledge": Operation(
        "Acknowledge", "The chosen flags stop asking for a person.", *_OF_ACTIONS, sights.acknowledging, _acknowledge
    ),
    "resume": Operation(
        "Resume", "Each run gets a grant. The test runs again when a worker claims it.",
        *_OF_RUNS, sights.deciding_on_run("resume"), _resume, "optional",
    ),
    "attest": Operation(
        "Attest", "You vouch for what the chosen checks leave unknown.", *_OF_RUNS, sights.attesting, _attest
    ),
    "refresh": Operation(
        "Refresh", "A worker reads each run’s inputs again and writes a new checkpoint, with no effect permitted.",
        *_OF_RUNS, sights.deciding_on_run("refresh"), _refresh, "optional",
    ),
    "new_run": Operation(
        "New run", "Each run is closed. Its successor inherits its effects and doubts, and no approval or permission.",
        *_OF_RUNS, sights.deciding_on_run("new_run"), _new_run,
    ),
    "abandon": Operation(
        "Abandon", "Each run is closed for good. Its unknown actions stay in the queue.",
        *_OF_RUNS, sights.deciding_on_run("abandon"), _abandon,
    ),
    "grant": Operation(
        "Approve", "Each agent may make its call once, with exactly these arguments. A lapsed request is renewed.",
        *_OF_APPROVALS, sights.granting, _grant, "optional",
    ),
    "deny": Operation("Deny", "None of these calls may be made.", *_OF_APPROVALS, sights.answering, _deny),
    "second": Operation(
        "Second", "Each decision takes effect, and you share its risk.",
        *_OF_PROPOSALS, sights.seconding, _second, "optional",
    ),
    "assign": Operation(
        "Assign", "Each item goes to one person. With a comment, it is an escalation.",
        ("action", "approval", "run"), None, sights.assigning, _assign, "optional",
    ),
}  # fmt: skip


def operations_for(actor: Actor, kind: str) -> dict[str, Operation]:
    return {name: each for name, each in OPERATIONS.items() if kind in each.kinds and each.is_open_to(actor)}
