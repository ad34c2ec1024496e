"""The decision file for a run of Microsoft Agent Framework."""

from collections.abc import Sequence

from msgspec.structs import replace

from recovery.domain.answers import Answer, Instruction
from recovery.domain.snapshots import Snapshot
from recovery.domain.values import JsonObject
from recovery.readers.agent_decisions import Plan, plan, script


def decision_script(snapshot: Snapshot, answers: Sequence[Answer]) -> str:
    made = plan(snapshot, answers)
    _keep_turns_whole(made)
    if snapshot.handle.get("functional"):
        made.refusals.append("This is a functional workflow, whose checkpoints do not show what a resume would run.")
    known = replace(snapshot, handle={**snapshot.handle, "ancestors": snapshot.ancestors})
    return script("recovery.readers.agent_framework", known, made)


def _keep_turns_whole(made: Plan) -> None:
    """An agent runs none of a turn's calls until all of its approvals are answered, and then runs the rest unasked."""
    turns: dict[str, list[JsonObject]] = {}
    for step in made.steps:
        if step["kind"] == "tool":
            turns.setdefault(step["executor"], []).append(step)
    for executor, steps in turns.items():
        if all(step["how"] == Instruction.WAIT for step in steps if step["gated"]):
            for step in steps:
                step["how"] = str(Instruction.WAIT)
        elif any(step["how"] == Instruction.WAIT for step in steps):
            made.refusals.append(f"{executor} runs a turn's calls together, so none of them can be left to wait.")
