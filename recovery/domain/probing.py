"""When a run's probes are read, what waits for them, and what the record of a read says."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from recovery.domain.approvals import Status
from recovery.domain.assessment import Assessment, is_stuck
from recovery.domain.checks import Result
from recovery.domain.grants import Grant, GrantKind, GrantStatus
from recovery.domain.observations import expectations, facts_since
from recovery.domain.orchestrator import task_read_at
from recovery.domain.pacing import back_off
from recovery.domain.probes import ProbedFact, probed_facts
from recovery.domain.records import Own, Record
from recovery.domain.runs import Run
from recovery.domain.times import earliest, latest
from recovery.domain.values import Json, JsonObject, same

LONGEST_DELAY = timedelta(hours=1)
SHORTEST_REFRESH = timedelta(seconds=1)
FAILURES_PER_GRANT = 3

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Occasion:
    """Something after which the facts must be read again."""

    at: datetime
    number: int = 0  # Of the console's own record, which orders it without trusting two machines' clocks.

    @classmethod
    def of(cls, record: Record) -> "Occasion":
        return cls(record.at, record.number)

    def precedes(self, read: Record | None) -> bool:
        """Whether the read began after it."""
        return read is not None and (read["after"] >= self.number if self.number else read.at >= self.at)


def waiting_resume(run: Run) -> Grant | None:
    grant = run.grant
    return grant if grant and grant.status == GrantStatus.WAITING and grant.kind == GrantKind.RESUME else None


def why_hold_back(assessment: Assessment, decision: Record | None) -> str | None:
    """Why nothing may go ahead on this decision yet: a probed fact is older than it, or could not be read."""
    run, check = assessment.run, assessment.verdict.checks["evidence"]
    for probed in probed_facts(run):
        last = probed.last
        stale = not last or run.now >= last.at + run.policy.observation_max_age
        if stale or (decision and not Occasion.of(decision).precedes(last)):
            return f"{probed.name} is being read again from {probed.probe.destination}"
        if probed.trouble and not check.attestation:
            return probed.trouble
    return None


def why_grant_waits(assessment: Assessment) -> str | None:
    grant = waiting_resume(assessment.run)
    return why_hold_back(assessment, grant.issued) if grant else None


def why_grant_fails(assessment: Assessment) -> str | None:
    """After a read. Such a grant goes back to the stuck queue at once, where a worker would only be refused."""
    grant, check = waiting_resume(assessment.run), assessment.verdict.checks["evidence"]
    if not grant:
        return None
    failures = [probed.failure for probed in probed_facts(assessment.run) if probed.failure]
    hopeless = any(
        Occasion.of(grant.issued).precedes(each) and each["tries"] >= FAILURES_PER_GRANT for each in failures
    )
    fails = check.result == Result.FAIL or (hopeless and check.blocks)
    return f"It is blocked by evidence: {check.reasons[0]}." if fails else None


def fact_reads(assessment: Assessment) -> list[tuple[ProbedFact, datetime]]:
    """The facts that are to be read, and when."""
    run = assessment.run
    facts = [] if run.ending else probed_facts(run)
    if not facts:
        return []
    decisions = [Occasion.of(grant.issued)] if (grant := waiting_resume(run)) else []
    if run.facts.approved and any(action.approval == Status.GRANTED for action in assessment.standings):
        decisions.append(Occasion.of(run.facts.approved))
    lasting = decisions + ([_entered_the_queue(run)] if is_stuck(run, assessment.verdict) else [])
    occasions = lasting + [Occasion.of(each) for each in run.observations(Own.PROBES_ASKED)]
    reads = []
    for probed in facts:
        times = [occasion.at for occasion in occasions if not occasion.precedes(probed.last)]
        if lasting and probed.failure:
            times.append(probed.failure.time("retry_at") or probed.failure.at)
        if decisions and probed.last:
            times.append(probed.last.at + max(run.policy.observation_max_age / 2, SHORTEST_REFRESH))
        reads += [(probed, min(times))] if times else []
    return reads


def _entered_the_queue(run: Run) -> Occasion:
    setbacks = [record.at for record in run.facts.own_of(Own.FENCED, Own.GRANT_FAILED)]
    expiry = run.grant.expires_at if run.grant and run.grant.status == GrantStatus.EXPIRED else None
    stop = run.orchestrator.at if run.orchestrator and run.orchestrator["state"] == "stopped" else None
    return Occasion(latest(run.last_sign, run.alive_until, expiry, stop, *setbacks) or _LONG_AGO)


def probe_times(assessment: Assessment) -> dict[str, datetime]:
    """When each destination is next to be read for this run."""
    run, times = assessment.run, dict[str, datetime]()
    reads = [(probed.probe.destination, at) for probed, at in fact_reads(assessment)]
    if run.policy.orchestrator and (at := task_read_at(run)):
        reads.append((run.policy.orchestrator.destination, at))
    for destination, at in reads:
        times[destination] = earliest(times.get(destination), at) or at
    return times


def fact_body(probed: ProbedFact, value: Json, after: int) -> JsonObject:
    """`after` is the number of the run's last own record when the read began."""
    news = bool(probed.failure) or not same(_departure(probed, [value]), _departure(probed, _known(probed)))
    return {**_read(probed, after), "value": value, "news": news}


def failure_body(probed: ProbedFact, error: str, after: int, jitter: float) -> JsonObject:
    run, before = probed.run, probed.failure
    # A new grant gets its full count of tries.
    granted = (grant := waiting_resume(run)) and not Occasion.of(grant.issued).precedes(before)
    tries = before["tries"] + 1 if before and not granted else 1
    retry_at = run.now + back_off(tries - 1, LONGEST_DELAY, jitter)
    news = not before or before["error"] != error
    return {**_read(probed, after), "error": error, "tries": tries, "retry_at": retry_at, "news": news}


def _read(probed: ProbedFact, after: int) -> JsonObject:
    return {"name": probed.name, "probe": probed.probe.destination, "basis": probed.basis, "after": after}


def _known(probed: ProbedFact) -> list[Json]:
    return [fact["value"] for fact in facts_since(probed.run, probed.name)]


def _departure(probed: ProbedFact, values: list[Json]) -> list[Json]:
    """The first of these values that is not what the checkpoint relies on."""
    expected = [each for each in expectations(probed.run.checkpoint) if each.name == probed.name]
    return [value for value in values if not all(each.is_met_by(value) for each in expected)][:1]
