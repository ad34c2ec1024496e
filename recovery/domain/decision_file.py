"""The decision file of a run that keeps a journal and has no client."""

import msgspec

from recovery.domain.briefing import Briefing
from recovery.domain.grants import GrantKind
from recovery.domain.values import JsonObject

_SAME_STATE = "Stop if the agent's saved state is no longer `checkpoint`, or if its journal already has this epoch."
_OPEN = "Append `first_record` to the journal, with `at` and `workflow_version` filled in."
_ANSWERS = (
    "Follow each entry of `actions`: use_result takes its result (or receipt) and sends nothing; do sends it once, "
    "those marked first before anything else; skipped, rejected and wait send nothing."
)
_STEPS = {
    GrantKind.RESUME: [_SAME_STATE, _OPEN, _ANSWERS],
    GrantKind.REFRESH: [_SAME_STATE, _OPEN, "Read the inputs again, write a checkpoint and stop. Cause no effect."],
    GrantKind.NEW_RUN: ["Start the agent afresh as `run`.", _OPEN, _ANSWERS],
}


def journal_decision(briefing: Briefing, grant: str) -> JsonObject:
    opening = {"type": "run.started", "parent": briefing.parent}
    if briefing.kind != GrantKind.NEW_RUN:
        opening = {"type": "run.resumed", "checkpoint": (briefing.checkpoint or {}).get("checkpoint"), "grant": grant}
    steps = ["Give the agent `permissions` and no others.", *_STEPS[briefing.kind], "Import the run's files again."]
    return {
        "grant": grant,
        "how_to_apply": steps,
        "first_record": {"workflow": briefing.workflow, "run": briefing.run, "epoch": briefing.epoch, "seq": 1}
        | opening,
        **msgspec.to_builtins(briefing),
    }
