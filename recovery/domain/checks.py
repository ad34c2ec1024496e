"""The thirteen checks of the resume test. Each yields a result and a reason for everything that is not a pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from recovery.domain.actions import UNFINISHED, Outcome, Standing
from recovery.domain.flags import MEANINGS
from recovery.domain.grants import GrantStatus
from recovery.domain.history import damage_of, torn_marks
from recovery.domain.observations import environments, expectations, facts_since, is_current
from recovery.domain.orchestrator import task_doubt
from recovery.domain.probes import probed_facts
from recovery.domain.quotes import changed_value, unresolved
from recovery.domain.restores import restore_doubts
from recovery.domain.runs import Run
from recovery.domain.snapshots import tips
from recovery.domain.times import show_time
from recovery.domain.values import ERASED


class Result(StrEnum):
    """In rising rank."""

    PASS = "pass"
    DEFERRED = "deferred"
    UNKNOWN = "unknown"
    FAIL = "fail"


@dataclass(frozen=True)
class Subject:
    """`actions` must hold all that are unfinished, failed, flagged or disputed. The rest make no difference."""

    run: Run
    actions: list[Standing]
    needed: set[str]


Findings = Iterator[tuple[Result, str]]
FAIL, UNKNOWN, DEFERRED = Result.FAIL, Result.UNKNOWN, Result.DEFERRED

_APPROVAL_WORDS = {
    "pending": "is waiting for an approver",
    "expired": "needs a new approval: the last one, or the request for it, expired",
    "revoked": "needs a new approval: the last one was revoked",
    "untrusted": "needs an approval in the console: policy does not trust the one on record",
}


def lifecycle(subject: Subject) -> Findings:
    if ending := subject.run.ending:
        yield FAIL, f"the run is {ending.state}: {ending.reason}"


def worker(subject: Subject) -> Findings:
    run = subject.run
    if run.alive:
        silent = run.silent_at and run.now >= run.silent_at
        how = "silent, but its orchestrator has not given it up" if silent else "alive"
        yield FAIL, f"the worker is {how}; wait for it, or stop the run"
    if doubt := task_doubt(run):
        yield UNKNOWN, doubt
    if run.orchestrator_says("running", newer=True) and not run.alive:
        yield UNKNOWN, "the worker is silent, but the orchestrator says that it is running"
    for number, until in run.stirring.items():
        yield UNKNOWN, f"epoch {number} was heard from after it was fenced or stopped; wait until {show_time(until)}"
    if run.facts.clock_ahead:
        yield UNKNOWN, "the worker's records are dated in the future, so its silence cannot be measured"
    if run.facts.only_files:
        yield UNKNOWN, "a framework's files do not show whether the process is gone; make sure that it is"


def checkpoint(subject: Subject) -> Findings:
    run, saved = subject.run, subject.run.checkpoint
    if not saved:
        yield FAIL, "there is no checkpoint to resume from; start a new run"
        return
    if saved.get("objective") == ERASED:
        yield FAIL, "retention erased what the checkpoint relied on; start a new run"
    if (expires_at := saved.expires_at(run.policy)) and run.now >= expires_at:
        yield FAIL, f"the checkpoint expired at {show_time(expires_at)}; refresh it, or start a new run"
    if (owner := saved.get("owner")) and not run.is_owner(owner):
        yield FAIL, f"the checkpoint belongs to {owner}, and the run to {run.owner}"
    if absent := saved.absent_fields(run.policy):
        yield UNKNOWN, f"the checkpoint does not state its {', '.join(absent)}"


def version(subject: Subject) -> Findings:
    run, policy, saved = subject.run, subject.run.policy, subject.run.checkpoint
    found = [("the checkpoint", saved.version)] if saved and saved.version else []
    found += [(f"sandbox {each['sandbox']}", each["workflow_version"]) for each in environments(run)]
    for holder, number in found if policy.versions is not None else ():
        if not policy.allows_version(number):
            yield FAIL, f"{holder} has version {number}, and policy lists {', '.join(policy.versions or ['none'])}"
    schema = saved.get("state", {}).get("schema") if saved else None
    if schema and policy.state_schemas is not None and schema not in policy.state_schemas:
        yield FAIL, f"the saved state has schema {schema}, which policy does not list"
    if policy.versions is None:
        yield UNKNOWN, "policy does not list the `versions` that may be resumed"
    if saved and not saved.version:
        yield UNKNOWN, "no workflow version is on record"


def history(subject: Subject) -> Findings:
    for run in subject.run.ancestry:
        where = "" if run is subject.run else f"in earlier run {run.name}, "
        for damage in damage_of(run.facts):
            yield FAIL, f"{where}{damage.words}; import what is missing, or repair the history"
        if torn_marks(run.facts):
            yield UNKNOWN, f"{where}a journal file ends in a torn line; import a whole copy if there is one"
        if len(tips(run.facts.snapshots)) > 1:
            yield UNKNOWN, f"{where}two copies of the framework's state diverge"
    first = subject.run.ancestry[-1]
    if first.parent:
        yield FAIL, f"its parents run in a circle through {first.parent.name}"
    elif first.facts.parent:
        yield UNKNOWN, f"earlier run {first.facts.parent} was never seen; import it"
    for action in subject.actions:
        if action.disputed:
            yield UNKNOWN, f"the framework's state has a result for {_name(action)}, and the journal no attempt"


def effects(subject: Subject) -> Findings:
    for action in subject.actions:
        if action.outcome == Outcome.IN_FLIGHT:
            yield FAIL, f"{_name(action)} is being sent now"
        elif action.outcome == Outcome.UNKNOWN and action.sent:
            yield FAIL, f"{_name(action)} was sent and has no receipt"
        elif action.outcome == Outcome.UNKNOWN:
            yield FAIL, f"step {action.step} is claimed as completed, but nothing shows that {_name(action)} was sent"
        for flag in action.flags:
            yield FAIL, f"{_name(action)} is flagged {flag}: {MEANINGS[flag]}"
    if subject.run.facts.only_files:
        yield UNKNOWN, "a framework's files can hide a call that ran; check the destinations for others"
    if (grant := subject.run.grant) and grant.status == GrantStatus.TAKEN_BACK:
        yield UNKNOWN, f"the decision file of grant {grant.id} may have been applied; import the run's files again"
    yield from ((UNKNOWN, doubt) for doubt in restore_doubts(subject.run))


def approvals(subject: Subject) -> Findings:
    for action in subject.actions:
        if action.outcome == Outcome.AWAITING_APPROVAL:
            yield FAIL, f"{_name(action)} {_APPROVAL_WORDS.get(action.approval, 'needs an approval')}"


def authority(subject: Subject) -> Findings:
    allowed = subject.run.policy.permissions
    if allowed is None:
        yield UNKNOWN, "policy does not list this workflow's `permissions`"
    elif lacking := subject.needed.difference(allowed):
        yield FAIL, f"the remaining work needs {_listed(lacking)}, which policy does not allow"
    for each in environments(subject.run):
        if extra := set(each["permissions"]) - subject.needed:
            yield FAIL, f"sandbox {each['sandbox']} holds {_listed(extra)}, which the remaining work does not need"
        if missing := subject.needed.difference(each["permissions"]):
            yield FAIL, f"sandbox {each['sandbox']} lacks {_listed(missing)}"


def evidence(subject: Subject) -> Findings:
    run = subject.run
    for expected in expectations(run.checkpoint):
        observed = facts_since(run, expected.name)
        if changed := [fact for fact in observed if not expected.is_met_by(fact["value"])]:
            yield FAIL, f"{changed_value(expected.name, changed[0]['value'], expected.value)}; refresh the run"
        elif not any(is_current(run, fact) for fact in observed):
            yield DEFERRED, f"{expected.name} must be read again"
    yield from ((UNKNOWN, probed.trouble) for probed in probed_facts(run) if probed.trouble)


def workspace(subject: Subject) -> Findings:
    run = subject.run
    reports = environments(run)
    for artifact in run.checkpoint.get("artifacts", []) if run.checkpoint else []:
        path = artifact["path"]
        for each in reports:
            if path not in each["files"]:
                yield FAIL, f"sandbox {each['sandbox']} lacks {path}"
            elif each["files"][path] != artifact.get("sha256", each["files"][path]):
                yield FAIL, f"{path} in sandbox {each['sandbox']} is not the file that the checkpoint names"
        if not any(is_current(run, each) for each in reports):
            yield DEFERRED, f"the new sandbox must show {path}"


def limits(subject: Subject) -> Findings:
    facts = subject.run.facts
    allowed, used = facts.limits_and_usage()
    for name, limit in sorted(allowed.items()):
        if used.get(name, Decimal()) >= limit:
            yield FAIL, f"it has used {used.get(name, Decimal()):f} of its {limit:f} {name}; start a new run"
    for guardrail in sorted(facts.guardrails):
        yield FAIL, f"guardrail {guardrail} tripped"


def objective(subject: Subject) -> Findings:
    run = subject.run
    if withdrawn := run.facts.withdrawn:
        why = f" ({withdrawn['reason']})" if withdrawn.get("reason") else ""
        yield FAIL, f"{withdrawn['by']} withdrew the objective{why}"
    if run.policy.retired:
        yield FAIL, "the workflow is retired"
    if run.checkpoint and not run.checkpoint.objective(run.policy):
        yield UNKNOWN, "no objective is on record"


def next_action(subject: Subject) -> Findings:
    run, saved = subject.run, subject.run.checkpoint
    for action in subject.actions:
        if action.outcome in UNFINISHED and run.policy.tool(action.tool).disabled:
            yield FAIL, f"{_name(action)} is unfinished, and policy disables or does not list that tool"
    if saved and saved.get("next_action") is None:
        yield UNKNOWN, "the checkpoint does not say what comes next"
    for exception in saved.get("exceptions", []) if saved else []:
        if not exception.get("resolved"):
            yield UNKNOWN, unresolved(exception.get("error", "no details were given"))


CHECKS: dict[str, Callable[[Subject], Findings]] = {
    check.__name__: check
    for check in (
        *(lifecycle, worker, checkpoint, version, history, effects, approvals),
        *(authority, evidence, workspace, limits, objective, next_action),
    )
}


def _name(action: Standing) -> str:
    return f"{action.tool} {action.key}".strip()


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names))
