"""The decision file for a run of the OpenAI Agents SDK."""

from collections.abc import Iterator, Sequence

from recovery.domain.answers import Answer
from recovery.domain.snapshots import Snapshot
from recovery.readers.agent_decisions import plan, script


def decision_script(snapshot: Snapshot, answers: Sequence[Answer]) -> str:
    made = plan(snapshot, answers)
    made.refusals += _refusals(snapshot)
    return script("recovery.readers.openai_agents", snapshot, made)


def _refusals(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.schema is None:
        yield "Only a session was reviewed, and the SDK resumes only from a saved state. Start a new run."
    if snapshot.handle.get("moved"):
        yield "The session has moved past the state, and resuming would replay it. Start a new run on the session."
    if "turns" in snapshot.limits and snapshot.usage.get("turns", 0) >= snapshot.limits["turns"]:
        yield "The run has no turns left: the SDK would run the approved tools and then fail. Start a new run."
    if any(call.handle.get("stray") for call in snapshot.calls):
        yield "This release did not save the nested agent's state, so resuming would repeat all of that agent's calls."
