import json

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import AuditEntry, Comment, Delivery, Presence, SavedFilter, Webhook
from recovery.selectors.runs import view_of
from recovery.services import settling, teamwork
from tests.support.journals import KEY, interrupted
from tests.web.visitors import Visitor, address


def test_a_comment_is_masked_and_logged_and_never_moves_the_version(world, operator, auditor, doubt):
    version, page = view_of(doubt.run).version, operator.open("action", doubt)
    assert "Write the comment first" in page.press("Add comment", text=" ").text
    assert "x" * 2001 in page.press("Add comment", text="x" * 2001).html
    page.press("Add comment", text="<blink>Tried Bearer sk_live_4eC39HqLyjWDarjtT1zdp7dc")
    page.press("Assign to me")
    for seen in (auditor.open("action", doubt), auditor.open("run", doubt.run), auditor.open("audit")):
        assert ("<blink>Tried" in seen.text, "<blink>" in seen.html, "4eC39" in seen.html) == (True, False, False)
    assert view_of(doubt.run).version == version


def test_escalating_assigns_comments_and_announces_once(world, operator, approver, doubt):
    Webhook.objects.create(url="https://hooks.example.com/", events=["item.assigned"])
    page = operator.open("action", doubt).press("Assign", to="approver", text="Billing must look")
    assert "operator escalated it to approver" in page.text
    assert "Assigned to you" in approver.open("action", doubt).text
    teamwork.assign(actor=world.operator, item=doubt, to="APPROVER")
    told = json.loads(Delivery.objects.get().body)["data"]
    assert (told["to"], told["by"], told["escalated"], "Billing" in str(told)) == ("approver", "operator", True, False)
    assert "Not assigned" in approver.open("action", doubt).press("Unassign me").text


def test_only_those_who_work_on_the_workflow_give_or_get_an_item(world, operator, auditor, doubt):
    for name in (world.auditor.name, world.outsider.name, "nobody", "\0"):
        assert operator.open("run", doubt.run).press("Assign", to=name).status == 400
    for route in ("action_assign", "action_comment"):
        assert auditor.client.post(address(route, doubt), {"to": "operator", "text": "Hm"}).status_code == 403
        assert Visitor(world.outsider).client.post(address(route, doubt), {"text": "Hm"}).status_code == 404
    assert (Comment.objects.count(), AuditEntry.objects.filter(kind="item.assigned", refused=False).count()) == (0, 0)


def test_an_assignment_survives_news_and_ends_with_the_work(world, doubt):
    teamwork.assign(actor=world.operator, item=doubt, to="operator")
    run = world.load(interrupted().dispatched().add("action.uncertain", action=KEY))
    assert (world.differences(), run.actions.get().assignee.username) == ([], "operator")
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    assert run.actions.get().assignee is None


def test_others_see_who_has_an_item_open_and_no_get_says_so(world, operator, approver, doubt):
    for route in ("action", "action_here", "action_assign"):
        approver.client.get(address(route, doubt), {"to": "approver"})
    assert (Presence.objects.count(), doubt.run.actions.get().assignee) == (0, None)
    assert "has this open" not in approver.client.post(address("action_here", doubt)).text
    assert "approver also has this open" in operator.open("action", doubt).text
    world.wait(seconds=30)
    assert "has this open" not in operator.open("action", doubt).text


def test_a_filter_follows_a_decision_and_can_be_saved_by_name(world, operator, approver):
    world.policy()
    rows = [world.load(interrupted(f"run-{number}").dispatched()).actions.get() for number in range(3)]
    for row in rows[::2]:
        teamwork.assign(actor=world.operator, item=row, to="operator")
    assert operator.open("queue", "unknown", assignee="no one").html.count('id="row-') == 1
    page = operator.open("queue", "unknown", assignee="operator")
    assert page.press("Save filter", title=" ").status == 400
    page = page.press("Save filter", title="<b>Mine")
    assert ("<b>Mine" in operator.open("home").text, "Mine" in approver.open("home").text) == (True, False)
    page = page.press("Record and open next", disposition="happened", receipt="re_1", reason="Seen")
    assert (page.path, page.html.count('id="row-')) == (address("action", rows[2]), 1)
    approver.client.post(address("forget_filter"), {"id": SavedFilter.objects.get().pk})
    assert SavedFilter.objects.count() == 1
    page.press("Remove saved filter")
    assert SavedFilter.objects.count() == 0


def test_a_filter_that_cannot_be_read_matches_nothing_and_says_why(operator, doubt):
    for query in ({"flag": "purple"}, {"after": "soon"}, {"tool": "\0"}, {"run": "9" * 30}):
        page = operator.open("queue", "unknown", **query)
        assert (page.status, "cannot be read" in page.text, 'id="row-' in page.html) == (400, True, False)


def test_a_stale_decision_says_what_moved_and_who_moved_it(world, operator, doubt):
    page = operator.open("action", doubt)
    other = world.user("dana", "operator").actor
    world.do(settling.dispose, doubt.run, other, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    world.policy('objective = "Refund"')
    refused = page.press("Record and open next", disposition="skip", reason="My own words")
    assert (refused.status, "Disposition by dana" in refused.text, "Policy changed by" in refused.text) == (409, 1, 1)
    assert ("My own words</textarea>" in refused.html, "Action sent" in refused.text) == (True, False)


def test_unassigning_oneself_on_an_old_page_leaves_the_item_with_its_new_holder(world, operator, approver, doubt):
    old = operator.open("action", doubt).press("Assign to me")
    approver.open("action", doubt).press("Assign to me")
    assert "stays with them" in old.press("Unassign me").text
    doubt.refresh_from_db()
    assert doubt.assignee_id == world.approver.user_id
