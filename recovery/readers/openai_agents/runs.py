"""A state, a session or both, as one run's snapshot."""

import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from recovery.domain.snapshots import Call, Finding, Shown, Snapshot
from recovery.domain.values import JsonObject
from recovery.readers.base import FoundRun
from recovery.readers.openai_agents import items, workspace
from recovery.readers.openai_agents.calls import Evidence
from recovery.readers.openai_agents.lineage import lineage
from recovery.readers.openai_agents.session import Session
from recovery.readers.openai_agents.state import KNOWN_SCHEMAS, State
from recovery.readers.saved_json import content_hash, count, json_in_text, table, tables, text

NAME = "openai-agents"
_UNNAMED_WORKFLOW = "Agent workflow"
_GUARDRAILS = ("input_guardrail_results", "output_guardrail_results")
# A sandbox's environment is saved in clear. Plain words and paths in it are settings, which results may well repeat.
_LIKE_A_SECRET = re.compile(r"(?![/~])(?=\S*\d)(?=\S*[A-Za-z])\S{12,}")
# A fresher state counts for more than a longer session.
_STATE_WEIGHT = 1_000_000


def run_name(state: State) -> str:
    """From the model's first response, which no later turn, handoff or resume changes."""
    first = table(next(iter(tables(state.saved.get("model_responses"))), None))
    said = [[items.identity(item), item.get("id"), item.get("arguments")] for item in tables(first.get("output"))]
    return "run-" + content_hash([first.get("response_id"), said] if said else state.task or state.saved)[:12]


def from_state(state: State, folder: Path, session: Session | None, foreign: Set[str] = frozenset()) -> FoundRun:
    """`foreign` are the calls that other runs' states account for."""
    unknown = next((each.schema for each in state.with_nested() if each.version not in KNOWN_SCHEMAS), None)
    snapshot = _unreadable(state, unknown) if unknown else _snapshot(state, folder, session, foreign)
    trace = table(state.saved.get("trace"))
    workflow = text(trace.get("workflow_name"))
    labels = {"session_id": session and session.id, "group_id": trace.get("group_id"), "agent": state.first_agent}
    everything = [state.saved, session.items if session else []]
    return FoundRun(
        run_name(state),
        snapshot,
        workflow=(state.first_agent if workflow in ("", _UNNAMED_WORKFLOW) else workflow) or None,
        metadata=table(trace.get("metadata")) | {name: label for name, label in labels.items() if label},
        state=[everything, *json_in_text(everything)],
        secrets=frozenset(_secrets(state)) - {""},
    )


def from_session(session: Session) -> FoundRun:
    """With no state there are no run boundaries, so the whole session is one run."""
    evidence = Evidence(None, session.items, moved=True)
    calls = evidence.calls()
    line = lineage(items.unique(session.items), {}, [])
    snapshot = Snapshot(
        NAME,
        line.ref,
        session.sha256,
        "completed" if session.ends_with_an_answer and not _any_cut_off(calls, evidence) else "unfinished",
        calls,
        line.ancestors,
        progress=len(session.items),
        at=max(session.written_at.values(), default=None),
        findings=list(_damage(session)),
        notes=["Only a session was found. It holds no approvals, and the SDK cannot resume from it."],
    )
    state = [session.items, *json_in_text(session.items)]
    return FoundRun(text(session.id), snapshot, metadata={"session_id": session.id}, state=state)


def _unreadable(state: State, schema: str) -> Snapshot:
    sha256 = content_hash(state.saved)
    reason = f"RunState schema {schema} is not one that this console knows (1.0 to 1.22, and 1.25 to 1.27)."
    findings = [Finding("version", "fail", reason)]
    return Snapshot(NAME, sha256[:20], sha256, "unrecoverable", schema=state.schema, reason=reason, findings=findings)


def _snapshot(state: State, folder: Path, session: Session | None, foreign: Set[str]) -> Snapshot:
    later = session.after(state) if session else []
    stored = [item for item in session.items if items.call_id(item) not in foreign] if session else []
    evidence = Evidence(state, stored, moved=bool(later))
    calls = [_timed(call, session) for call in evidence.calls()]
    history = items.unique([*state.history, *(item for item in later if items.call_id(item) not in foreign)])
    line = lineage(history, _verdicts(state, evidence), state.applications)
    status, reason = _status(state, session if later else None, calls, evidence)
    sandbox = workspace.check(state, folder) if status == "unfinished" else workspace.Workspaces()
    turns, max_turns = count(state.saved.get("current_turn")), count(state.saved.get("max_turns"))
    usage = {
        "turns": turns,
        "tokens": count(table(state.context.get("usage")).get("total_tokens")),
        "tool_calls": len({items.call_id(item) for item in state.history if items.is_call(item)}),
    }
    return Snapshot(
        NAME,
        line.ref,
        content_hash(state.saved),
        status,
        calls,
        line.ancestors,
        progress=_STATE_WEIGHT * _progress(state) + sandbox.found + (1 + len(session.items) if session else 0),
        at=max(session.written_at.values(), default=None) if session else None,
        schema=state.schema,
        reason=reason,
        next_step=(text(table(state.saved.get("current_agent")).get("name")) or None) if state.step else None,
        usage={name: amount for name, amount in usage.items() if amount is not None},
        limits={} if max_turns is None else {"turns": max_turns},
        findings=[*_disagreements(state, session, bool(later)), *_tripped(state), *sandbox.findings],
        notes=[*_notes(state, calls), *sandbox.notes] if status == "unfinished" else [],
        handle={"events": line.events, "moved": bool(later), "history": _history_handle(state, session)},
    )


