import json

import pytest

from recovery.models import Proposal
from tests.support.journals import Journal, interrupted
from tests.web.visitors import address


@pytest.fixture
def run(world):
    world.policy()
    inputs = {"evidence": [{"name": "order", "version": "7"}], "artifacts": [{"path": "note.txt", "sha256": "ab12"}]}
    return world.load(Journal().started().checkpoint(**inputs).planned(step="refund"))


def state(world, run):
    return world.assessment(run).verdict.state


def test_a_blocked_run_says_why_and_links_to_the_remedy(operator, doubt):
    page = operator.open("run", doubt.run)
    assert page.link("/actions/").startswith(address("action", doubt))
    assert ("Resume" in page.buttons, "It is blocked by effects" in page.text) == (False, True)


@pytest.mark.parametrize(
    ("button", "kind", "after"),
    [
        ("Stop the run", "run.stopped", "interrupted"),
        ("Resume", "run.resumed", "resuming"),
        ("Refresh the run", "run.refreshed", "resuming"),
        ("Start a new run", "run.replaced", "closed"),
        ("Abandon the run", "run.abandoned", "closed"),
    ],
)
def test_a_decision_is_made_once_on_the_version_shown(world, operator, run, button, kind, after):
    page, typed = operator.open("run", run), {"reason": "After the outage", "objective_applies": "on"}
    assert page.press(button, **typed).status == 200
    assert (world.last_entry().kind, world.last_entry().refused, state(world, run)) == (kind, False, after)
    again = page.press(button, **typed)
    assert (again.status, "has changed since" in again.text, "After the outage" in again.text) == (409, True, True)


def test_a_resume_needs_the_word_that_the_objective_applies(world, operator, run):
    assert "Confirm that" in operator.open("run", run).press("Resume").text
    assert state(world, run) == "interrupted"


def test_a_new_run_opens_its_successor_with_the_chain(operator, run):
    page = operator.open("run", run).press("Start a new run", reason="Afresh", name="second/try")
    assert ("second/try (this run)" in page.text, "Claim the grant" in page.buttons) == (True, True)


def test_a_claim_supplies_or_attests_each_item_and_gives_the_decision_file(world, operator, auditor, run):
    page = operator.open("run", run).press("Resume", objective_applies="on")
    page = page.press("Claim the grant", **{"value-evidence-0": "7"})
    assert (page.status, page.element("claim-value-evidence-0")["value"]) == (400, "7")
    typed = {"value-evidence-0": "7", "attested": "workspace-0", "reason": "Same disk"}
    link = page.press("Claim the grant", **typed).link("/claims/")
    assert page.press("Claim the grant", **typed).status == 409
    download = operator.client.get(link)
    assert download["Content-Disposition"] == 'attachment; filename="decision-order-1042.json"'
    assert json.loads(download.content)["actions"][0]["instruction"] == "do"
    assert (auditor.client.get(link).status_code, world.counts()) == (403, {})


def test_all_unknowns_are_attested_on_one_form(world, operator):
    run = world.load(interrupted())
    assert len(world.blockers(run)) > 1
    page = operator.open("run", run)
    assert [page.press("Attest", reason="Asked the team").status for _ in range(2)] == [200, 409]
    assert world.blockers(run) == {}


def test_a_gap_is_declared_lost_by_two_people(world, operator, approver):
    world.policy()
    run = world.load(interrupted().add("usage", tokens=1, seq=5))
    page = operator.open("run", run)
    for _ in range(2):
        page.press("Declare it lost", reason="The disk is gone")
    assert (world.blockers(run), world.counts()["proposals"]) == ({"history": "fail"}, 1)
    approver.open("queue", "proposals").press("Second this decision")
    assert world.blockers(run) == {}


def test_one_of_two_conflicting_records_is_kept(world, operator, approver):
    world.policy()
    journal = interrupted().add("usage", tokens=10).add("usage", tokens=99, seq=3)
    run = world.load(journal)
    page = operator.open("run", run)
    assert page.press("Keep this record", reason="Matches the bill").status == 400
    page.press("Keep this record", reason="Matches the bill", keep=journal.records[-1].digest)
    page = approver.open("proposal", Proposal.objects.get())
    assert "Left out" in page.text
    page.press("Second this decision")
    assert world.assessment(run).run.facts.usage == {"tokens": 99}


def test_an_auditor_exports_the_log_and_each_export_is_logged(auditor, run):
    page = auditor.open("run", run)
    assert set(page.buttons) == {"Sign out", "Close", "Apply filter", "Export recovery log"}
    logs = [json.loads(page.press("Export recovery log").html) for _ in range(2)]
    assert [len(log["decisions"]) for log in logs] == [1, 2]
    assert "Log exported by auditor" in auditor.open("audit").text


def test_the_timeline_goes_by_epoch_and_gives_a_health_samples_age(world, operator):
    journal = interrupted().add("health.sample", component="payments", healthy=True)
    text = operator.open("run", world.load(journal.resumed().add("heartbeat", epoch=2).add("heartbeat", epoch=2))).text
    places = [text.index(words) for words in ("Epoch 1", "was healthy 29 min ago", "Epoch 2", "Last of 2 heartbeats")]
    assert places == sorted(places)


def test_a_long_run_is_paged_with_its_doubt_first(world, operator):
    journal = interrupted()
    for number in range(60):
        journal.dispatched(f"a{number}", arguments={"n": number}).completed(f"a{number}", f"re_{number}")
    run = world.load(journal.dispatched())
    first, last = operator.open("run", run).text, operator.open("run", run, actions=2, events=3).text
    assert ("order_id 1042" in first, "n 59" in first, "Run started" in first) == (True, False, True)
    assert ("order_id 1042" in last, "n 59" in last, "Run started" in last) == (False, True, False)
