import pytest

from tests.support.journals import interrupted
from tests.web.visitors import Visitor


@pytest.fixture
def journal():
    return interrupted().planned().approval("requested")


@pytest.fixture
def row(world, journal):
    world.policy(tool="approval = true")
    return world.load(journal).actions.get()


def statuses(world, row):
    return [approval.status for approval in world.action(row.run).approvals]


def test_the_page_says_what_for_whom_and_until_when(approver, row):
    text = approver.open("approval", row).text
    for words in ('order_id"1042"', "Forsupport", "It has waited 29 min", "Expires in 30 min"):
        assert words in text


def test_approving_twice_grants_once(world, approver, row):
    page = approver.open("approval", row)
    assert [page.press("Approve").status for _ in range(2)] == [200, 409]
    assert statuses(world, row) == ["granted"]


def test_a_page_left_open_past_the_deadline_approves_nothing(world, approver, row):
    page = approver.open("approval", row)
    world.wait(hours=1)
    page = page.press("Approve")
    assert (page.status, "Nothing was approved" in page.text, statuses(world, row)) == (409, True, ["expired"])
    page.press("Approve now")
    assert statuses(world, row) == ["expired", "granted"]


def test_renewing_answers_nothing(world, approver, row):
    world.wait(hours=1)
    page = approver.open("queue", "expired")
    assert [page.press("Renew only").status for _ in range(2)] == [200, 409]
    assert statuses(world, row) == ["expired", "pending"]


def test_a_denial_needs_a_reason(world, approver, row):
    page = approver.open("approval", row)
    assert [page.press("Deny", reason=reason).status for reason in ("", "Too much", "Too much")] == [400, 200, 409]
    assert statuses(world, row) == ["denied"]


def test_a_granted_approval_can_be_revoked(world, approver, row):
    approver.open("approval", row).press("Approve")
    page = approver.open("approval", row)
    assert [page.press("Revoke", reason="Wrong order").status for _ in range(2)] == [200, 409]
    assert statuses(world, row) == ["revoked"]


def test_expired_denied_and_revoked_differ_in_words_and_tone(world, approver, row):
    world.wait(hours=1)
    seen = [approver.open("approval", row)]
    seen[0].press("Approve now")
    approver.open("approval", row).press("Revoke", reason="Wrong order")
    seen.append(approver.open("approval", row))
    seen[1].press("Deny", reason="Paid by hand")
    seen.append(approver.open("approval", row))
    looks = [("Expired 29 min ago", "warn"), ("Revoked by approver", "void"), ("Denied by approver", "bad")]
    for page, (words, tone) in zip(seen, looks, strict=True):
        assert (words in page.text, f'class="verdict {tone}"' in page.html) == (True, True)


def test_arguments_that_changed_behind_the_page_are_shown_and_not_approved(world, approver, row, journal):
    page = approver.open("approval", row)
    world.load(journal.planned(arguments={"order_id": "1042", "amount_cents": 9400}))
    page = page.press("Approve")
    assert (page.status, "Argument amount_cents49009400" in page.text) == (409, True)
    assert "policy was changed" in page.text
    assert not world.action(row.run).granted


def test_invisible_characters_in_arguments_are_spelt_out(world, approver, row, journal):
    world.load(journal.planned(arguments={"to": "zoë\u202e01"}))
    assert r'"zoë\u202e01"' in approver.open("approval", row).text


def test_the_runs_owner_is_told_why_they_cannot_approve(world, row):
    owner = Visitor(world.user("support", "approver").actor)
    page = owner.open("approval", row)
    assert ("Approve" in page.buttons, "The run acts for you" in page.text) == (False, True)
    world.policy("second_person = false", "approval = true")
    page = owner.open("approval", row)
    assert "Type “I accept”" in page.text
    page.press("Approve", confirmation="I accept")
    assert statuses(world, row) == ["granted"]
