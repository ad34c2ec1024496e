"""Decision files for agents that call tools: the steps that one carries, and how the marks that it leaves are read.

A call's handle says how a resume treats it. `open`: the resume would act on it. `carried`: it goes ahead with the calls
that it holds or waits for, and cannot be answered itself. `errored`: the history holds an error in its place.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pprint import pformat

from msgspec.structs import replace

from recovery.domain.answers import Answer, Instruction
from recovery.domain.snapshots import Call, Shown, Snapshot
from recovery.domain.values import Json, JsonObject, as_text, same
from recovery.readers.saved_json import content_hash, parsed, parsed_arguments, storable, text

WITHHELD_TEXT = "Not run, by a decision in Recovery Console"
_WITHHOLDING = (Instruction.SKIPPED, Instruction.REJECTED, Instruction.WAIT)


@dataclass
class Plan:
    refusals: list[str] = field(default_factory=list)
    steps: list[JsonObject] = field(default_factory=list)  # For calls that the resume would act on.
    amendments: list[JsonObject] = field(default_factory=list)  # For errors that a person has since settled.
    guards: list[JsonObject] = field(default_factory=list)  # For actions that the model may ask for anew.


def plan(snapshot: Snapshot, answers: Sequence[Answer]) -> Plan:
    made = Plan()
    if snapshot.status != "unfinished":
        made.refusals.append(f"The run is {snapshot.status}, so it cannot be resumed. {snapshot.reason}".strip())
    by_call, others = _paired(snapshot.calls, answers)
    for call in snapshot.calls:
        answer = by_call.get(call.call_id) or _unanswered(call)
        if problem := _problem(call, answer):
            made.refusals.append(f"{call.tool} ({call.call_id}) {problem}.")
        elif call.handle.get("open"):
            made.steps.append(_step(answer, call))
        elif call.shown is Shown.UNKNOWN and not call.handle.get("carried"):
            (made.amendments if call.handle.get("errored") else made.guards).append(_step(answer, call))
    for answer in others:
        if answer.instruction is not Instruction.DO:
            made.guards.append(_step(answer))
        elif answer.first:
            made.refusals.append(f"{answer.tool} ({answer.action}) {_BEHIND}.")
    return made


_BEHIND = "is to be done again, but the saved state is past it: do it by hand and record that, or start a new run"


def _paired(calls: Sequence[Call], answers: Sequence[Answer]) -> tuple[dict[str, Answer], list[Answer]]:
    """By call id. An action that a journal knows under another id is matched by its tool and arguments."""
    ids = {call.call_id for call in calls}
    by_call = {answer.call_id: answer for answer in answers if answer.call_id and answer.call_id in ids}
    free = [call for call in calls if call.handle.get("open") and call.call_id not in by_call]
    others = []
    for answer in (answer for answer in answers if answer.call_id not in ids):
        if twin := next((call for call in free if _is_same_action(call, answer)), None):
            free.remove(twin)
            by_call[twin.call_id] = answer
        else:
            others.append(answer)
    return by_call, others


def _is_same_action(call: Call, answer: Answer) -> bool:
    return call.tool == answer.tool and same(call.arguments, answer.arguments)


def _unanswered(call: Call) -> Answer:
    instruction = Instruction.REJECTED if call.shown is Shown.REJECTED else Instruction.WAIT
    return Answer(call.call_id, call.tool, call.call_id, instruction)


def _problem(call: Call, answer: Answer) -> str:
    how, is_open = answer.instruction, call.handle.get("open")
    if how is Instruction.WAIT and call.shown is Shown.UNKNOWN:
        return "may already have happened, and nobody has settled that"
    if call.handle.get("carried"):
        can_go_on = how in (Instruction.DO, Instruction.WAIT)
        return "" if can_go_on else "only goes on with the calls around it: let it be done, and decide on those"
    if how is Instruction.WAIT and is_open and call.shown in (Shown.COMPLETED, Shown.WITHHELD):
        return "was settled by an earlier decision file that did not finish, and has no answer in this one"
    if how is not Instruction.DO:
        return ""
    if not is_open:
        # What never ran, or only reads, is left for the model to ask for again.
        return _BEHIND if answer.first or call.shown is Shown.UNKNOWN else ""
    if call.gated and not answer.approved:
        return "needs an approval, and none covers it"
    if answer.arguments is not None and not _is_same_action(call, answer):
        return "would run with the saved arguments, which are not those that were decided on"
    return ""


def _step(answer: Answer, call: Call | None = None) -> JsonObject:
    return {
        "call_id": call.call_id if call else None,
        "tool": answer.tool,
        "arguments": call.arguments if call else answer.arguments,
        "how": str(answer.instruction),
        "text": _handed_over(answer),
        "receipt": answer.receipt,
        **(call.handle if call else {}),
    }


def _handed_over(answer: Answer) -> str:
    """What the model is told in place of the tool's own result."""
    if answer.instruction in _WITHHOLDING:
        return f"{WITHHELD_TEXT} ({answer.instruction}). Do not try it again. {answer.reason}".strip()
    if answer.instruction is Instruction.DO:
        return ""
    if not answer.result_whole:
        note = "This was already done. Its whole result was not kept, so this is only its receipt."
        return as_text({"note": note, "receipt": answer.receipt})
    return as_text(answer.receipt if answer.result is None else answer.result)


