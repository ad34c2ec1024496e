"""Whether a lineage's content may be erased. Its runs share their actions, so they go together or not at all."""

from collections.abc import Sequence

from recovery.domain.actions import IN_DOUBT
from recovery.domain.assessment import Assessment, assess_workflow
from recovery.domain.records import Record
from recovery.domain.runs import Run, State

# An unrecoverable run is not among them: it waits for someone to replace or abandon it.
ENDED = (State.CLOSED, State.COMPLETED)


def why_keep(lineage: Sequence[Assessment]) -> str | None:
    for each in lineage:
        if each.verdict.state not in ENDED:
            return f"run {each.run.name} has not ended"
        if each.run.alive:
            return f"the worker of run {each.run.name} is alive"
        for action in each.actions.values():
            if action.outcome in IN_DOUBT:
                return f"the outcome of {action.key} is unknown"
            if action.flags:
                return f"{action.key} is flagged {', '.join(sorted(action.flags))}"
    return None


def changes_an_outcome(run: Run, before: Sequence[Record], after: Sequence[Record]) -> bool:
    """It never should. This is checked each time, because it could not be undone."""

    def outcomes(records: Sequence[Record]) -> object:
        assessed = assess_workflow(run.facts.workflow, records, run.policy, run.now, run.outages)
        return {name: (each.verdict.state, each.standings) for name, each in assessed.items()}

    return outcomes(before) != outcomes(after)
