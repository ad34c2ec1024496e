"""From records to actions. Within its scope a key is one action, whichever runs name it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from recovery.domain.actions import Action
from recovery.domain.attempts import UNRECORDED, Attempt, Order, Plan
from recovery.domain.calls import call_records
from recovery.domain.flags import raise_flags
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import APPROVALS, PLANS, Origin, Own, Record
from recovery.domain.runs import Run
from recovery.domain.snapshots import Shown
from recovery.domain.trails import Trail

Claims = Mapping[str, set[str]]  # The steps that each run claims as completed.


def reported_steps(run: Run, records: Iterable[Record]) -> list[str]:
    reported = sorted((r for r in records if r.type == "step.completed"), key=lambda record: record.position)
    return [r["step"] for r in reported if r.digest not in run.facts.discarded and not run.facts.is_late(r)]


def says_shared(record: Record) -> bool:
    return record.type in PLANS and record.get("scope") == "workflow"


def link_of(record: Record) -> str:
    """What can tie this record's action to another one."""
    return f"approval {record['approval']}" if record.type in APPROVALS else record.arguments_digest


def links_to_follow(records: list[Record], policy: WorkflowPolicy) -> set[str]:
    """The links that matter to these actions. A tool that may be repeated has no twins to find."""
    tools: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.type in PLANS and "tool" in record.body:
            tools[record.action].add(record["tool"])
    exempt = {key for key, names in tools.items() if all(policy.tool(name).may_repeat for name in names)}
    return {link_of(record) for record in records if record.type in APPROVALS or record.action not in exempt} - {""}


def derive_actions(runs: Mapping[str, Run], records: Mapping[str, list[Record]], claims: Claims) -> list[Action]:
    """Every run's view of the actions that these records, listed by run, are about.

    The records may be only some of those on hand. An action comes out right if they hold all that name its key, share
    its arguments or share one of its approval ids.
    """
    by_key: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    approval_actions: dict[str, dict[str, str]] = {}
    shared = set()
    for name, run in runs.items():
        relevant = _about_actions(run, records.get(name, []))
        approval_actions[name] = _approval_actions(relevant)
        for record in relevant:
            by_key[record.action][name].append(record)
            if record.type in ("approval.denied", "approval.revoked"):
                # A "no" counts even if it names the wrong action.
                if (key := approval_actions[name][record["approval"]]) != record.action:
                    by_key[key][name].append(record)
            elif says_shared(record):
                shared.add(record.action)
    lineages: dict[str, list[Action]] = defaultdict(list)
    for key, by_run in by_key.items():
        scopes: dict[str, list[Run]] = defaultdict(list)
        for name in by_run:
            scopes["" if key in shared else runs[name].root].append(runs[name])
        for members in scopes.values():
            trails = _read_trails(key, members, by_run, approval_actions)
            for action in _views(key, trails, claims, key in shared):
                lineages[action.run.root].append(action)
    for lineage in lineages.values():
        _mark_disputed(lineage)
        raise_flags(lineage)
    return [action for lineage in lineages.values() for action in lineage]


def _about_actions(run: Run, records: list[Record]) -> list[Record]:
    kept = [record for record in records if record.action and record.digest not in run.facts.discarded]
    if run.facts.snapshots:
        plans = [record for record in kept if record.type in PLANS]
        kept += call_records(run.facts, {id for record in plans for id in (record.action, record.get("call_id"))})
    return kept


def _approval_actions(records: list[Record]) -> dict[str, str]:
    """An approval id is for the action that its first record names."""
    approvals = (record for record in records if record.type in APPROVALS)
    newest_first = sorted(approvals, key=lambda r: (r.origin == Origin.CONSOLE, r.position), reverse=True)
    return {record["approval"]: record.action for record in newest_first}


def _read_trails(
    key: str, members: list[Run], records: dict[str, list[Record]], approval_actions: dict[str, dict[str, str]]
) -> dict[str, Trail]:
    trails: dict[str, Trail] = {}
    for run in sorted(members, key=lambda each: (len(each.ancestry), each.name)):
        above = [trails[ancestor.name] for ancestor in run.ancestry[1:] if ancestor.name in trails]
        trail = Trail(run, key, plan=above[0].plan if above else None, gated=any(each.gated for each in above))
        not_before = max((attempt.order[0] for each in above for attempt in each.attempts), default=None)
        trail.read(records[run.name], approval_actions[run.name], not_before)
        if trail.counted:
            trails[run.name] = trail
    return trails


