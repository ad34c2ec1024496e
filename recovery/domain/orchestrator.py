"""The orchestrator probe: a silent worker is gone only once two reads of its task, some time apart, both say so."""

from datetime import datetime, timedelta

from recovery.domain.holds import opening_grant
from recovery.domain.pacing import back_off
from recovery.domain.policy import Orchestrator
from recovery.domain.records import Own
from recovery.domain.runs import READ_GRACE, Run
from recovery.domain.times import format_time, latest
from recovery.domain.values import JsonObject

LONGEST_DELAY = timedelta(minutes=15)
FINAL = ("completed", "cancelled")


def is_watched(run: Run) -> bool:
    """Whether the run's fate still hangs on its orchestrator. A fence ends the silence, but not a doubt once raised."""
    if not run.policy.orchestrator or run.ending or not run.facts.epochs:
        return False
    read, report = run.task_read, run.orchestrator
    if read and report and report["state"] == "stopped" and report.at >= read.at:
        return False
    return bool(run.silent_at or read)


def task_read_at(run: Run) -> datetime | None:
    if not is_watched(run):
        return None
    read = run.task_read
    if not read:
        return run.silent_at
    asked = [each.at for each in run.observations(Own.PROBES_ASKED) if each.number > read["after"]]
    return latest(run.silent_at, min(asked, default=read.time("next_at")))


def task_doubt(run: Run) -> str | None:
    """Why the worker cannot be taken for gone."""
    if run.alive or not is_watched(run):
        return None
    read = run.task_read
    if not read:
        return "the worker is silent, and its orchestrator has not been read yet"
    if read.get("error"):
        return f"the worker is silent, and its orchestrator could not be read: {read['error']}"
    if read["state"] == "stopped":
        return f"the orchestrator says {read['status']}, which a second read must confirm"
    return f"the worker is silent, but the orchestrator says {read['status']}"


def task_placeholders(run: Run) -> dict[str, str]:
    """A later epoch is another task: the one that claimed the grant."""
    grant = opening_grant(run, run.facts.highest_epoch)
    named = grant.claim.get("sandbox") if grant and grant.claim else run.facts.started and run.facts.started.get("task")
    task = str(named) if isinstance(named, str | int) else run.name
    return {"workflow": run.facts.workflow, "run": run.name, "task": task}


def task_body(run: Run, probe: Orchestrator, status: str, error: str, after: int, jitter: float) -> JsonObject:
    """What the record of a read says. `run` is as it stood when the read began."""
    state = None if error else probe.statuses.get(status)
    if not (error or state):
        error = f"policy does not map the status {status}"
    before = run.task_read.body if run.task_read else {}
    repeated = bool(before) and before.get("state") == state
    first_at = run.task_read.time("first_at") or run.now if run.task_read and repeated else run.now
    tries = before["tries"] + 1 if repeated else 1
    # "Check again" can bring reads close together, and then the second is no better than the first.
    confirmed = state in FINAL or (bool(state) and repeated and run.now >= first_at + probe.reread_after)
    if state == "waiting":
        next_at = run.now + max(run.policy.stale_after, probe.reread_after)
    elif error:
        next_at = run.now + back_off(tries - 1, LONGEST_DELAY, jitter)
    else:
        next_at = run.now + back_off(tries, LONGEST_DELAY, jitter) if confirmed else first_at + probe.reread_after
    holds = state == "waiting" or (run.alive and not (confirmed or error))
    return {
        "probe": probe.destination,
        "silence": run.last_sign and format_time(run.last_sign),
        "after": after,
        "status": status or None,
        "state": state,
        "error": error or None,
        "confirmed": confirmed,
        "tries": tries,
        "first_at": first_at,
        "next_at": next_at,
        "holds_until": next_at + READ_GRACE if holds else None,
        "news": (before.get("state"), before.get("error")) != (state, error or None),
    }


def conclusion(body: JsonObject) -> str | None:
    """The `orchestrator.state` that this read establishes."""
    return body["state"] if body["confirmed"] and body["state"] in ("stopped", *FINAL) else None
