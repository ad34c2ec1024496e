"""The doubt that a restore leaves on a run: the store has forgotten whatever was sent after its backup."""

from collections.abc import Iterable

from recovery.domain.records import Own, Record
from recovery.domain.runs import Run
from recovery.domain.times import show_time

CHECK = "effects"


def unanswered_restores(run: Run) -> list[Record]:
    """The restores of this run and of its ancestors since which nobody has attested the effects."""
    if not (marks := [mark for each in run.ancestry for mark in each.facts.own_of(Own.RESTORED)]):
        return []
    attested = [r.moment for each in run.ancestry for r in each.facts.own_of(Own.ATTESTED) if r["check"] == CHECK]
    return [mark for mark in marks if not any(moment > mark.moment for moment in attested)]


def first_unanswered(runs: Iterable[Run]) -> Run | None:
    """One whose effects nobody has attested since a restore. A successor answers for the run that it replaced."""
    return next((run for run in runs if not run.successors and unanswered_restores(run)), None)


def restore_doubts(run: Run) -> list[str]:
    """One that was attested stays on show until the run's next epoch, and is not asked about again after that."""
    present = (mark for mark in run.facts.own_of(Own.RESTORED) if mark["epoch"] == run.facts.highest_epoch)
    marks = {mark.digest: mark for mark in (*unanswered_restores(run), *present)}
    return [_words(mark) for mark in sorted(marks.values(), key=lambda mark: mark.moment)]


def _words(mark: Record) -> str:
    backup = show_time(known) if (known := mark.time("known_until")) else "its backup"
    return (
        f"the store was restored at {show_time(mark.at)} and may have forgotten what was sent or decided after "
        f"{backup}; check the destinations, and record what you find"
    )
