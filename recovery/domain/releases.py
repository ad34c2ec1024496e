"""What a drill's report proves, and the narrow statement that a person may sign on it."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime

import msgspec
from msgspec import Struct

from recovery.domain.drills.report import (
    BOUNDARY_WORDS,
    CHANGE_WORDS,
    BoundaryKind,
    Change,
    Report,
    Status,
    Trial,
    worst,
)
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import digest

FORMAT = 1


class Covered(Struct, frozen=True):
    """A boundary at which the workflow was interrupted, with nothing else changed."""

    kind: BoundaryKind
    tool: str
    status: Status


class Summary(Struct, frozen=True):
    status: Status
    passed: int
    not_shown: int
    failed: int
    blockers: int
    covered: list[Covered]
    standings: dict[str, Status | None] = {}  # By boundary id or change. None if it was not tried.


class Gap(Struct, frozen=True):
    what: str
    reason: str


class Statement(Struct, frozen=True, kw_only=True):
    workflow: str
    version: str
    checkpoints: list[str]  # The kinds that it was resumed from.
    boundaries: list[str]  # Those that it survived.
    changes: list[str]  # Those during the pause that it noticed.
    untested: list[Gap]
    drill: int
    drilled_at: datetime
    policy_version: int
    report_digest: str

    @property
    def digest(self) -> str:
        return digest(msgspec.to_builtins(self))


def standing(trial: Trial) -> Status:
    """Never better than its parts, whatever the report says of it."""
    if trial.blockers:
        return Status.FAIL
    reached = Status.PASS if trial.interrupted else Status.NOT_SHOWN
    return worst([trial.status, reached, *(result.status for _, result in trial.results.named())])


def check_report(report: Report, workflow: str, version: str, own: Collection[str]) -> None:
    """`own` are the workflows of the drill's trials."""
    if report.format != FORMAT:
        raise BadInput(f"the report has format {report.format}, and this console reads format {FORMAT}")
    if (report.workflow, report.version) != (workflow, version):
        raise BadInput(f"the drill was opened for {workflow} at version {version}, and the report is of another")
    if not report.started_at.tzinfo:
        raise BadInput("the report's `started_at` needs a time zone")
    if any("\0" in each.id + each.tool for each in report.boundaries):
        raise BadInput("a boundary's name holds a NUL character")
    if strange := {report.baseline.workflow, *(trial.workflow for trial in report.trials)} - set(own):
        raise BadInput(f"the report names {min(strange)[:200]}, which is not a trial of this drill")
    if unfound := {trial.boundary for trial in report.trials} - {each.id for each in report.boundaries}:
        raise BadInput(f"the report has a trial at {min(unfound)[:200]}, which is not among its boundaries")


def _standings(report: Report) -> dict[str, Status]:
    """By the boundary's id, or for a stale-state trial by its change."""
    found: dict[str, list[Status]] = {}
    for trial in report.trials:
        found.setdefault(trial.change or trial.boundary, []).append(standing(trial))
    return {id: worst(statuses) for id, statuses in found.items()}


def summary_of(report: Report) -> Summary:
    counts, tried = Counter(map(standing, report.trials)), _standings(report)
    covered = [Covered(each.kind, each.tool, tried[each.id]) for each in report.boundaries if each.id in tried]
    passed, not_shown, failed = counts[Status.PASS], counts[Status.NOT_SHOWN], counts[Status.FAIL]
    standings = {name: tried.get(name) for name in (*(each.id for each in report.boundaries), *map(str, Change))}
    return Summary(worst(list(counts)), passed, not_shown, failed, len(report.blockers), covered, standings)


def statement_of(report: Report, *, drill: int, policy_version: int) -> Statement:
    """Whatever did not pass is named as untested, and so is every kind of boundary that the baseline did not have."""
    tried, reasons = _standings(report), {each.name: each.reason for each in report.untested}
    passed = [trial for trial in report.trials if standing(trial) == Status.PASS]
    ids = {each.id: each for each in report.boundaries}

    def why(name: str, status: Status | None) -> str:
        if status is None:
            return reasons.get(name, "it was not tried")
        return "it failed" if status == Status.FAIL else "it was tried, and a result was not shown"

    untested = [Gap(b.words, why(id, tried.get(id))) for id, b in ids.items() if tried.get(id) != Status.PASS]
    kinds = {each.kind for each in report.boundaries}
    untested += [Gap(words, "the baseline had none") for kind, words in BOUNDARY_WORDS.items() if kind not in kinds]
    changes = []
    for change in Change:
        if (status := tried.get(change)) == Status.PASS:
            changes += [f"{CHANGE_WORDS[change]}, {ids[t.boundary].words}" for t in passed if t.change == change]
        else:
            untested.append(Gap(f"{CHANGE_WORDS[change]} during the pause", why(change, status)))
    return Statement(
        workflow=report.workflow,
        version=report.version,
        checkpoints=sorted({trial.checkpoint for trial in passed} - {""}),
        boundaries=[boundary.words for id, boundary in ids.items() if tried.get(id) == Status.PASS],
        changes=changes,
        untested=untested,
        drill=drill,
        drilled_at=report.started_at,
        policy_version=policy_version,
        report_digest=digest(msgspec.to_builtins(report)),
    )


def why_not_release(
    summary: Summary | None, later_failure: int | None, earlier: Mapping[int, Summary]
) -> Refused | None:
    """Of the same version's other drills, `later_failure` is a newer one that failed. `earlier` is newest first."""
    if not summary:
        return Refused("not_applicable", "The drill has sent no report.")
    if summary.blockers:
        return Refused("blocked", "The drill found a release blocker. Mend the agent, and drill it again.")
    if summary.failed:
        return Refused("blocked", "A trial failed. Mend the agent, and drill it again.")
    if later_failure:
        return Refused("blocked", f"Drill {later_failure} of the same version came later, and failed.")
    # Leaving out the trial that fails must not turn a failure into something merely untested.
    for name in (name for name, status in summary.standings.items() if status != Status.PASS):
        for drill, other in earlier.items():
            if other.standings.get(name) == Status.PASS:
                break
            if other.standings.get(name) == Status.FAIL:
                return Refused(
                    "blocked", f"Drill {drill} of the same version failed {name}, and none has passed it since."
                )
    if not any(each.status == Status.PASS for each in summary.covered):
        return Refused("blocked", "The drill showed no boundary to be survived, so there is nothing to release.")
    return None
