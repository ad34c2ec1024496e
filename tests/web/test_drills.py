import pytest

from recovery.domain.drills.report import Change
from recovery.domain.errors import Refused
from recovery.models import Release
from recovery.selectors.drills import statement_for
from recovery.services import releases, tokens
from tests.api.callers import Caller, Callers
from tests.support.drills import BEFORE_SEND, Drilling
from tests.support.journals import Journal, interrupted
from tests.web.visitors import Page, Visitor, address

SIGN = "Sign the release"


@pytest.fixture
def drilling(world):
    world.policy()
    opener = Caller(Callers(world).token("drill"))
    return lambda **options: Drilling(opener, **options)


def trial_page(visitor, drill, number=1):
    return Page(visitor, visitor.client.get(f"/drills/{drill.pk}/trials/{number}/"))


def sign(actor, drill):
    return releases.sign_release(actor=actor, drill=drill, seen=statement_for(drill).digest)


def test_the_pages_show_boundaries_against_results_and_a_trial_beside_the_baseline(drilling, operator):
    assert "No drill has reported" in operator.open("drills").text
    drill = drilling().finish({}, {"change": Change.VERSION, "effects": "fail", "blocker": "repeats_effect"})
    for page in (operator.open("drills"), operator.open("drill", drill)):
        assert "Task stateExecution authorityExternal effectsAccepted output" in page.text
        assert "Before sending (issue_refund) Not drilled: it was not chosen".lower() in page.text.lower()
        assert ("1 trial passed, 1 failed" in page.text, "It repeats an effect" in page.text) == (True, True)
    trial = trial_page(operator, drill)
    assert ("Tokens200300+100" in trial.text, trial.text.count("PRIVATE sent the refund")) == (True, 2)
    assert trial_page(operator, drill, 3).status == 404


def test_a_drill_without_a_report_says_so(drilling, operator):
    running = drilling()
    assert "It is running" in operator.open("drill", running.id).text
    running.caller.send(f"drills/{running.id}/abandon", {"reason": "the baseline failed"})
    assert "The baseline failed" in operator.open("drill", running.id).text


def test_evidence_is_hidden_without_the_permission_and_another_workflows_drill_altogether(world, drilling, auditor):
    drill = drilling().finish({"blocker": "repeats_effect"})
    pages = [auditor.open("drills"), auditor.open("drill", drill), trial_page(auditor, drill)]
    assert [(page.status, "PRIVATE" in page.html) for page in pages] == [(200, False)] * 3
    outsider = Visitor(world.outsider)
    assert (outsider.open("drill", drill).status, "refunds" in outsider.open("drills").text) == (404, False)


def test_an_approver_signs_a_narrow_release_which_is_logged_and_exported(world, drilling, approver, auditor):
    drill = drilling().finish({}, {"change": Change.VERSION}, {"change": Change.FILE, "effects": "not_shown"})
    assert auditor.client.get(address("export_release", drill)).status_code == 404
    unsigned = approver.open("drill", drill)
    assert "Signed by approver" in unsigned.press(SIGN, reason="<b>For March</b>").text
    entry, statement = world.last_entry(), Release.objects.get().statement
    assert (entry.kind, entry.actor, entry.workflow) == ("release.signed", "approver", "refunds")
    assert (entry.detail["statement_digest"], statement.checkpoints) == (statement.digest, ["langgraph"])
    untested = {gap.what: gap.reason for gap in statement.untested}
    assert untested[BEFORE_SEND.words] == "it was not chosen"
    assert "not shown" in untested["a workspace file is lost during the pause"]
    assert len(untested) == 1 + 6 + 5, "one boundary, the kinds that the baseline lacked, and the other changes"
    exported = auditor.open("export_release", drill)
    assert all(each in exported.text for each in (*untested, "<b>For March</b>", statement.digest))
    assert not [given for _, given in exported.elements if {"src", "href"} & given.keys()]
    assert ("PRIVATE" in exported.html, unsigned.press(SIGN).status, Release.objects.count()) == (False, 409, 1)


