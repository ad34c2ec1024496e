"""One tree of checkpoints as a run's snapshot."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from recovery.domain.snapshots import Call, Finding, Shown, Snapshot
from recovery.readers.agent_decisions import Marks
from recovery.readers.agent_framework.checkpoints import KNOWN_VERSION, Checkpoint, read_checkpoint
from recovery.readers.agent_framework.steps import Steps
from recovery.readers.agent_framework.tool_calls import ToolCalls, standing_rules
from recovery.readers.agent_framework.trees import Tree
from recovery.readers.base import FoundRun
from recovery.readers.saved_json import json_in_text, table

NAME = "agent-framework"
_RANDOM_NAME = re.compile(r"(WorkflowBuilder-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAY_HAVE_RUN = (Shown.COMPLETED, Shown.UNKNOWN)


def found_run(tree: Tree, newest_signature: str) -> FoundRun:
    """`newest_signature` is that of the latest checkpoint with this workflow's name, in any run."""
    unknown = next((each.version for each in tree.headers if each.version != KNOWN_VERSION), None)
    checkpoints = {} if unknown else {each.id: read_checkpoint(each) for each in tree.headers}
    tip, root = tree.tips[0], tree.headers[0]
    snapshot = Snapshot(
        NAME,
        tip.id,
        tip.sha256,
        "unrecoverable",
        # Other branches too: this snapshot accounts for them, so it supersedes a copy that ended on one.
        ancestors=sorted({id for each in tree.headers for id in (each.id, each.parent)} - {tip.id, ""}),
        progress=2 * len(tree.headers),
        at=tip.at,
        schema=tip.version,
        workflow_version=tip.signature or None,
    )
    if unknown:
        reason = f"Checkpoint version {unknown} is not one that this console knows ({KNOWN_VERSION})."
        snapshot = replace(snapshot, reason=reason, findings=[Finding("version", "fail", reason)])
    else:
        snapshot = _read(snapshot, tree, checkpoints, graph_changed=newest_signature != tip.signature)
    contents = [checkpoint.content for checkpoint in checkpoints.values()]
    labels = {} if unknown else table(checkpoints[root.id].content.get("metadata"))
    workflow = None if _RANDOM_NAME.fullmatch(root.workflow) else root.workflow or None
    return FoundRun(tree.name, snapshot, workflow, labels, [contents, *json_in_text(contents)])


def _read(snapshot: Snapshot, tree: Tree, checkpoints: dict[str, Checkpoint], *, graph_changed: bool) -> Snapshot:
    tip, *other_tips = tree.tips
    newest = checkpoints[tip.id]
    calls = {call.call_id: call for call in _calls([checkpoints[each.id] for each in tree.chain(tip)])}
    findings = list(_findings(tree, newest))
    for other in other_tips:
        for call in _calls([checkpoints[each.id] for each in tree.chain(other)]):
            findings += _merge(calls, call, other.id)
    is_finished = not (newest.pending or any(newest.messages()) or _is_functional(newest))
    graph_changed = graph_changed and not is_finished
    if graph_changed:
        reason = "A later run of this workflow has another graph signature, and the framework will not resume on it."
        findings.append(Finding("version", "fail", reason))
    upcoming = [call.tool for call in calls.values() if call.handle.get("open")]
    return replace(
        snapshot,
        status="completed" if is_finished else "unfinished",
        calls=list(calls.values()),
        progress=snapshot.progress + graph_changed,
        next_step=upcoming[0] if upcoming else None,
        usage={"tool_calls": sum(not call.plain_step for call in calls.values())},
        findings=list(dict.fromkeys(findings)),
        notes=[] if is_finished else list(_notes(newest, list(calls.values()))),
        handle={"old_release": tree.is_from_old_release, "functional": _is_functional(newest)},
    )


def _calls(chain: Sequence[Checkpoint]) -> list[Call]:
    marks = Marks(step for checkpoint in chain for step in checkpoint.marks)
    calls = [marks.over(call) for call in (*Steps(chain).calls(), *ToolCalls(chain).calls())]
    # Finished steps and tool calls cannot be interleaved for certain, but what is still open is the newest.
    return sorted(calls, key=lambda call: bool(call.handle.get("open")))


def _merge(calls: dict[str, Call], other: Call, branch: str) -> list[Finding]:
    """What was sent on an abandoned branch was sent all the same."""
    own = calls.get(other.call_id)
    if other.shown not in _MAY_HAVE_RUN or (own and replace(own, handle={}) == replace(other, handle={})):
        return []
    if not own:
        calls[other.call_id] = replace(other, handle={})
    elif own.shown not in _MAY_HAVE_RUN or (own.shown, other.shown) == (Shown.UNKNOWN, Shown.COMPLETED):
        calls[other.call_id] = replace(other, handle=own.handle)
    elif own.shown is other.shown is Shown.COMPLETED:
        repeat = replace(other, call_id=f"{other.call_id}@{branch}", handle={})
        calls[repeat.call_id] = repeat
    if own and own.shown in _MAY_HAVE_RUN:
        reason = f"{other.tool} ({other.call_id}) was let go on more than one branch, so it may have happened twice."
        return [Finding("effects", "fail" if own.shown is other.shown is Shown.COMPLETED else "unknown", reason)]
    return []


def _is_functional(checkpoint: Checkpoint) -> bool:
    return "_step_cache" in checkpoint.content["state"]


def _findings(tree: Tree, newest: Checkpoint) -> Iterator[Finding]:
    if len(tree.tips) > 1:
        reason = f"The run forked: a checkpoint was resumed more than once, and {len(tree.tips)} branches end it."
        yield Finding("history", "unknown", reason)
    if tree.has_gap:
        yield Finding("history", "unknown", "A checkpoint in the middle of this run is missing from the folder.")
    if _is_functional(newest):
        reason = "A functional workflow's checkpoints show neither whether it ended nor which step was under way."
        yield Finding("effects", "unknown", reason)
    elif tree.is_from_old_release and newest.pending:
        reason = "Releases before 1.13 save nothing when an answer arrives, so a call that seems to wait may have run."
        yield Finding("effects", "unknown", reason)


def _notes(newest: Checkpoint, calls: list[Call]) -> Iterator[str]:
    for tool in sorted(standing_rules(newest)):
        yield f"Standing authority: the agent's session approves {tool} without asking. The decision file revokes it."
    if any(call.handle.get("kind") == "message" for call in calls):
        yield (
            "A queued message stands for all of its receivers and every tool that they call. Some may have finished. "
            "To do it again runs them all."
        )
    if newest.pending:
        yield "A failed save is only logged. If the worker's log has one, a call that seems to wait may have run."