def script(package: str, snapshot: Snapshot, made: Plan) -> str:
    """The package's template, with the common part and the decision filled in. Users' data is only ever a literal."""
    decision = {"ref": snapshot.ref, "sha256": snapshot.sha256, **snapshot.handle, **vars(made)}
    literal = pformat(storable(decision, depth=-4), width=120, sort_dicts=False)
    common = files("recovery.readers").joinpath("agent_decisions.py.txt").read_text("utf-8")
    template = files(package).joinpath("decision.py.txt").read_text("utf-8")
    return template.replace("# COMMON\n", f"DECISION = {literal}\n{common}", 1)


class Marks:
    """The steps that decision files recorded in a run's saved state, oldest first."""

    def __init__(self, steps: Iterable[JsonObject]) -> None:
        self.by_call: dict[str, JsonObject] = {}
        self._by_result: dict[str, JsonObject] = {}
        for step in steps:
            if call_id := text(step.get("call_id")):
                self.by_call[call_id] = step
            if step.get("guard"):
                self._by_result[_result_key(text(step.get("tool")), parsed(step.get("text")))] = step

    def over(self, call: Call) -> Call:
        """The call as its mark explains it. What the tool itself returned afterwards outranks the mark."""
        ran = call.shown is Shown.COMPLETED
        mark = self.by_call.get(call.call_id)
        if not mark and ran and self._by_result:
            mark = self._by_result.get(_result_key(call.tool, call.result))
        if not mark or mark.get("how") == Instruction.WAIT:
            return call
        if mark.get("how") == Instruction.DO:
            # The mark is written before the call is sent, and other saves can fail.
            return call if ran or call.shown is Shown.FAILED else replace(call, shown=Shown.UNKNOWN)
        handed = parsed(mark.get("text"))
        if ran and not same(call.result, handed):
            return call
        if mark.get("how") != Instruction.USE_RESULT:
            return replace(call, shown=Shown.WITHHELD, result=None, error="")
        receipt = storable(mark.get("receipt"))
        return replace(call, shown=Shown.COMPLETED, result=handed, supplied_receipt=receipt, error="")

    def call_of(self, call_id: str) -> Call:
        """A marked call that the files no longer hold, with nothing known of its outcome."""
        mark = self.by_call[call_id]
        return Call(call_id, text(mark.get("tool")), Shown.UNKNOWN, parsed_arguments(mark.get("arguments")), gated=True)


def _result_key(tool: str, result: Json) -> str:
    return content_hash([tool, result])
