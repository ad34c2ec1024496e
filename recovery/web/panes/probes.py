"""What the console last read for itself about a run."""

from recovery.domain.observations import expectations
from recovery.domain.orchestrator import task_read_at
from recovery.domain.probes import ProbedFact, probed_facts
from recovery.domain.probing import fact_reads
from recovery.models import Actor
from recovery.selectors.runs import RunView
from recovery.services.probes import can_check_again, may_check_again
from recovery.web.http import Context

MOST_SHOWN = 50


def probes(actor: Actor, view: RunView) -> Context:
    run = view.assessment.run
    facts = probed_facts(run)
    if not (facts or run.task_read):
        return {}
    times = [*(at for _, at in fact_reads(view.assessment)), task_read_at(run)]
    rows = sorted(((fact, _standing(fact)) for fact in facts), key=lambda row: row[1] == "unchanged")
    return {
        "facts": rows[:MOST_SHOWN],
        "more": max(len(rows) - MOST_SHOWN, 0),
        "task": run.task_read,
        "next_at": (next_at := min(filter(None, times), default=None)),
        "reading": next_at and next_at <= run.now,
        "may_ask": can_check_again(run) and may_check_again(actor, view.row.workflow),
    }


def _standing(probed: ProbedFact) -> str:
    expected = (each for each in expectations(probed.run.checkpoint) if each.name == probed.name)
    if probed.fact and not all(each.is_met_by(probed.fact["value"]) for each in expected):
        return "changed"
    return "unreadable" if probed.failure else "unchanged" if probed.fact else "not_read"
