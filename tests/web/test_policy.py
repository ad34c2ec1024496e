import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from recovery.models import PolicyVersion, Run
from recovery.readers.policy import parse_policy_text
from recovery.selectors import policy_history, policy_preview
from recovery.selectors.policy import current_policy
from recovery.services import sweeping
from tests.support.journals import Journal, interrupted, policy_text

PAYROLL = '[workflows."pay.roll"]\nversions = ["1"]\n'
ONLY_FOUR = policy_text().replace('["3"]', '["4"]')


def effects(found):
    return {name: [each.run.name for each in listed] for name, listed in found.effects.items()}


def test_a_wrong_text_is_kept_and_its_line_is_shown(admin):
    for button in ("Preview", "Apply policy"):
        page = admin.open("policy").press(button, text='[workflows.refunds]\r\nversoins = ["<b>"]')
        assert (page.status, "Line 2: Unknown key" in page.text or "Line 2: workflows" in page.text) == (400, True)
        assert "versoins = [&quot;&lt;b&gt;&quot;]</textarea>" in page.html
    assert not PolicyVersion.objects.exists()


def test_the_page_shows_what_is_in_force_with_its_defaults(admin):
    page = admin.open("policy").press("Apply policy", text="# Ours" + policy_text('approval_ttl = "2h"'))
    assert ("# Ours" in page.text, 'approval_wait = "2h"' in page.text) == (True, True)
    assert "policy already" in page.press("Apply policy", text=policy_text('approval_ttl = "2h"')).text


def test_several_texts_are_edited_as_one_that_means_the_same(world, service):
    world.policy(text=PAYROLL)
    assert parse_policy_text(policy_history.whole_text(PolicyVersion.objects.last())) == current_policy().rules


def test_the_preview_says_what_applying_then_does_and_stores_nothing(world, admin):
    world.policy()
    world.load(interrupted("old"), interrupted("doubt").dispatched())
    world.load(Journal("new").started(workflow_version="4").checkpoint(workflow_version="4"))
    with CaptureQueriesContext(connection) as queries:
        found = policy_preview.preview(ONLY_FOUR)
    assert all(query["sql"].startswith(("SELECT", "DECLARE")) for query in queries)
    assert effects(found) == {"blocked": ["old"], "freed": ["new"], "shifted": ["doubt"]}
    page = admin.open("policy").press("Preview", text=ONLY_FOUR)
    assert re.search(r'−versions = \["3"\] \+versions = \["4"\] .*Would be blocked 1 run refunds / old', page.text)
    page.press("Apply policy", text=ONLY_FOUR)
    sweeping.catch_up()
    blockers = dict(Run.objects.values_list("name", "blockers"))
    assert (blockers["old"], blockers["new"], "version" in blockers["doubt"]) == ("version", "", True)


def test_the_preview_names_runs_that_would_resume_by_themselves(world):
    world.policy()
    world.load(interrupted())
    assert effects(policy_preview.preview(policy_text('resume = "when_ready"'))) == {"resumed": ["order-1042"]}


def test_the_preview_says_what_it_left_out(world, admin, monkeypatch):
    world.policy()
    world.load(*(interrupted(f"run-{number}") for number in range(6)))
    monkeypatch.setattr(policy_preview, "MOST_RUNS", 3)
    monkeypatch.setattr(policy_preview, "MOST_RECORDS", 2 * Run.objects.first().records.count())
    text = admin.open("policy").press("Preview", text=ONLY_FOUR).text
    assert "not complete" in text
    assert re.findall(r"left out \d+ \w+|Judged \d of \d", text) == [
        "left out 3 more",
        "left out 1 for",
        "Judged 2 of 6",
    ]


def test_a_text_written_against_an_older_policy_is_refused_and_shown_what_moved(world, admin):
    world.policy()
    page = admin.open("policy")
    world.policy("retired = true")
    refused = page.press("Apply policy", text=ONLY_FOUR)
    assert (refused.status, current_policy().rules.workflow("refunds").retired) == (409, True)
    assert ("+retired = true" in refused.text, "−retired = true" in refused.text) == (True, True)
    assert "Policy applied" in refused.press("Apply policy", text=ONLY_FOUR).text


def test_history_shows_who_changed_what_and_opens_an_old_version(world, admin, operator):
    world.policy()
    admin.open("policy").press("Apply policy", text=ONLY_FOUR)
    first, second = PolicyVersion.objects.order_by("id")
    assert f"Version {second.pk} by admin In force" in admin.open("policy_history").text
    assert '−versions = ["3"] +versions = ["4"] The text' in admin.open("policy_version", second).text
    assert "versions = [&quot;3&quot;]\npermissions" in admin.open("policy", **{"from": first.pk}).html
    assert {operator.open("policy_history").status, operator.open("policy_version", first).status} == {403}
    assert operator.client.post("/policy/?preview", {"text": ONLY_FOUR}).status_code == 403
