"""What a journal file says of its runs and actions, and so what a permit would answer without a console."""

import uuid
from dataclasses import dataclass, field

from recovery_client.link import RESULTS, Permit
from recovery_client.values import JsonObject, digest, is_empty

DECISION = "x.decision"

Place = tuple[str, int, int]  # A dispatch's run, epoch and seq.


@dataclass
class RunHistory:
    root: str
    epoch: int = 1
    checkpoint: JsonObject | None = None
    steps: list[str] = field(default_factory=list)
    ended: bool = False
    first: dict[str, JsonObject] = field(default_factory=dict)  # A decision's answers that are still to do first.


@dataclass
class ActionHistory:
    signature: str = ""
    stamp: str = ""
    shared: bool = False
    open: dict[Place, bool] = field(default_factory=dict)  # True once it was reported as uncertain.
    settled: Permit | None = None  # Done, skipped or rejected.
    held: str = ""  # Why a decision said to wait.
    gated: bool = False
    approved: str = ""  # The signature that an unspent approval covers.
    sent: str = ""  # The signature of its last attempt.

    def take_result(self, record: JsonObject) -> None:
        here = [place for place in self.open if place[:2] == (record["run"], record.get("epoch", 1))]
        place = next((each for each in reversed(here) if record.get("dispatch", each[2]) == each[2]), None)
        if record["type"] == "action.completed" and not is_empty(record.get("receipt")):
            self.settled = Permit("already_done", receipt=record["receipt"], result=record.get("result"))
        elif record["type"] in ("action.completed", "action.uncertain"):
            self.open[place or _place(record)] = True
        elif place and not self.open[place]:
            del self.open[place]
            # A destination replays its first answer to a key, so a refused one is not used again.
            self.stamp = "" if record["type"] == "action.failed" and not self.open else self.stamp

    def take_answer(self, answer: JsonObject) -> None:
        instruction, reason = answer["instruction"], answer.get("reason", "")
        done = self.settled is not None and self.settled.answer == "already_done"
        self.held = reason or "a decision says to wait" if instruction == "wait" else ""
        if instruction == "use_result" and not done:
            kept = {name: answer[name] for name in ("receipt", "result", "result_whole") if name in answer}
            self.settled = Permit("already_done", **kept)
        elif instruction in ("skipped", "rejected"):
            self.settled = Permit("refused", instruction, reason)
        elif instruction == "do":
            self.stamp = "" if done else self.stamp
            self.settled, self.open = None, {}
            self.approved = self.signature if answer.get("approved") else ""


class History:
    def __init__(self) -> None:
        self.runs: dict[tuple[str, str], RunHistory] = {}
        self._actions: dict[tuple[str, str], dict[str, ActionHistory]] = {}  # By workflow and key, then by lineage.
        self._by_signature: dict[tuple[str, str, str], list[ActionHistory]] = {}

    def take(self, record: JsonObject) -> None:
        if "seq" not in record:
            return
        type, run = record["type"], self._run(record)
        run.epoch = max(run.epoch, record.get("epoch", 1))
        if type == "checkpoint":
            run.checkpoint = record
        elif type == "step.completed":
            run.steps.append(record["step"])
        elif type == "run.completed" or (type == "run.stopped" and record.get("unrecoverable")):
            run.ended = True
        elif type == DECISION:
            run.first = {each["action"]: each for each in record["actions"] if each.get("first")}
            for answer in record["actions"]:
                self.action(record["workflow"], record["run"], answer["action"]).take_answer(answer)
        elif type.startswith(("action.", "approval.")):
            self._take_for_action(record, run)

    def _run(self, record: JsonObject) -> RunHistory:
        name = record["workflow"], record["run"]
        if name not in self.runs:
            parent = self.runs.get((record["workflow"], record.get("parent", "")))
            if parent:
                parent.ended = True
            self.runs[name] = RunHistory(parent.root if parent else record.get("parent") or record["run"])
        return self.runs[name]

    def _take_for_action(self, record: JsonObject, run: RunHistory) -> None:
        type, workflow = record["type"], record["workflow"]
        action = self.action(workflow, record["run"], record["action"], record.get("scope"))
        action.shared = action.shared or record.get("scope") == "workflow"
        if "arguments" in record and action.signature != _signature(record):
            action.signature = _signature(record)
            self._by_signature.setdefault((workflow, run.root, action.signature), []).append(action)
        if type == "action.dispatched":
            action.open[_place(record)] = False
            action.stamp, action.sent, action.approved = record.get("stamp", action.stamp), action.signature, ""
        elif type in RESULTS:
            action.take_result(record)
            if type in ("action.completed", "action.failed"):
                run.first.pop(record["action"], None)
        elif type.startswith("approval."):
            action.gated = True

    def action(self, workflow: str, run: str, key: str, scope: str | None = None) -> ActionHistory:
        root, lineages = self.runs[workflow, run].root, self._actions.setdefault((workflow, key), {})
        if scope == "workflow" or any(each.shared for each in lineages.values()):
            telling = [each for each in lineages.values() if each.settled or each.open]
            if telling:
                return next((each for each in telling if each.settled), telling[0])
        return lineages.setdefault(root, ActionHistory())

    def permit(self, workflow: str, run: str, dispatch: JsonObject) -> Permit:
        action, signature = self.action(workflow, run, dispatch["action"], dispatch.get("scope")), _signature(dispatch)
        if action.settled and action.settled.answer == "refused":
            return action.settled
        if (action.settled or action.open) and action.sent not in ("", signature):
            return Permit("refused", "arguments_changed", "it was sent earlier with other arguments")
        if action.settled:
            return action.settled
        twins = self._by_signature.get((workflow, self.runs[workflow, run].root, signature), [])
        if action.open or any(each.open and not each.settled and each.sent == signature for each in twins):
            reason = "the journal has an attempt with no outcome; import it, settle it, and apply the decision file"
            return Permit("in_doubt", "outcome_unknown", reason)
        if action.gated and action.approved != signature:
            return Permit("needs_approval")
        if action.held:
            return Permit("in_doubt", "flagged", action.held)
        return Permit("go", stamp=action.stamp or str(uuid.uuid4()))


def _signature(record: JsonObject) -> str:
    return digest([record.get("tool"), record.get("arguments")])


def _place(record: JsonObject) -> Place:
    return record["run"], record.get("epoch", 1), record["seq"]
