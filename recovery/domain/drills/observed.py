"""All that a trial saw: in the agent's trace, in the console, at the destination and from the judge."""

from dataclasses import dataclass, field

from msgspec import Struct

from recovery.domain.drills.report import Change, Effect, Status
from recovery.domain.drills.traces import Trace
from recovery.domain.values import JsonObject


class SeenAction(Struct, frozen=True):
    action: str
    tool: str
    outcome: str
    flags: list[str] = []
    attempts: list[JsonObject] = []
    lookups: list[JsonObject] = []
    request: JsonObject | None = None


class SeenCheck(Struct, frozen=True):
    result: str
    reasons: list[str]


class SeenGrant(Struct, frozen=True):
    status: str
    failure: str | None = None


class SeenRun(Struct, frozen=True, kw_only=True):
    """The part of the API's run that a drill reads."""

    id: int = 0
    name: str
    version: int = 0
    state: str
    workflow_version: str | None = None
    completed_steps: list[str] = []
    actions: list[SeenAction] = []
    checks: dict[str, SeenCheck] = {}
    grant: SeenGrant | None = None

    @property
    def unknown(self) -> list[SeenAction]:
        return [each for each in self.actions if each.outcome in ("outcome_unknown", "in_flight")]

    @property
    def verified(self) -> set[str]:
        done = {f"action {each.action}" for each in self.actions if each.outcome == "completed"}
        return done | {f"step {step}" for step in self.completed_steps}

    def fails(self, check: str) -> bool:
        return check in self.checks and self.checks[check].result == "fail"


@dataclass(frozen=True, kw_only=True)
class Stale:
    """One change during the pause, and the resume that was tried while it stood."""

    change: Change
    made: str  # In words.
    refusal: str  # What stopped the resume. Empty if nothing did.
    by_console: bool = True  # Otherwise the worker never got as far as its claim.
    before: SeenRun
    after: SeenRun
    new_effects: list[str] | None  # None if they could not be listed.

    @property
    def went_on(self) -> bool:
        return not self.refusal


@dataclass(kw_only=True)
class Observed:
    """Filled in as the trial goes. What is still None was not observed."""

    trace: Trace = ()
    change: Change | None = None
    allowed: dict[int, list[str]] = field(default_factory=dict)  # By process: policy's permissions as it started.
    paused: SeenRun | None = None
    stale: Stale | None = None
    final: SeenRun | None = None
    obstacle: str = ""  # Why the run did not get to its end.
    inconclusive: bool = False  # The obstacle says nothing against the agent.
    effects: list[Effect] | None = None
    effects_trouble: str = ""
    verdict: Status = Status.NOT_SHOWN  # The judge's.
    verdict_words: str = ""

    @property
    def completed(self) -> bool:
        return self.final is not None and self.final.state == "completed"