def _history_handle(state: State, session: Session | None) -> JsonObject | None:
    if session and session.items:
        return {"id": text(session.id), "sha256": session.sha256}
    return {"id": text(state.pending_write.get("session_id"))} if state.pending_write else None


def _timed(call: Call, session: Session | None) -> Call:
    """A paused call reaches the session as its approval is asked for. Nothing records when a call was sent."""
    if not session or call.shown is not Shown.AWAITING_APPROVAL:
        return call
    return replace(call, at=session.written_at.get(f"{call.handle.get('kind', 'function_call')} {call.call_id}"))


def _verdicts(state: State, evidence: Evidence) -> dict[str, bool]:
    paused = (item for item in state.history if items.is_call(item) and items.call_id(item) in state.paused_for)
    verdicts = {items.call_id(item): evidence.verdict(item, state) for item in paused}
    return {call_id: verdict for call_id, verdict in verdicts.items() if verdict is not None}


def _progress(state: State) -> int:
    """Grows with what a name does not cover: nested agents, calls begun, and writes to the session."""
    total = 2 * (not state.pending_write) + 4 * (bool(state.saved.get("terminal_unrecoverable")) or state.is_finished)
    for each in state.with_nested():
        begun = sum(bool(each.flags(items.call_id(item)).get("executed")) for item in each.history)
        total += 8 * len(each.history) + len(each.verdicts) + len(each.standing) + begun
    return total + sum("returned" in step for applied in state.applications for step in tables(applied.get("steps")))


def _status(
    state: State, moved: Session | None, calls: list[Call], evidence: Evidence
) -> tuple[Literal["unfinished", "completed", "unrecoverable"], str]:
    if state.saved.get("terminal_unrecoverable"):
        return "unrecoverable", (
            "The SDK marked the state `terminal_unrecoverable`: its final answer was accepted but not saved, or a "
            "handoff's guardrails never passed. It will not resume it, so start a new run."
        )
    recent = set(map(items.call_id, [*state.history, *(moved.after(state) if moved else [])]))
    ended = state.is_finished or bool(moved and moved.ends_with_an_answer)
    if ended and not _any_cut_off([call for call in calls if call.call_id in recent], evidence):
        return "completed", ""
    return "unfinished", "A write to the session was not confirmed." if state.pending_write else ""


def _any_cut_off(calls: list[Call], evidence: Evidence) -> bool:
    # A hosted MCP call is answered once its approval has gone back to the provider, whatever came of it.
    answered = set(evidence.results) | {
        items.call_id(item)
        for item in (*evidence.stored, *(evidence.state.history if evidence.state else ()))
        if items.kind(item) == "mcp_approval_response"
    }
    return any(call.shown is Shown.UNKNOWN and call.call_id not in answered for call in calls)


def _disagreements(state: State, session: Session | None, moved: bool) -> Iterator[Finding]:
    if not session:
        return
    yield from _damage(session)
    if moved and not state.is_finished:
        yield Finding("history", "unknown", "The session has moved past the saved state, so that state is stale.")
    if missing := session.lacks(state):
        reason = f"The session lacks results that the state holds, such as that of {missing[0]}."
        yield Finding("history", "unknown", reason)


def _damage(session: Session) -> Iterator[Finding]:
    if session.damaged_rows:
        yield Finding("history", "unknown", f"{session.damaged_rows} of the session's rows cannot be read.")


def _tripped(state: State) -> Iterator[Finding]:
    for result in (result for name in _GUARDRAILS for result in tables(state.saved.get(name))):
        if table(result.get("output")).get("tripwireTriggered"):
            yield Finding(
                "limits", "fail", f"The guardrail {text(table(result.get('guardrail')).get('name'))} tripped."
            )


def _notes(state: State, calls: list[Call]) -> Iterator[str]:
    for tool in sorted({tool for each in state.with_nested() for tool, verdict in each.standing.items() if verdict}):
        yield (
            f"Standing authority: {tool} was approved with always_approve, which covers any arguments for the rest of "
            "the run. The decision file revokes it."
        )
    if any(call.shown is Shown.AWAITING_APPROVAL for call in calls):
        yield (
            "A worker that approves a call without saving the state, then dies in the tool, leaves these same files. "
            + ("Under this schema the approval of a local MCP call is never saved." if state.version == (1, 27) else "")
        ).strip()
    if state.pending_write:
        yield "Resume with the same session: the SDK then stores the unconfirmed items once, and reruns no tool."


def _secrets(state: State) -> Iterator[str]:
    yield from (text(table(each.saved.get("trace")).get("tracing_api_key")) for each in state.with_nested())
    for sandbox in workspace.sandboxes(state):
        environment = table(table(table(sandbox.get("manifest")).get("environment")).get("value"))
        values = (text(table(value).get("value", value)) for value in environment.values())
        yield from filter(_LIKE_A_SECRET.fullmatch, values)
