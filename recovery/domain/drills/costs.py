"""What a trial used, and which work it did more often than the baseline."""

from collections import Counter

from recovery.domain.drills.report import BoundaryKind, Cost
from recovery.domain.drills.traces import Trace, of_type


def cost_of(trace: Trace, seconds: float) -> Cost:
    tokens = round(sum(event.tokens for event in of_type(trace, "usage")))
    return Cost(tokens or None, _calls(trace).total(), round(seconds, 2))


def repeated_work(trace: Trace, baseline: Trace) -> list[str]:
    more = _work(trace) - _work(baseline)
    return [work if times == 1 else f"{work} ({times} times)" for work, times in more.items()]


def _work(trace: Trace) -> Counter[str]:
    """Usage that gives tokens and no turns is one turn."""
    turns = sum(round(event.turns) or bool(event.tokens) for event in of_type(trace, "usage"))
    return _calls(trace) + _steps(trace) + Counter({"model turn": turns})


def _calls(trace: Trace) -> Counter[str]:
    """A call that was stopped between its permit and its sending was not made."""
    unsent = [event for event in of_type(trace, "stopped") if event.boundary == BoundaryKind.BEFORE_SEND]
    unsent += of_type(trace, "action.not_sent")
    made = Counter(f"call {event.tool}" for event in trace if event.is_call)
    return made - Counter(f"call {event.tool}" for event in unsent)


def _steps(trace: Trace) -> Counter[str]:
    """A step that was handed its earlier result was only passed through."""
    handed = {(event.process, event.step) for event in trace if event.answer == "already_done"}
    done = (event for event in of_type(trace, "step.completed") if (event.process, event.step) not in handed)
    return Counter(f"step {event.step}" for event in done)
