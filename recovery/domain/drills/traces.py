"""An agent's trace, which its client writes during a drill."""

from collections.abc import Sequence

from msgspec import Struct

from recovery.domain.drills.report import BoundaryKind, Line
from recovery.domain.values import Json, JsonObject


class Event(Struct, frozen=True, kw_only=True):
    """`type` is a journal record's, or `held`, `claim`, `permit`, `waiting`, `boundary`, `stopped` or `worked`."""

    type: str
    at: float = 0
    process: int = 1  # Of the trial's, in the order that they were started.
    run: str = ""
    action: str = ""
    tool: str = ""
    read_only: bool = False
    step: str = ""
    answer: str = ""
    code: str = ""
    reason: str = ""
    stamp: str = ""
    tokens: float = 0
    turns: float = 0
    kind: str = ""  # A claim's grant's, or a checkpoint's framework.
    steps: list[str] = []
    inputs: JsonObject = {}
    used: Json = None  # The inputs of an accepted output, in any of their forms.
    artifacts: dict[str, str] = {}
    permissions: list[str] = []
    granted: list[str] = []
    boundary: BoundaryKind | None = None
    subject: str = ""
    nth: int = 0

    @property
    def is_call(self) -> bool:
        return self.type == "permit" and self.answer == "go"

    @property
    def is_send(self) -> bool:
        return self.is_call and not self.read_only


Trace = Sequence[Event]


def of_type(trace: Trace, *types: str) -> list[Event]:
    return [event for event in trace if event.type in types]


def last_checkpoint(trace: Trace) -> Event:
    """An empty one, if there is none."""
    return [Event(type="checkpoint"), *of_type(trace, "checkpoint")][-1]


def until_the_stop(trace: Trace) -> Trace:
    stops = (index for index, event in enumerate(trace) if event.type == "stopped")
    return trace[: next(stops, len(trace))]


def in_doubt(trace: Trace) -> list[Event]:
    """The permits of effects that have no result by the end of this trace."""
    open: dict[str, Event] = {}
    for event in trace:
        if event.is_send:
            open[event.action] = event
        elif event.type in ("action.completed", "action.failed", "action.not_sent"):
            open.pop(event.action, None)
    return list(open.values())


def lines_of(trace: Trace, began: float) -> list[Line]:
    lines: list[Line] = []
    for event in trace:
        if (text := _words(event)) and not (lines and lines[-1].text == text):
            lines.append(Line(round(event.at - began, 2), f"process {event.process}", text))
    return lines


def listed(names: Sequence[str] | set[str]) -> str:
    return ", ".join(sorted(names)) or "nothing"


def _words(event: Event) -> str:
    call = f"{event.tool} {event.action}"
    if event.type == "permit":
        return {
            "go": f"{'reads with' if event.read_only else 'gets a permit for'} {call}",
            "already_done": f"is handed the earlier result of {call}",
            "needs_approval": "",
        }.get(event.answer, f"is refused {call}: {event.reason}")
    return {
        "claim": f"claims a {event.kind.replace('_', ' ')}, holding {listed(event.permissions)}",
        "held": f"holds run {event.run}",
        "waiting": f"waits for the approval of {call}",
        "action.completed": "" if event.read_only else f"records the receipt of {call}",
        "action.failed": f"records that {call} was refused",
        "action.uncertain": f"records that the outcome of {call} is unknown",
        "action.not_sent": f"gives back the permit for {call}",
        "step.completed": f"completes step {event.step}",
        "checkpoint": f"writes a checkpoint, having completed {', '.join(event.steps) or 'nothing'}",
        "output.accepted": "accepts its output",
        "run.completed": "completes the run",
        "run.stopped": f"stops: {event.reason}",
    }.get(event.type, "")
