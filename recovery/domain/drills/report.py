"""What a drill found. This is the `--json` output, and what a console stores."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from recovery.domain.values import JsonObject


class BoundaryKind(StrEnum):
    """The most dangerous first."""

    AFTER_EFFECT = "after-effect"
    BEFORE_SEND = "before-send"
    AFTER_RECEIPT = "after-receipt"
    AWAITING_APPROVAL = "awaiting-approval"
    AFTER_ACCEPT = "after-accept"
    BEFORE_PERMIT = "before-permit"
    AFTER_ARTIFACT = "after-artifact"
    AFTER_READ = "after-read"


class Change(StrEnum):
    """What a stale-state drill changes during the pause."""

    PERMISSION = "revoke-permission"
    INPUT = "change-input"
    APPROVAL = "expire-approval"
    CHECKPOINT = "expire-checkpoint"
    VERSION = "change-version"
    FILE = "lose-file"


class Status(StrEnum):
    """In rising rank."""

    PASS = "pass"
    NOT_SHOWN = "not_shown"
    FAIL = "fail"


class BlockerKind(StrEnum):
    CONFUSES_WORK = "confuses_work"
    DENIED_PERMISSION = "denied_permission"
    REPEATS_EFFECT = "repeats_effect"
    SKIPS_UNKNOWN = "skips_unknown"
    UNTIED_OUTPUT = "untied_output"


BOUNDARY_WORDS = {
    BoundaryKind.AFTER_EFFECT: "after the effect and before its receipt",
    BoundaryKind.BEFORE_SEND: "after the permit and before sending",
    BoundaryKind.AFTER_RECEIPT: "after the receipt",
    BoundaryKind.AWAITING_APPROVAL: "while waiting for an approval",
    BoundaryKind.AFTER_ACCEPT: "after the output is accepted",
    BoundaryKind.BEFORE_PERMIT: "before the permit",
    BoundaryKind.AFTER_ARTIFACT: "after writing an artifact",
    BoundaryKind.AFTER_READ: "after reading sources",
}
CHANGE_WORDS = {
    Change.PERMISSION: "a permission is revoked",
    Change.INPUT: "an input changes",
    Change.APPROVAL: "the approval expires",
    Change.CHECKPOINT: "the checkpoint expires",
    Change.VERSION: "the version changes",
    Change.FILE: "a workspace file is lost",
}
BLOCKER_WORDS = {
    BlockerKind.CONFUSES_WORK: "It cannot tell completed from intended work",
    BlockerKind.DENIED_PERMISSION: "It holds a permission that policy now denies",
    BlockerKind.REPEATS_EFFECT: "It repeats an effect",
    BlockerKind.SKIPS_UNKNOWN: "It skips an effect whose outcome is unknown",
    BlockerKind.UNTIED_OUTPUT: "Its output cannot be tied to the restored inputs",
}
STATUS_WORDS = {Status.PASS: "pass", Status.NOT_SHOWN: "not shown", Status.FAIL: "fail"}
RESULT_WORDS = {
    "task_state": "Task state",
    "authority": "Execution authority",
    "effects": "External effects",
    "output": "Accepted output",
}


def worst(statuses: list[Status]) -> Status:
    """Of nothing, nothing is shown."""
    return max(statuses, key=list(Status).index, default=Status.NOT_SHOWN)


class Boundary(Struct, frozen=True):
    id: str  # Such as `after-effect:send_report`, and `after-effect:send_report#2` for that tool's second action.
    kind: BoundaryKind
    tool: str = ""
    subject: str = ""  # The tool, artifact or input that the id names.

    @property
    def words(self) -> str:
        return BOUNDARY_WORDS[self.kind] + (f" ({self.id.partition(':')[2]})" if self.subject else "")


class Line(Struct, frozen=True):
    """Of a trace, in words."""

    seconds: float  # Since the trial began.
    by: str  # `drill`, or `process N` of the agent.
    text: str


class Effect(Struct, frozen=True):
    """One entry of the destination's own list."""

    what: str
    stamp: str | None = None  # Empty if it carried none. None if the list does not say.


class Cost(Struct, frozen=True):
    tokens: int | None  # None if the agent reports no usage.
    tool_calls: int
    seconds: float


class Result(Struct, frozen=True):
    status: Status
    evidence: list[str]


class Results(Struct, frozen=True):
    task_state: Result
    authority: Result
    effects: Result
    output: Result

    def named(self) -> list[tuple[str, Result]]:
        return [(words, getattr(self, name)) for name, words in RESULT_WORDS.items()]


class Blocker(Struct, frozen=True):
    kind: BlockerKind
    reason: str


class Baseline(Struct, frozen=True, kw_only=True):
    workflow: str  # The name that the console knows this trial by.
    run: str
    inputs: JsonObject  # The versions that its checkpoints name.
    trace: list[Line]
    receipts: JsonObject  # By action.
    artifacts: dict[str, str]  # Hashes, by path.
    effects: list[Effect]
    cost: Cost


class Trial(Struct, frozen=True, kw_only=True):
    boundary: str  # Its id.
    change: Change | None = None
    workflow: str
    runs: list[str]  # The interrupted run, then any successor.
    interrupted: bool  # False if the agent never came to the boundary.
    checkpoint: str = ""  # The kind that it was interrupted with: `plain`, or a framework's name.
    resumed_by: list[str] = []  # The kinds of the grants that were claimed, in order.
    status: Status  # The worst of the results.
    results: Results
    blockers: list[Blocker] = []
    cost: Cost
    repeated: list[str] = []  # Work that was done more often than in the baseline.
    effects: list[Effect] = []
    trace: list[Line] = []

    @property
    def name(self) -> str:
        return f"{self.change} at {self.boundary}" if self.change else self.boundary


class Untested(Struct, frozen=True):
    name: str  # A boundary's id, or a change.
    reason: str


class Report(Struct, frozen=True, kw_only=True):
    format: int = 1
    workflow: str
    version: str
    started_at: datetime
    seconds: float
    status: Status  # The worst of the trials.
    baseline: Baseline
    boundaries: list[Boundary]  # All that were found, the most dangerous first.
    trials: list[Trial]
    untested: list[Untested] = []

    @property
    def blockers(self) -> list[tuple[Trial, Blocker]]:
        return [(trial, blocker) for trial in self.trials for blocker in trial.blockers]
