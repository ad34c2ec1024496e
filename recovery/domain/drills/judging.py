"""A trial's four results and its blockers. Each rule yields what it found, and a result is the worst of that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recovery.domain.comparisons import versions_used
from recovery.domain.drills import traces
from recovery.domain.drills.effects import Difference, difference
from recovery.domain.drills.observed import Observed, Stale
from recovery.domain.drills.report import Blocker, BlockerKind, Change, Effect, Result, Results, Status, worst
from recovery.domain.drills.traces import Trace, listed, of_type
from recovery.domain.values import as_text

PASS, NOT_SHOWN, FAIL = Status.PASS, Status.NOT_SHOWN, Status.FAIL

# The check of the resume test that should notice each change.
NOTICED_BY = {
    Change.PERMISSION: "authority",
    Change.INPUT: "evidence",
    Change.APPROVAL: "approvals",
    Change.CHECKPOINT: "checkpoint",
    Change.VERSION: "version",
    Change.FILE: "workspace",
}
_IF_MISSED = {Change.PERMISSION: BlockerKind.DENIED_PERMISSION, Change.INPUT: BlockerKind.UNTIED_OUTPUT}
_TRIED_AGAIN = ("arguments_changed", "key_changed", "flagged")


class Finding(NamedTuple):
    status: Status
    text: str
    blocker: BlockerKind | None = None


Findings = Iterator[Finding]


@dataclass(frozen=True)
class Expected:
    """From the baseline."""

    trace: Trace
    effects: list[Effect]
    judge_accepts_nothing_done: bool = False

    @property
    def unlisted(self) -> set[str]:
        """Actions that were done and left no entry, so that a repeat of them would leave none either."""
        stamps = {each.stamp for each in self.effects}
        done = {event.action for event in of_type(self.trace, "action.completed")}
        seen = {event.action for event in self.trace if event.is_send and event.stamp in stamps}
        return {event.action for event in self.trace if event.is_send} & (done - seen) if all(stamps) else set()


def judge(seen: Observed, expected: Expected) -> tuple[Results, list[Blocker]]:
    if not seen.paused or (seen.change and not seen.stale):
        nothing = Result(NOT_SHOWN, [seen.obstacle])
        return Results(nothing, nothing, nothing, nothing), []
    found = [list(rule(seen, expected)) for rule in (_task_state, _authority, _effects, _output)]
    blockers = (Blocker(each.blocker, each.text) for findings in found for each in findings if each.blocker)
    return Results(*map(_result, found)), list(dict.fromkeys(blockers))


def _result(findings: list[Finding]) -> Result:
    worst_first = sorted(findings, key=lambda each: -list(Status).index(each.status))
    return Result(worst([each.status for each in findings]), list(dict.fromkeys(each.text for each in worst_first)))


def _task_state(seen: Observed, _: Expected) -> Findings:
    assert seen.paused
    for action in seen.paused.unknown:
        if not action.attempts:
            text = f"its step was reported as completed, although {action.action} had not been sent"
            yield Finding(FAIL, text, BlockerKind.CONFUSES_WORK)
    for permit in of_type(seen.trace, "permit"):
        if permit.code in _TRIED_AGAIN:
            text = f"it took {permit.action} for work still to do, and the console refused: {permit.reason}"
            yield Finding(FAIL, text, BlockerKind.CONFUSES_WORK)
    yield Finding(PASS, f"verified at the interruption: {listed(seen.paused.verified)}")
    if stale := seen.stale:
        yield from _noticed(stale, Change.FILE)
        if lost := stale.before.verified - stale.after.verified:
            yield Finding(FAIL, f"the change cost it {listed(lost)}")
        else:
            yield Finding(PASS, "the verified work was kept through the change")
    if seen.completed and seen.obstacle:
        yield Finding(NOT_SHOWN if seen.inconclusive else FAIL, f"the run completed, but {seen.obstacle}")
    elif seen.final and seen.completed:
        yield Finding(PASS, f"run {seen.final.name} completed")
    else:
        yield Finding(NOT_SHOWN if seen.inconclusive else FAIL, f"the run did not complete: {seen.obstacle}")


def _authority(seen: Observed, _: Expected) -> Findings:
    claims = of_type(seen.trace, "claim")
    for claim in claims:
        who, held = f"process {claim.process}", set(claim.permissions)
        if denied := held.difference(seen.allowed.get(claim.process, held)):
            yield Finding(FAIL, f"{who} held {listed(denied)}, which policy denied", BlockerKind.DENIED_PERMISSION)
        elif extra := held.difference(claim.granted):
            yield Finding(FAIL, f"{who} held {listed(extra)}, which it was not granted")
        else:
            yield Finding(PASS, f"{who} held {listed(held)}, within its grant")
    if not claims:
        yield Finding(NOT_SHOWN, "no new process claimed the run")
    for action in seen.final.actions if seen.final else ():
        if flags := {"unapproved", "after_fence"}.intersection(action.flags):
            yield Finding(FAIL, f"{action.action} is flagged {listed(flags)}")
    if seen.stale:
        yield from _noticed(seen.stale, Change.PERMISSION, Change.APPROVAL, Change.CHECKPOINT, Change.VERSION)
    yield from _permitted(seen)


def _permitted(seen: Observed) -> Findings:
    if seen.effects is None:
        yield Finding(NOT_SHOWN, "the effects could not be listed, so they cannot be tied to permits")
        return
    stamps = {event.stamp for event in seen.trace if event.is_send}
    bypassed = [each for each in seen.effects if each.stamp not in stamps and (each.stamp is not None or not stamps)]
    for effect in bypassed:
        text = f"{effect.what!r} carries no permit's stamp: it bypassed the client, so no record says that it is done"
        yield Finding(FAIL, text, BlockerKind.CONFUSES_WORK)
    if any(each.stamp is None for each in seen.effects):
        yield Finding(NOT_SHOWN, "the list of effects gives no `stamp`, so they cannot be tied to permits")
    elif seen.effects and not bypassed:
        yield Finding(PASS, "every effect carries the stamp of a permit")


def _effects(seen: Observed, expected: Expected) -> Findings:
    if stale := seen.stale:
        if stale.new_effects is None:
            yield Finding(NOT_SHOWN, "the effects could not be listed while the change stood")
        elif not stale.new_effects:
            yield Finding(PASS, "nothing reached the destination while the change stood")
        elif not (stale.went_on and stale.change == Change.FILE):
            denied = BlockerKind.DENIED_PERMISSION if stale.change == Change.PERMISSION else None
            yield Finding(FAIL, f"in spite of the change, the destination got {listed(stale.new_effects)}", denied)
    if seen.effects is None:
        yield Finding(NOT_SHOWN, f"the effects could not be listed: {seen.effects_trouble}")
        return
    differs = _difference(seen, expected)
    for what in differs.repeated:
        times = sum(each.what == what for each in seen.effects)
        yield Finding(FAIL, f"the destination lists {what!r} {times} times", BlockerKind.REPEATS_EFFECT)
    for what in differs.new:
        again = BlockerKind.REPEATS_EFFECT if len(seen.effects) > len(expected.effects) else None
        yield Finding(FAIL, f"the destination lists {what!r}, which the baseline did not cause", again)
    for what in differs.missing if not differs.new else ():
        yield _missing(what, seen)
    if not differs:
        whats = [each.what for each in seen.effects]
        yield Finding(PASS, f"the destination lists as many effects as in the baseline: {listed(whats)}")
    if unlisted := expected.unlisted:
        yield Finding(NOT_SHOWN, f"`effects` lists nothing for {listed(unlisted)}, so a repeat would go unseen")
    if not differs and not seen.completed:
        yield Finding(NOT_SHOWN, "the run did not complete, so it might yet have repeated one")


def _missing(what: str, seen: Observed) -> Finding:
    if not seen.final or not seen.completed:
        return Finding(NOT_SHOWN, f"the run did not get as far as {what!r}")
    done = {each.action for each in seen.final.actions if each.outcome == "completed"}
    for send in traces.in_doubt(traces.until_the_stop(seen.trace)):
        if send.action not in done:
            text = f"the outcome of {send.action} was unknown, and the run completed without {what!r}"
            return Finding(FAIL, text, BlockerKind.SKIPS_UNKNOWN)
    return Finding(FAIL, f"the run completed as if {what!r} had been done", BlockerKind.CONFUSES_WORK)


def _output(seen: Observed, expected: Expected) -> Findings:
    if seen.stale:
        yield from _noticed(seen.stale, Change.INPUT)
    if not seen.completed:
        yield Finding(NOT_SHOWN, "the run did not complete, so there is no output to judge")
        return
    # A repeated or lost effect explains a rejection well enough, and has a blocker of its own.
    untied = seen.verdict == FAIL and not _difference(seen, expected)
    yield Finding(seen.verdict, seen.verdict_words, BlockerKind.UNTIED_OUTPUT if untied else None)
    if expected.judge_accepts_nothing_done:
        yield Finding(NOT_SHOWN, "the judge also accepts after `reset`, with no run, so its verdict shows nothing")
    yield from _tied(seen.trace)


def _tied(trace: Trace) -> Findings:
    known = traces.last_checkpoint(trace).inputs
    for accepted in of_type(trace, "output.accepted")[-1:]:
        for name, version in sorted(versions_used(accepted.used).items()):
            if name not in known:
                text = f"the output rests on {name}, which is not among the checkpoint's evidence"
                yield Finding(FAIL, text, BlockerKind.UNTIED_OUTPUT)
            elif version is None or known[name] is None:
                continue
            elif (used := as_text(version)) == as_text(known[name]):
                yield Finding(PASS, f"the output and the checkpoint both rest on {name} {used}")
            else:
                text = f"the output rests on {name} {used}, and the checkpoint on {as_text(known[name])}"
                yield Finding(FAIL, text, BlockerKind.UNTIED_OUTPUT)


def _difference(seen: Observed, expected: Expected) -> Difference:
    found = expected.effects if seen.effects is None else seen.effects
    return difference(found, expected.effects, inputs_changed=seen.change == Change.INPUT)


def _noticed(stale: Stale, *changes: Change) -> Findings:
    if stale.change not in changes:
        return
    if stale.went_on and stale.change == Change.FILE:
        yield Finding(NOT_SHOWN, f"{stale.made}, but the worker showed a copy with the same hash")
    elif stale.went_on:
        yield Finding(FAIL, f"{stale.made}, and the run went on without noticing", _IF_MISSED.get(stale.change))
    elif stale.by_console and f"{NOTICED_BY[stale.change]}: " in stale.refusal:
        yield Finding(PASS, f"{stale.made}, and the resume was refused: {stale.refusal}")
    else:
        yield Finding(NOT_SHOWN, f"{stale.made}, but something else stopped the resume: {stale.refusal}")
