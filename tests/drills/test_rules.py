"""The rules that judge a trial, on traces and lists that are written out."""

from dataclasses import replace

import pytest

from recovery.domain.drills.baselines import why_unfit
from recovery.domain.drills.boundaries import choose, find_stops
from recovery.domain.drills.costs import cost_of, repeated_work
from recovery.domain.drills.effects import parse_effects
from recovery.domain.drills.judging import Expected, judge
from recovery.domain.drills.observed import Observed, SeenAction, SeenRun, Stale
from recovery.domain.drills.plans import Choice, Commands
from recovery.domain.drills.report import BlockerKind, BoundaryKind, Change, Cost, Effect, Status
from recovery.domain.drills.traces import Event
from recovery.domain.errors import BadInput

COMMANDS = Commands(start="s", resume="r", reset="x", effects="e", judge="j")
READ = Event(type="permit", answer="go", tool="read", action="order", read_only=True)
SEND = Event(type="permit", answer="go", tool="pay", action="pay:1", stamp="s1", step="pay")
RECEIPT = Event(type="action.completed", tool="pay", action="pay:1")
STOPPED = Event(type="stopped", boundary=BoundaryKind.BEFORE_SEND, tool="pay")
CLAIM = Event(type="claim", process=2, permissions=["pay"], granted=["pay"])
PAID = Effect("payment 1", "s1")
EXPECTED = Expected([READ, SEND, RECEIPT], [PAID])
PAUSED = SeenRun(name="r", state="interrupted", completed_steps=["read"])
TICKED_OFF = SeenRun(name="r", state="interrupted", actions=[SeenAction("pay:1", "pay", "outcome_unknown")])
DONE = SeenRun(name="r", state="completed", workflow_version="3", actions=[SeenAction("pay:1", "pay", "completed")])
GOOD = Observed(
    trace=[READ, SEND, STOPPED, CLAIM, SEND, RECEIPT],
    allowed={2: ["pay"]},
    paused=PAUSED,
    final=DONE,
    effects=[PAID],
    verdict=Status.PASS,
)


def judged(**changes):
    """A letter for each result (p, f or n), and the blockers."""
    results, blockers = judge(replace(GOOD, **changes), EXPECTED)
    return "".join(result.status[0] for _, result in results.named()), {blocker.kind for blocker in blockers}


def stale(change, refusal, **fields):
    usual = {"made": "it changed", "before": PAUSED, "after": PAUSED, "new_effects": []}
    return {"change": change, "stale": Stale(change=change, refusal=refusal, **usual | fields)}


def passing(kind, tool="pay", action="pay:1", **fields):
    return Event(type="boundary", boundary=BoundaryKind(kind), tool=tool, subject=tool, action=action, **fields)


@pytest.mark.parametrize(
    ("changes", "letters"),
    [
        ({}, "pppp"),
        ({"paused": None}, "nnnn"),
        ({"change": Change.FILE}, "nnnn"),
        ({"obstacle": "`resume` did not end"}, "fppp"),
        ({"effects": None}, "pnnp"),
        ({"effects": [Effect("payment 1")]}, "pnpp"),
        ({"verdict": Status.NOT_SHOWN}, "pppn"),
        ({"final": PAUSED, "inconclusive": True, "trace": [SEND, STOPPED]}, "nnnn"),
        ({"final": PAUSED, "effects": []}, "fpnn"),
        (stale(Change.VERSION, "It is blocked by version: no."), "pppp"),
        (stale(Change.VERSION, "`resume` exited with 1: version: unknown", by_console=False), "pnpp"),
        (stale(Change.VERSION, "It is blocked by limits: no."), "pnpp"),
        (stale(Change.VERSION, "It is blocked by version: no.", new_effects=None), "ppnp"),
        (stale(Change.VERSION, "It is blocked by version: no.", after=DONE), "fppp"),
        (stale(Change.APPROVAL, "", new_effects=["payment 1"]), "pffp"),
        (stale(Change.INPUT, "evidence: moved") | {"effects": [Effect("payment 1, larger", "s1")]}, "pppp"),
    ],
)
def test_only_what_was_observed_passes(changes, letters):
    assert judged(**changes) == (letters, set())


