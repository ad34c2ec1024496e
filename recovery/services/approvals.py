"""An approver's decisions on a waiting action."""

import secrets

from recovery.domain.actions import Action
from recovery.domain.approvals import Status
from recovery.domain.approving import covering, open_to_approver, request_body, why_not_answer, why_not_grant
from recovery.domain.claims import may_go_on_alone
from recovery.domain.errors import Refused
from recovery.domain.grants import GrantKind
from recovery.models import Actor, Role, Run
from recovery.services.deciding import Decision, deciding, refuse_if
from recovery.services.runs import issue_grant


def new_approval_id() -> str:
    return f"ap-{secrets.token_hex(6)}"


def grant_approval(
    *, actor: Actor, run: Run, version: int, key: str, renew: bool = False, reason: str = "", confirmation: str = ""
) -> None:
    """Approve one attempt with today's arguments. With `renew`, a lapsed request is renewed in the same step."""
    with deciding("approval.granted", actor, Role.APPROVER, run, version) as decision:
        action = decision.action(key)
        refuse_if(why_not_grant(action, *actor.names, renew=renew))
        if action.run.is_owner(*actor.names):
            decision.confirm_alone(confirmation)
        body = {
            "action": key,
            "approval": _pending_request(decision, action),
            "covers": covering(action.plan),
            "email": actor.email or None,
            "after": [attempt.id for attempt in action.attempts],
            "reason": decision.reason(reason, required=False) or None,
            "self_approved": decision.detail.get("self_approved"),
        }
        decision.write("approval.granted", body)
        if decision.store.rules.resume == "after_approval":
            decision.save()
            if may_go_on_alone(decision.assessment):
                decision.detail["resumed"] = 'on the approver\'s word, as policy says resume = "after_approval"'
                issue_grant(decision, GrantKind.RESUME)


def renew_approval(*, actor: Actor, run: Run, version: int, key: str, reason: str = "") -> None:
    """Open a new request, linked to the lapsed one, without answering it."""
    with deciding("approval.renewed", actor, Role.APPROVER, run, version) as decision:
        action = decision.action(key)
        refuse_if(why_not_answer(action))
        if action.request and action.request.status == Status.PENDING:
            raise Refused("not_applicable", "The request is still open.")
        decision.reason(reason, required=False)
        _pending_request(decision, action)


def deny_approval(*, actor: Actor, run: Run, version: int, key: str, reason: str) -> None:
    with deciding("approval.denied", actor, Role.APPROVER, run, version) as decision:
        action = decision.action(key)
        refuse_if(why_not_answer(action))
        if not action.request:
            raise Refused("not_applicable", "It is already denied.")
        why = decision.reason(reason)
        decision.write(
            "approval.denied", {"action": key, "approval": _pending_request(decision, action), "reason": why}
        )


def revoke_approval(*, actor: Actor, run: Run, version: int, key: str, reason: str) -> None:
    with deciding("approval.revoked", actor, Role.APPROVER, run, version) as decision:
        granted = [each.id for each in decision.action(key).approvals if each.status == Status.GRANTED]
        if not granted:
            raise Refused("not_applicable", "The action has no approval in force.")
        decision.detail["approval"] = " ".join(granted)
        for id in granted:
            decision.write("approval.revoked", {"action": key, "approval": id, "reason": decision.reason(reason)})


def _pending_request(decision: Decision, action: Action) -> str:
    """The id of the open request, writing one first if there is none on record."""
    current = open_to_approver(action)
    decision.detail["arguments_digest"] = action.plan.arguments_digest
    if current and current.id and current.status == Status.PENDING:
        decision.detail["approval"] = current.id
        return current.id
    body = request_body(action, new_approval_id())
    decision.detail |= {"approval": body["approval"], "renews": body["renews"]}
    decision.write("approval.requested", body)
    return str(body["approval"])
