"""The resume test: the thirteen checks, what people have attested, the run's state and the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from recovery.domain.actions import IN_DOUBT, UNFINISHED, Outcome, Standing
from recovery.domain.checks import CHECKS, Result, Subject
from recovery.domain.observations import environments
from recovery.domain.probes import probed_facts
from recovery.domain.records import Own, Record
from recovery.domain.runs import Run, State
from recovery.domain.snapshots import tips
from recovery.domain.times import earliest
from recovery.domain.values import digest

_RANK = list(Result)
_NEED_A_CHECKPOINT = ("version", "authority", "evidence", "workspace", "objective", "next_action")


@dataclass(frozen=True)
class Check:
    name: str
    result: Result
    reasons: list[str]
    unknowns: list[str]  # Those of the reasons that a person could attest, or has.
    basis: str = ""  # The facts behind what is unknown. An attestation holds while they stay the same.
    attestation: Record | None = None

    @property
    def blocks(self) -> bool:
        return self.result in (Result.FAIL, Result.UNKNOWN)

    @property
    def attestable(self) -> bool:
        return bool(self.basis) and not self.attestation


@dataclass(frozen=True)
class Verdict:
    state: State
    checks: dict[str, Check]
    verified_steps: list[str]
    permissions: list[str]  # Those needed that policy allows.

    @property
    def blockers(self) -> list[Check]:
        return sorted((c for c in self.checks.values() if c.blocks), key=lambda check: check.result != Result.FAIL)

    @property
    def ready(self) -> bool:
        return not self.blockers

    @property
    def word(self) -> str:
        return "ready" if self.ready else "blocked"


def resume_test(run: Run, actions: Iterable[Standing], claimed: Iterable[str]) -> Verdict:
    subject, verified = subject_of(run, actions, claimed)
    checks = {name: run_check(name, subject) for name in CHECKS}
    allowed = run.policy.permissions
    if allowed is None:
        allowed = list(subject.needed) if checks["authority"].attestation else []
    return Verdict(_state(run, subject.actions), checks, verified, sorted(subject.needed.intersection(allowed)))


def subject_of(run: Run, actions: Iterable[Standing], claimed: Iterable[str]) -> tuple[Subject, list[str]]:
    """What the checks are about, and the verified steps."""
    standings = sorted(actions, key=lambda action: action.key)
    unverified = {action.step for action in standings if action.outcome in UNFINISHED | {Outcome.FAILED}}
    verified = [step for step in claimed if step not in unverified]
    return Subject(run, standings, _needed(run, standings, set(verified))), verified


def _state(run: Run, actions: list[Standing]) -> State:
    outcomes = {action.outcome for action in actions}
    if run.ending:
        return run.ending.state
    if run.grant and run.grant.outstanding:
        return State.RESUMING
    if Outcome.AWAITING_APPROVAL in outcomes and not outcomes & IN_DOUBT:
        return State.AWAITING_APPROVAL
    return State.RUNNING if run.alive else State.INTERRUPTED


def _needed(run: Run, actions: list[Standing], verified: set[str]) -> set[str]:
    needed = {run.policy.tool(action.tool).permission for action in actions if action.outcome in UNFINISHED}
    if saved := run.checkpoint:
        if saved.get("pending_steps") is None:
            needed.update(saved.get("permissions", []))
        for pending in saved.get("pending_steps", []):
            needed.update([] if pending["step"] in verified else pending.get("permissions", []))
    return {permission for permission in needed if permission}


def run_check(name: str, subject: Subject) -> Check:
    run = subject.run
    findings = [*CHECKS[name](subject), *_readers_findings(name, run)]
    if name in _NEED_A_CHECKPOINT and not run.checkpoint:
        findings.append((Result.UNKNOWN, "it cannot be judged without a checkpoint"))
    unknowns = [reason for result, reason in findings if result == Result.UNKNOWN]
    basis = _basis(name, run, unknowns) if unknowns else ""
    attested = [r for r in run.facts.own_of(Own.ATTESTED) if r["check"] == name and r["basis"] == basis]
    if attested:
        findings = [finding for finding in findings if finding[0] != Result.UNKNOWN]
        findings += [(Result.PASS, f"{reason} (attested by {attested[-1]['by']})") for reason in unknowns]
    findings.sort(key=lambda finding: -_RANK.index(finding[0]))
    reasons = list(dict.fromkeys(reason for _, reason in findings))
    result = findings[0][0] if findings else Result.PASS
    return Check(name, result, reasons, unknowns, basis, attested[-1] if attested else None)


def _readers_findings(name: str, run: Run) -> list[tuple[Result, str]]:
    runs = run.ancestry if name == "history" else [run]
    found = (finding for each in runs for seen in tips(each.facts.snapshots) for finding in seen.snapshot.findings)
    return [(Result(finding.result), finding.reason) for finding in found if finding.check == name]


def _basis(check: str, run: Run, unknowns: list[str]) -> str:
    facts = run.facts
    files = [seen.digest for seen in facts.snapshots]
    torn = sorted(record.digest for record in facts.own_of(Own.TORN))
    heard = [run.last_sign, facts.future_until] if check == "worker" else []
    return digest([unknowns, run.checkpoint and run.checkpoint.digest, facts.highest_epoch, files, torn, heard])[:32]


def next_change(run: Run) -> datetime | None:
    """When time alone next changes the run's state or what blocks it. Its actions have their own due times."""
    deadlines = [run.facts.future_until, run.alive_until]
    if not run.ending:
        deadlines += [*run.stirring.values(), *(each.at + run.policy.observation_max_age for each in environments(run))]
        deadlines.append(run.checkpoint.expires_at(run.policy) if run.checkpoint else None)
        if run.grant and run.grant.outstanding:
            reads = (probed.last for probed in probed_facts(run) if probed.last)
            deadlines += [run.grant.expires_at, *(read.at + run.policy.observation_max_age for read in reads)]
    return earliest(*(deadline for deadline in deadlines if deadline and deadline > run.now))
