"""What each interruption cost: the work that no checkpoint kept, and the time in which nobody worked."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal

from recovery.domain.facts import USAGE
from recovery.domain.logs.content import time_of
from recovery.domain.logs.lineage import Lineage
from recovery.domain.records import Own, Record
from recovery.domain.runs import Run
from recovery.domain.times import earliest, latest
from recovery.domain.values import JsonObject, as_text

Usage = dict[str, Decimal]


def cost(lineage: Lineage) -> JsonObject:
    """An amount is None where the workers reported none, which is not the same as nothing."""
    used = _sum(run.facts.limits_and_usage()[1] for run in lineage.runs)
    pauses = [pause for run in lineage.runs for pause in (*_in_journal(lineage, run), *_in_files(run))]
    known = [lost for _, lost in pauses if lost is not None]
    lost = _sum(known) if len(known) == len(pauses) else None
    times = [pause["seconds"] for pause, _ in pauses]
    return {
        **_amounts(lost, used),
        "seconds": None if None in times else sum(times),
        "repeated_attempts": sum(len(action.attempts[1:]) for action in lineage.actions),
        "interruptions": [pause | _amounts(each, used) for pause, each in pauses],
        "used_in_all": _amounts(used, used),
    }


def _in_journal(lineage: Lineage, run: Run) -> Iterator[tuple[JsonObject, Usage | None]]:
    openings = [each for each in lineage.openings(run) if each.type == "run.resumed"]
    usage, counted = lineage.of_type(run, "usage"), set()
    for number, epoch in sorted(run.facts.epochs.items()):
        opening = next((each for each in openings if each.epoch > number), None)
        if not opening and (number < run.facts.highest_epoch or run.alive or _finished(run)):
            continue
        if opening:
            kept, until, how = lineage.checkpoint_before(run, opening), opening.at, "resumed"
        else:
            until, how = _end_of_wait(run)
            # A successor starts from no checkpoint, and an abandoned run's work comes to nothing.
            kept = None if run.ending else run.facts.checkpoint
        after = (each for each in usage if each.epoch <= number and not (kept and each.position < kept.position))
        lost = [each for each in after if each.digest not in counted]
        counted |= {each.digest for each in lost}
        since = epoch.last_sign
        if since and since > until:  # It was heard from again after it had been replaced.
            since = latest(*(r.at for r in lineage.records[run.name].values() if r.epoch == number and r.at <= until))
        yield _pause(run, number, since, until, how), _sum(map(_usage, lost))


def _in_files(run: Run) -> Iterator[tuple[JsonObject, Usage | None]]:
    """A framework's files give totals alone, so what was lost is not known."""
    if not run.facts.only_files:
        return
    saved_at = {seen.digest: seen.snapshot.at for seen in run.facts.snapshots}
    claims = [grant.claim for grant in run.grants if grant.claim and grant.claim.get("snapshot")]
    for reviewed, claim in {each["snapshot"]: each for each in claims}.items():
        yield _pause(run, None, saved_at.get(reviewed), claim.at, "handed_off"), None
    newest = run.facts.newest_snapshot
    if newest and not _finished(run) and newest.digest not in (each["snapshot"] for each in claims):
        yield _pause(run, None, newest.snapshot.at, *_end_of_wait(run)), None


def _finished(run: Run) -> bool:
    return run.facts.completed is not None or (run.ending is not None and run.ending.state == "completed")


def _end_of_wait(run: Run) -> tuple[datetime, str]:
    if started := earliest(*(each.facts.started.at for each in run.successors if each.facts.started)):
        return started, "replaced"
    closings = [record for each in (run, *run.successors) for record in each.facts.own_of(Own.ABANDONED)]
    if closings:
        return closings[0].at, "abandoned"
    if run.orchestrator and run.orchestrator_says("cancelled"):
        return run.orchestrator.at, "cancelled"
    return run.now, "still_waiting"


def _pause(run: Run, epoch: int | None, since: datetime | None, until: datetime, how: str) -> JsonObject:
    seconds = max(round((until - since).total_seconds()), 0) if since else None
    times = {"since": time_of(since), "until": time_of(until), "seconds": seconds}
    return {"run": run.name, "epoch": epoch, "ended": how, **times}


def _usage(record: Record) -> Usage:
    return {name: Decimal(as_text(record[name])) for name in USAGE if name in record.body}


def _sum(parts: Iterable[Usage]) -> Usage:
    total: Usage = {}
    for name, amount in (pair for part in parts for pair in part.items()):
        total[name] = total.get(name, Decimal()) + amount
    return total


def _amounts(usage: Usage | None, reported: Usage) -> JsonObject:
    amounts = {name: usage.get(name, Decimal()) for name in reported} if usage is not None else {}
    return {name: _number(amounts[name]) if name in amounts else None for name in USAGE}


def _number(amount: Decimal) -> int | float:
    return int(amount) if amount == amount.to_integral_value() else float(amount)
