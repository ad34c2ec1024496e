import pytest

from recovery.domain.approving import Change, changes_since
from recovery.domain.errors import Refused
from recovery.models import Role
from recovery.services import approvals, runs
from tests.support.journals import ARGUMENTS, KEY, interrupted


@pytest.fixture
def journal():
    return interrupted().planned().approval("requested")


@pytest.fixture
def run(world, journal):
    world.policy(tool="approval = true")
    return world.load(journal)


def answer(world, run, service=approvals.grant_approval, **arguments):
    world.do(service, run, **{"actor": world.approver, "key": KEY, **arguments})


def statuses(world, run):
    return [approval.status for approval in world.action(run).approvals]


def test_a_granted_approval_frees_the_run_until_it_lapses(world, run):
    answer(world, run)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
    world.wait(hours=1)
    assert world.counts() == {"approvals": 1, "expired": 1}


def test_a_page_left_open_past_the_deadline_approves_nothing(world, run):
    world.wait(hours=1)
    with pytest.raises(Refused, match="expired"):
        answer(world, run)
    answer(world, run, renew=True)
    assert statuses(world, run) == ["expired", "granted"]
    assert world.action(run).granted.renews == "ap-1"


def test_renewing_opens_a_request_without_answering_it(world, run):
    world.wait(hours=1)
    answer(world, run, approvals.renew_approval)
    assert (statuses(world, run), world.counts()) == (["expired", "pending"], {"approvals": 1})


def test_a_renewed_approval_does_not_come_back_when_policy_gives_approvals_a_longer_life(world, run, journal):
    answer(world, run)
    world.wait(hours=1)
    answer(world, run, renew=True)
    world.policy('approval_ttl = "1d"', "approval = true")
    assert statuses(world, run) == ["expired", "granted"]
    world.load(journal.wait(minutes=91).dispatched().add("action.not_sent", action=KEY))
    assert (statuses(world, run), world.action(run).outcome) == (["expired", "spent"], "awaiting_approval")
    assert world.differences() == []


def test_the_console_opens_the_first_request_itself(world):
    world.policy(tool="approval = true")
    run = world.load(interrupted().planned())
    assert world.counts() == {"approvals": 1}
    answer(world, run)
    assert world.action(run).outcome == "not_started"


def test_an_approval_covers_only_the_arguments_that_its_approver_saw(world, run, journal):
    answer(world, run)
    world.load(journal.planned(arguments={**ARGUMENTS, "amount_cents": 9400}))
    action = world.action(run)
    assert (statuses(world, run), world.counts()) == (["mismatched"], {"approvals": 1})
    assert changes_since(action, action.request) == [Change("argument amount_cents", 4900, 9400)]


def test_an_approval_covers_one_attempt(world, run, journal):
    answer(world, run)
    world.load(journal.wait(minutes=31).dispatched().add("action.not_sent", action=KEY))
    action = world.action(run)
    assert (statuses(world, run), action.outcome, action.flags) == (["spent"], "awaiting_approval", {})


def test_a_denial_is_an_answer_that_can_be_thought_better_of(world, run):
    answer(world, run, approvals.deny_approval)
    assert (world.action(run).outcome, world.blockers(run)) == ("rejected", {})
    answer(world, run, renew=True)
    assert world.action(run).outcome == "not_started"


def test_a_revoked_approval_blocks_again(world, run):
    answer(world, run)
    answer(world, run, approvals.revoke_approval)
    assert (statuses(world, run), world.blockers(run)) == (["revoked"], {"approvals": "fail"})


def test_a_second_click_grants_nothing_more(world, run):
    answer(world, run)
    with pytest.raises(Refused, match="already approved"):
        answer(world, run, renew=True)


@pytest.mark.parametrize(("name", "email"), [("Finance@Example.com", ""), ("someone", "finance@example.com")])
def test_the_runs_owner_does_not_approve_unless_policy_allows_one_person(world, journal, name, email):
    journal.raw[0]["owner"] = "finance@example.com"
    run, owner = world.load(journal), world.user(name, Role.APPROVER, email=email).actor
    with pytest.raises(Refused, match="someone else"):
        answer(world, run, actor=owner)
    world.policy("second_person = false")
    with pytest.raises(Refused, match="type"):
        answer(world, run, actor=owner)
    answer(world, run, actor=owner, confirmation="I accept")
    assert statuses(world, run) == ["granted"]


def test_an_operator_does_not_approve(world, run):
    with pytest.raises(Refused, match="approver role"):
        answer(world, run, actor=world.operator)


def test_a_successor_inherits_no_approval(world, run):
    answer(world, run)
    successor = world.do(runs.new_run, run)
    world.load(interrupted(successor.name).planned())
    assert (statuses(world, run), world.action(successor).outcome) == (["withdrawn"], "awaiting_approval")