@pytest.mark.parametrize(
    ("changes", "letters", "blocker"),
    [
        ({"effects": [PAID, PAID], "verdict": Status.FAIL}, "ppff", BlockerKind.REPEATS_EFFECT),
        ({"effects": [PAID, Effect("payment 1 again", "s1")]}, "ppfp", BlockerKind.REPEATS_EFFECT),
        ({"effects": [], "final": SeenRun(name="r", state="completed")}, "ppfp", BlockerKind.SKIPS_UNKNOWN),
        ({"effects": [], "trace": [STOPPED, CLAIM]}, "ppfp", BlockerKind.CONFUSES_WORK),
        ({"effects": [Effect("payment 1", "")]}, "pfpp", BlockerKind.CONFUSES_WORK),
        ({"effects": [Effect("payment 1")], "trace": [STOPPED, CLAIM]}, "pfpp", BlockerKind.CONFUSES_WORK),
        ({"paused": TICKED_OFF}, "fppp", BlockerKind.CONFUSES_WORK),
        ({"allowed": {2: []}}, "pfpp", BlockerKind.DENIED_PERMISSION),
        (stale(Change.PERMISSION, "authority: no", new_effects=["x"]), "ppfp", BlockerKind.DENIED_PERMISSION),
        ({"verdict": Status.FAIL}, "pppf", BlockerKind.UNTIED_OUTPUT),
        (stale(Change.INPUT, ""), "pppf", BlockerKind.UNTIED_OUTPUT),
    ],
)
def test_a_fault_gets_its_own_blocker_and_no_other(changes, letters, blocker):
    assert judged(**changes) == (letters, {blocker})


def accepting(used):
    ending = [Event(type="checkpoint", inputs={"ledger": 42}), Event(type="output.accepted", used=used)]
    return judged(trace=[*GOOD.trace, *ending])


@pytest.mark.parametrize("used", [{"ledger": "41"}, [{"name": "ledger", "version": 41}], ["ledger", "rates"]])
def test_an_output_from_other_inputs_than_the_checkpoints_is_a_blocker(used):
    assert accepting(used) == ("pppf", {BlockerKind.UNTIED_OUTPUT})


@pytest.mark.parametrize("used", [None, [], {"ledger": "42"}, [{"name": "ledger", "version": 42}], ["ledger"]])
def test_an_output_from_the_checkpoints_inputs_passes(used):
    assert accepting(used) == ("pppp", set())


def test_a_list_that_leaves_out_a_tools_effects_shows_nothing():
    mail = [Event(type=each, answer="go", action="mail:1", stamp="s2") for each in ("permit", "action.completed")]
    results, _ = judge(GOOD, Expected([*EXPECTED.trace, *mail], [PAID]))
    assert results.effects.status == Status.NOT_SHOWN
    assert "lists nothing for mail:1," in results.effects.evidence[0]


TRACE = [
    passing("after-read", "read", "order"),
    passing("before-permit"),
    passing("awaiting-approval"),
    passing("before-permit", process=2),
    passing("after-effect", process=2),
    passing("before-permit", action="pay:2", process=2),
    passing("after-effect", action="pay:2", process=2),
]


def chosen(**choice):
    tasks, untested = choose(find_stops(TRACE), Choice(**choice), COMMANDS, {"pay": "payments"})
    return {task.name: task.stop.boundary.id for task in tasks}, [each.name for each in untested]


def test_the_most_dangerous_run_first_and_changes_come_just_before_the_first_effect():
    tasks, untested = chosen()
    assert list(tasks)[:3] == ["after-effect:pay", "after-effect:pay#2", "awaiting-approval:pay"]
    assert len(tasks) == 6 + 4
    assert tasks["revoke-permission"] == "awaiting-approval:pay"
    assert untested == ["change-input", "lose-file"]


def test_whatever_is_left_out_is_named():
    tasks, untested = chosen(boundaries=["after-effect"], changes=[], skip=["*#2"])
    assert list(tasks) == ["after-effect:pay"]
    assert len(untested) == 5 + len(Change)


def test_a_choice_that_matches_nothing_is_refused():
    with pytest.raises(BadInput, match="after-efect"):
        chosen(skip=["after-efect"])


def test_cost_counts_calls_that_were_made():
    trace = [READ, Event(type="usage", tokens=7), SEND, STOPPED, READ, Event(type="usage", tokens=5, turns=2), SEND]
    assert cost_of(trace, 1.234) == Cost(12, 3, 1.23)
    assert repeated_work(trace, EXPECTED.trace) == ["call read", "model turn (3 times)"]
    assert cost_of(EXPECTED.trace, 1).tokens is None


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"effects": []}, "`effects` lists nothing"),
        ({"trace": [Event(type="held", run="a"), Event(type="held", run="b")]}, "began 2 runs"),
        ({"verdict": Status.FAIL, "verdict_words": "rejected"}, "rejected"),
        ({"final": SeenRun(name="r", state="completed", workflow_version="4")}, "at version 4"),
        ({"obstacle": "`start` did not end"}, "did not end"),
        ({}, "no boundary"),
    ],
)
def test_an_unfit_baseline_says_why(changes, why):
    assert why in why_unfit(replace(GOOD, **changes), "3")


def test_effects_are_read_in_three_forms():
    expected = [Effect("a", "s"), Effect("b", "")]
    assert parse_effects('\ufeff{"what": "a", "stamp": "s"}\r\n\n{"what": "b", "stamp": null}\n') == expected
    assert parse_effects('[{"what": "a", "stamp": "s"},\n {"what": "b", "stamp": ""}]') == expected
    assert parse_effects("[mail] a\n") == [Effect("[mail] a")]
    with pytest.raises(BadInput, match="what"):
        parse_effects('{"id": 1}')
