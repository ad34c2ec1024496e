"""What an approver may do with an action, and what they should know first."""

from dataclasses import dataclass

from recovery.domain.actions import NO_ARGUMENTS, Action, Outcome
from recovery.domain.approvals import Approval, Status, latest_approval
from recovery.domain.attempts import Plan
from recovery.domain.errors import Refused
from recovery.domain.observations import expectations, facts_since
from recovery.domain.times import show_time
from recovery.domain.values import ERASED, Json, JsonObject, as_text, same


@dataclass(frozen=True)
class Change:
    what: str
    before: Json
    after: Json


def open_to_approver(action: Action) -> Approval | None:
    """The approval that an approver would grant, renew or deny. A denial can be thought better of."""
    denied = action.denied and action.outcome in (Outcome.REJECTED, Outcome.FAILED) and not action.run.ending
    return action.request or (latest_approval(action.approvals) if denied else None)


def why_not_answer(action: Action) -> Refused | None:
    if open_to_approver(action):
        return None
    if ending := action.run.ending:
        return Refused("ended", f"It is too late: the run is {ending.state}.")
    state = "already approved" if action.granted else action.outcome.replace("_", " ")
    return Refused("not_applicable", f"The action is {state}, and waits for no approval.")


def why_not_grant(action: Action, *names: str, renew: bool) -> Refused | None:
    """`names` are all by which the approver is known."""
    approval = open_to_approver(action)
    if not approval:
        return why_not_answer(action)
    if action.plan.arguments == ERASED:
        return Refused("not_applicable", f"There is nothing to approve: {NO_ARGUMENTS}.")
    if action.run.is_owner(*names) and action.run.policy.second_person:
        return Refused("own_run", "The run acts for you, so someone else must approve it.")
    if approval.status == Status.EXPIRED and not renew:
        return Refused("expired", f"The request expired at {show_time(approval.deadline)}. Nothing was approved.")
    if approval.status != Status.PENDING and not renew:
        return Refused("expired", f"The request is {approval.status}. Nothing was approved; renew it to go on.")
    return None


def covering(plan: Plan) -> JsonObject:
    return {"tool": plan.tool, "arguments": plan.arguments, "arguments_digest": plan.arguments_digest}


def request_body(action: Action, id: str) -> JsonObject:
    """The console's own request for an approval of the action as it is now, linked to the one before."""
    before = latest_approval(action.approvals)
    return {"action": action.key, "approval": id, "covers": covering(action.plan), "renews": before and before.id}


def changes_since(action: Action, approval: Approval) -> list[Change]:
    """How today differs from what was first asked about."""
    run = action.run
    earlier = [each.covers for each in action.approvals if each.covers and each.status != Status.SPENT]
    changes = _argument_changes(earlier[0], action.plan) if earlier else []
    for expected in expectations(run.checkpoint):
        moved = [fact for fact in facts_since(run, expected.name) if not expected.is_met_by(fact["value"])]
        changes += [Change(f"input {expected.name}", expected.value, fact["value"]) for fact in moved[:1]]
    if run.checkpoint and not run.facts.only_files and run.checkpoint.at > approval.opened_at:
        changes.append(Change("checkpoint", "an earlier one", run.checkpoint.name))
    if run.facts.withdrawn:
        changes.append(Change("objective", "in force", f"withdrawn by {run.facts.withdrawn['by']}"))
    permission, allowed = action.tool.permission, run.policy.permissions
    if action.tool.disabled:
        changes.append(Change(f"tool {action.plan.tool}", "allowed", "disabled by policy"))
    if permission and allowed is not None and permission not in allowed:
        changes.append(Change(f"permission {permission}", "needed", "not allowed by policy"))
    return changes


def _argument_changes(before: Plan, after: Plan) -> list[Change]:
    changes = [Change("tool", before.tool, after.tool)] if before.tool != after.tool else []
    if before.arguments_digest == after.arguments_digest:
        return changes
    old, new = (p.arguments if isinstance(p.arguments, dict) else {"": as_text(p.arguments)} for p in (before, after))
    differing = [name for name in {**old, **new} if not same(old.get(name), new.get(name))]
    found = [Change(f"argument {name}".strip(), old.get(name), new.get(name)) for name in differing]
    return changes + (found or [Change("a masked argument", "one value", "another")])
