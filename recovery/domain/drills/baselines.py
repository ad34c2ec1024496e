"""Whether an undisturbed run is fit to compare trials with."""

from recovery.domain.drills import traces
from recovery.domain.drills.observed import Observed, SeenRun
from recovery.domain.drills.report import Status
from recovery.domain.values import JsonObject


def why_unfit(seen: Observed, version: str) -> str | None:
    runs = {event.run for event in traces.of_type(seen.trace, "held")}
    if len(runs) > 1:
        return f"`start` began {len(runs)} runs ({traces.listed(runs)}), and a drill follows one"
    if seen.obstacle or not seen.final:
        return seen.obstacle
    if seen.final.workflow_version != version:
        return f"the agent is at version {seen.final.workflow_version}, and the drill file says {version}"
    if seen.effects is None:
        return seen.effects_trouble
    sent = {event.tool for event in traces.of_type(seen.trace, "action.completed") if not event.read_only}
    if sent and not seen.effects:
        return f"the agent called {traces.listed(sent)}, and `effects` lists nothing; is a tool `read_only`?"
    if seen.verdict != Status.PASS:
        return seen.verdict_words
    if not traces.of_type(seen.trace, "boundary"):
        return "it has no boundary: it called no protected tool, and no checkpoint names an input or an artifact"
    return None


def receipts_of(run: SeenRun) -> JsonObject:
    return {
        action.action: receipt.get("receipt")
        for action in run.actions
        if action.outcome == "completed"
        for attempt in action.attempts
        for receipt in attempt["receipts"]
    }