def _views(key: str, trails: dict[str, Trail], claims: Claims, shared: bool) -> Iterator[Action]:
    rulings = sorted((record for trail in trails.values() for record in trail.rulings), key=lambda r: r.moment)
    attempts = _attempts(trails, rulings)
    signatures = dict(sorted((pair for t in trails.values() for pair in t.signatures.items()), key=lambda p: p[1]))
    gated = any(trail.gated for trail in trails.values())
    runs = _with_descendants(trail.run for trail in trails.values())
    for run in runs:
        line = [trails[each.name] for each in run.ancestry if each.name in trails]
        own = trails.get(run.name)
        # An ancestor that was denied the action could finish its step without sending it.
        claimants = (trail for trail in line if trail is own or not trail.denied)
        claimed = any(trail.plan and trail.plan.step in claims.get(trail.run.name, ()) for trail in claimants)
        if not (own or claimed or any(trail.attempts or trail.stray_receipts or trail.rulings for trail in line)):
            continue
        plan = next((trail.plan for trail in line if trail.plan), attempts[-1].plan if attempts else Plan())
        approvals = list(own.approvals.values()) if own else []
        for approval in approvals:
            approval.status = approval.judge(plan)
        planned = next((trail.planned for trail in line if trail.planned), line[0].counted[0])
        yield Action(key, run, plan, planned, attempts, signatures, rulings, approvals, gated, claimed, shared, runs)


def _with_descendants(runs: Iterable[Run]) -> list[Run]:
    found = list(runs)
    met = set(found)
    for run in found:
        fresh = [successor for successor in run.successors if successor not in met]
        met.update(fresh)
        found += fresh
    return found


def _attempts(trails: dict[str, Trail], rulings: list[Record]) -> list[Attempt]:
    verdicts = [record for record in rulings if record.type == Own.DISPOSED or record.get("settles")]
    attempts = [attempt for trail in trails.values() for attempt in trail.attempts]
    if first := next((record for record in verdicts if UNRECORDED in record["attempts"]), None):
        trail = trails[first.run]
        attempts.append(Attempt(UNRECORDED, trail.run, first, trail.plan or Plan(), first.at, (first.at, 0, -1, 0, "")))
    for attempt in attempts:
        _apply(verdicts, attempt)
    strays = (stray for trail in trails.values() for stray in trail.stray_receipts)
    for stray in sorted(strays, key=lambda each: each.attempt.order):
        receipt = Receipt(Source.WORKER, stray.attempt.record)
        owner = _owner_of(receipt, stray.attempt.order, attempts)
        if not owner:
            owner = stray.count()
            _apply(verdicts, owner)
            attempts.append(owner)
        owner.reported.append(receipt)
    return sorted(attempts, key=lambda attempt: attempt.order)


def _apply(verdicts: list[Record], attempt: Attempt) -> None:
    for record in verdicts:
        if attempt.id in record["attempts"] and record.type == Own.DISPOSED:
            attempt.disposition = record
        elif attempt.id in record["attempts"] and not attempt.outdates(record):
            attempt.lookups.append(record)


def _owner_of(receipt: Receipt, order: Order, attempts: list[Attempt]) -> Attempt | None:
    """The attempt that has this receipt already, or else the only open one that was sent before it."""
    holder = next((attempt for attempt in attempts if any(receipt.matches(each) for each in attempt.receipts)), None)
    still_open = [attempt for attempt in attempts if attempt.open and attempt.order < order]
    return holder or (still_open[0] if len(still_open) == 1 else None)


def _mark_disputed(lineage: list[Action]) -> None:
    finished = {
        (run.name, call.call_id)
        for run in {action.run for action in lineage}
        for seen in run.facts.snapshots
        for call in seen.snapshot.calls
        if call.shown == Shown.COMPLETED and call.supplied_receipt is None
    }
    for action in lineage:
        action.disputed = not action.attempts and (action.run.name, action.plan.call_id or action.key) in finished