@pytest.mark.parametrize(
    "trial", [{"blocker": "skips_unknown"}, {"effects": "fail"}, {"effects": "not_shown"}, {"interrupted": False}]
)
def test_nobody_signs_for_a_drill_that_did_not_pass_whatever_it_calls_itself(world, drilling, approver, trial):
    drill = drilling().finish(trial)
    assert SIGN not in approver.open("drill", drill).buttons
    assert (
        approver.client.post(address("sign_release", drill), {"seen": statement_for(drill).digest}).status_code == 409
    )
    assert (Release.objects.exists(), world.last_entry().refused) == (False, True)


def test_only_an_approver_in_person_signs_and_only_what_they_read(world, drilling, approver):
    drill = drilling().finish()
    secret = tokens.add_token(actor=world.admin, name=world.approver.name, kind="user")
    for actor in (tokens.recognise(secret).actor, world.operator, world.admin, world.outsider):
        with pytest.raises(Refused) as refusal:
            sign(actor, drill)
        assert refusal.value.code == "forbidden"
    assert (approver.open("drill", drill).press(SIGN, seen="other").status, Release.objects.exists()) == (409, False)


def test_a_later_failure_stops_a_signature_and_marks_one_that_was_given(world, drilling, approver):
    signed, unsigned = drilling().finish(), drilling().finish()
    sign(world.approver, signed)
    drilling().finish({"blocker": "repeats_effect"})
    assert "came later, and failed" in approver.open("export_release", signed).text
    assert SIGN not in approver.open("drill", unsigned).buttons
    assert SIGN in approver.open("drill", drilling().finish()).buttons


def test_leaving_out_the_trial_that_failed_does_not_clear_it(drilling, approver):
    drilling().finish({}, {"change": Change.INPUT, "blocker": "untied_output"})
    partial = approver.open("drill", drilling().finish())
    assert (SIGN in partial.buttons, "failed change-input, and none has passed it" in partial.text) == (False, True)
    drilling().finish({"change": Change.INPUT})
    assert SIGN in approver.open("drill", drilling().finish()).buttons


def test_a_stuck_runs_page_says_whether_its_version_and_boundary_were_drilled(world, drilling, operator):
    run = world.load(interrupted().dispatched())
    drilling(version="2").finish()
    assert "Version 3 was never drilled" in operator.open("run", run).text
    drill = drilling().finish()
    text = operator.open("run", run).text
    assert f"after the effect and before its receipt (issue_refund) Passed in drill {drill.pk}" in text
    assert "before sending (issue_refund) Never drilled" in text
    assert "Was this drilled" not in operator.open("run", world.load(interrupted("done").add("run.completed"))).text


@pytest.mark.parametrize(
    ("journal", "words"),
    [
        (interrupted().planned(), "before the permit (issue_refund)"),
        (interrupted().planned().approval("requested"), "while waiting for an approval (issue_refund)"),
        (interrupted().dispatched().completed().checkpoint("cp-2"), "after the receipt (issue_refund)"),
        (interrupted().add("output.accepted"), "after the output is accepted"),
        (Journal().started().checkpoint(evidence=[{"name": "order", "version": "1"}]), "after reading sources"),
        (Journal().started().checkpoint(artifacts=[{"path": "a", "sha256": "ab"}]), "after writing an artifact"),
    ],
)
def test_a_runs_boundary_is_read_from_its_records(world, drilling, operator, journal, words):
    drilling().finish()
    assert f"It stopped {words} Never drilled" in operator.open("run", world.load(journal)).text


def test_a_drills_run_is_marked_and_offers_no_decision(world, drilling, both):
    drill = drilling()
    page = both.open("run", drill.trial().killed(world))
    assert f"This run belongs to drill {drill.id}" in page.text
    assert not {"Resume", "Abandon the run"} & page.buttons.keys()
    assert "~drill-" not in both.open("queue", "runs").text + both.open("search", q="order-1042").text
