"""A run as the rules see it now, with all that a decision on it needs."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, convert

from recovery.api.rows import HIDDEN, ProposalRow, RunName, Verdict
from recovery.domain import decisions
from recovery.domain.actions import Action, Outcome
from recovery.domain.approvals import Status
from recovery.domain.approving import Change, changes_since, open_to_approver
from recovery.domain.attempts import Disposition
from recovery.domain.checks import Result
from recovery.domain.dispositions import option, window_of
from recovery.domain.errors import Refused
from recovery.domain.grants import GrantKind, GrantStatus
from recovery.domain.handoff import deferred_items
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.quotes import reason_shown
from recovery.domain.report import run_report, run_warnings
from recovery.domain.runs import State
from recovery.domain.stories import run_story
from recovery.domain.values import JsonObject
from recovery.models import Actor, Proposal
from recovery.selectors.queues import proposals_visible_to
from recovery.selectors.runs import RunView

Version = Annotated[int, Meta(description="What a decision made on this evidence must name.")]


class Refusal(Struct):
    code: str
    reason: str


class CheckResult(Struct):
    result: Result
    reasons: list[str]
    attestable: bool


class DispositionOption(Struct):
    refusal: Refusal | None
    opens_at: datetime | None
    risky: bool


class OpenRequest(Struct):
    """What an approver would grant, renew or deny."""

    status: Status
    deadline: datetime
    changes: Annotated[list[Change] | None, HIDDEN]


class ActionStory(Struct, kw_only=True):
    id: int | None
    action: str
    tool: str
    call_id: str | None
    arguments: Annotated[Any, Meta(description="Left out without the permission to see it.")] = UNSET
    outcome: Outcome
    flags: list[str]
    on_a_persons_word: bool
    attempts: list[JsonObject]
    lookups: list[JsonObject]
    dispositions: list[JsonObject]
    approvals: list[JsonObject]
    request: OpenRequest | None
    window: list[datetime] | None
    options: Annotated[dict[str, DispositionOption], Meta(description="By disposition.")]


class ActionDetail(ActionStory, kw_only=True):
    run: RunName
    version: Version


class ApprovalSummary(Struct):
    approval: str
    action: str
    status: Status


class LatestGrant(Struct):
    grant: str
    kind: GrantKind
    status: GrantStatus
    expires_at: datetime
    failure: str | None


class DeferredItem(Struct):
    """What a claim by hand must supply or attest."""

    id: str
    check: str
    name: str
    expected: Annotated[Any, HIDDEN]


class HistoryDamage(Struct):
    id: str
    words: str
    rivals: Annotated[list[str], Meta(description="For a conflict, the digests of which a repair keeps one.")]


class RunDetail(Struct):
    id: int
    workflow: str
    name: str
    version: Version
    state: State
    verdict: Verdict
    needs_a_person: bool
    next_step: str
    why_it_stopped: list[str]
    parent: str | None
    owner: str | None
    objective: str | None
    workflow_version: str | None
    checkpoint: JsonObject | None
    completed_steps: list[str]
    permissions: list[str]
    usage: dict[str, float]
    checks: dict[str, CheckResult]
    actions: list[ActionStory]
    approvals: list[ApprovalSummary]
    grant: LatestGrant | None
    deferred: list[DeferredItem]
    damage: list[HistoryDamage]
    proposals: list[ProposalRow]
    why_not: Annotated[dict[str, Refusal | None], Meta(description="By decision. Null if the run's state allows it.")]
    notes: list[str]


def run_detail(view: RunView, actor: Actor) -> RunDetail:
    assessment, row, saved = view.assessment, view.row, view.assessment.run.checkpoint
    report, story = run_report(assessment), run_story(assessment, with_arguments=actor.sees_arguments)
    why_not = decisions.WHY_NOT | {"claim": decisions.why_not_hand_off}
    proposals = proposals_visible_to(actor).filter(run=row, status=Proposal.Status.OPEN).order_by("id")
    return RunDetail(
        id=row.pk,
        workflow=row.workflow,
        name=row.name,
        version=view.version,
        **{name: report[name] for name in ("state", "verdict", "needs_a_person", "next_step", "approvals")},
        **{name: report[name] for name in ("completed_steps", "permissions")},
        **{name: story[name] for name in ("why_it_stopped", "parent", "owner", "objective", "workflow_version")},
        usage=story["usage"],
        checkpoint=saved.body if saved and actor.sees_arguments else story["checkpoint"],
        checks={
            name: CheckResult(check.result, story["checks"][name]["reasons"], check.attestable)
            for name, check in assessment.verdict.checks.items()
        },
        actions=[convert(each, ActionStory) for each in _actions(view, actor, story["actions"])],
        grant=_grant(view, actor),
        deferred=[
            DeferredItem(item.id, item.check, item.name, item.expected.value if actor.sees_arguments else None)
            for item in deferred_items(assessment)
        ],
        damage=_damage(view),
        proposals=[ProposalRow.of(each, actor) for each in proposals],
        why_not={name: _refusal(ask(assessment), actor) for name, ask in why_not.items()},
        notes=[*run_warnings(assessment), *report["notes"]],
    )


def action_detail(view: RunView, actor: Actor, key: str) -> ActionDetail:
    stories = run_story(view.assessment, with_arguments=actor.sees_arguments)["actions"]
    for each in _actions(view, actor, [story for story in stories if story["action"] == key]):
        return convert(each | {"run": RunName.of(view.row), "version": view.version}, ActionDetail)
    raise Refused("not_found", "The run has no such action.")


def _actions(view: RunView, actor: Actor, stories: list[JsonObject]) -> list[JsonObject]:
    ids = dict(view.row.actions.values_list("key", "pk"))
    return [
        story | {"id": ids.get(story["action"])} | _open_to(view, actor, view.assessment.actions[story["action"]])
        for story in stories
    ]


def _open_to(view: RunView, actor: Actor, action: Action) -> JsonObject:
    settle, waiting = view.policy.settle(view.row.workflow, action.plan.tool), open_to_approver(action)
    options = {each.value: option(action, each, settle) for each in Disposition}
    changes = changes_since(action, waiting) if waiting and actor.sees_arguments else None
    return {
        "call_id": action.plan.call_id,
        "request": waiting and OpenRequest(waiting.status, waiting.deadline, changes),
        "window": window_of(action),
        "options": {
            name: DispositionOption(_refusal(o.refusal, actor), o.opens_at, o.risky) for name, o in options.items()
        },
    }


def _refusal(refused: Refused | None, actor: Actor) -> Refusal | None:
    return Refusal(refused.code, reason_shown(refused.reason, actor.sees_arguments)) if refused else None


def _grant(view: RunView, actor: Actor) -> LatestGrant | None:
    if not (grant := view.assessment.run.grant):
        return None
    failure = reason_shown(grant.failure["reason"], actor.sees_arguments) if grant.failure else None
    return LatestGrant(grant.id, grant.kind, grant.status, grant.expires_at, failure)


def _damage(view: RunView) -> list[HistoryDamage]:
    facts, records = view.assessment.run.facts, view.lineages.records[view.row.name].values()
    return [
        HistoryDamage(each.id, each.words, [rival.digest for rival in rivals_at(each, facts, records)])
        for each in damage_of(facts)
    ]
