import json

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.services import downloads, handoff, runs, settling
from tests.support.journals import KEY, LATER, Journal, interrupted


@pytest.fixture
def journal():
    inputs = {"evidence": [{"name": "order", "version": "7"}], "artifacts": [{"path": "note.txt", "sha256": "ab12"}]}
    return Journal().started().checkpoint(**inputs).planned(step="refund")


@pytest.fixture
def run(world, journal):
    world.policy()
    return world.load(journal)


def resume(world, run, **arguments):
    world.do(runs.resume, run, **{"objective_applies": True, **arguments})


def claim(world, run, **arguments):
    return world.do(handoff.claim_by_hand, run, **(arguments or {"attested": ["evidence-0", "workspace-0"]}))


def state(world, run):
    return world.assessment(run).verdict.state


def test_a_resume_issues_one_grant_and_leaves_the_queue(world, run):
    resume(world, run)
    assert (state(world, run), world.counts()) == ("resuming", {})
    with pytest.raises(Refused, match="waiting to be claimed"):
        resume(world, run)


def test_a_resume_needs_a_ready_verdict_and_the_operators_word(world, run, journal):
    with pytest.raises(Refused, match="objective still applies"):
        resume(world, run, objective_applies=False)
    world.load(journal.dispatched())
    with pytest.raises(Refused, match="effects: issue_refund refund:1042 was sent and has no receipt"):
        resume(world, run)


def test_an_expired_grant_returns_the_run_to_the_queue(world, run):
    resume(world, run)
    world.wait(hours=1)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
    with pytest.raises(Refused, match="expired"):
        claim(world, run)


def test_a_claim_hands_the_run_off_until_its_next_epoch_is_imported(world, run, journal):
    resume(world, run)
    download = downloads.decision_file(actor=world.operator, claim=claim(world, run))
    decision = json.loads(download.content)
    assert [(each["action"], each["instruction"]) for each in decision["actions"]] == [(KEY, "do")]
    assert (decision["permissions"], decision["first_record"]["epoch"]) == (["payments.refund"], 2)
    world.wait(hours=2)
    assert world.counts() == {}
    with pytest.raises(Refused, match="handed off"):
        claim(world, run)
    world.load(journal.wait(hours=1).resumed().dispatched().completed().add("run.completed"))
    assert (state(world, run), world.action(run).flags, world.counts()) == ("completed", {}, {})


def test_each_deferred_item_is_supplied_or_attested(world, run):
    resume(world, run)
    with pytest.raises(BadInput, match=r"note\.txt"):
        claim(world, run, supplied={"evidence-0": "7"})
    assert claim(world, run, supplied={"evidence-0": " 7", "workspace-0": "AB12"})


def test_a_changed_input_fails_the_claim_and_the_failure_is_kept(world, run):
    resume(world, run)
    with pytest.raises(Refused, match="order is 8"):
        claim(world, run, supplied={"evidence-0": "8"}, attested=["workspace-0"])
    assert (world.blockers(run), world.counts()) == ({"evidence": "fail"}, {"stuck_runs": 1})
    assert world.last_entry().refused


def test_authority_is_rebuilt_from_policy_at_the_claim(world, run):
    resume(world, run)
    world.policy(text='[workflows.refunds]\nversions = ["3"]\npermissions = []')
    with pytest.raises(Refused, match=r"payments\.refund"):
        claim(world, run)
    assert world.assessment(run).run.grant.status == "failed"


def test_a_checkpoint_that_nobody_reviewed_fails_the_claim(world, run, journal):
    resume(world, run)
    world.load(journal.checkpoint("cp-2"))
    with pytest.raises(Refused, match="no longer the one that was reviewed"):
        claim(world, run)


def test_taking_a_hand_off_back_leaves_a_doubt(world, run):
    resume(world, run)
    claimed = claim(world, run)
    world.do(runs.stop, run)
    with pytest.raises(Refused, match="void"):
        downloads.decision_file(actor=world.operator, claim=claimed)
    assert world.blockers(run) == {"effects": "unknown"}
    with pytest.raises(Refused, match="may have been applied"):
        world.do(runs.new_run, run)


def test_stopping_fences_a_live_worker_whose_call_is_then_in_doubt(world):
    world.policy()
    journal = interrupted(start=LATER).dispatched()
    run = world.load(journal)
    world.wait(seconds=10)
    world.do(runs.stop, run)
    assert (state(world, run), world.action(run).outcome) == ("interrupted", "outcome_unknown")
    world.load(journal.wait(seconds=20).completed().dispatched("late", arguments={}))
    assert world.blockers(run)["worker"] == "unknown"
    assert (world.action(run).flags, list(world.action(run, "late").flags)) == ({}, ["after_fence"])


def test_a_refresh_is_open_to_a_run_whose_inputs_changed_and_permits_no_effect(world, run, journal):
    world.load(journal.add("fact.observed", name="order", value="8"))
    world.do(runs.refresh, run)
    assert claim(world, run).briefing.permissions == ["orders.read"]


def test_a_new_run_inherits_every_effect_and_doubt(world, run, journal):
    world.load(journal.dispatched().dispatched("other", arguments={}).completed("other", "re_2"))
    successor = world.do(runs.new_run, run)
    assert (successor.name, state(world, run), state(world, successor)) == ("order-1042-2", "closed", "resuming")
    answers = {each.action: (each.instruction, each.receipt) for each in claim(world, successor).briefing.actions}
    assert answers == {KEY: ("wait", None), "other": ("use_result", "re_2")}
    world.do(settling.dispose, successor, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    assert (world.action(run).outcome, world.counts(), world.differences()) == ("completed", {}, [])


def test_a_new_run_does_not_take_another_runs_name(world, run):
    world.load(interrupted("taken"))
    with pytest.raises(Refused, match="already has a run"):
        world.do(runs.new_run, run, name="taken")
    assert state(world, run) == "interrupted"


def test_an_abandoned_runs_doubts_stay_queued(world, run, journal):
    world.load(journal.dispatched())
    world.do(runs.abandon, run)
    assert (state(world, run), world.counts()) == ("closed", {"unknown": 1})


def test_an_action_to_do_again_behind_the_checkpoint_comes_first(world):
    world.policy()
    journal = Journal().started().planned("next", arguments={}).dispatched().add("action.not_sent", action=KEY)
    run = world.load(journal.checkpoint())
    resume(world, run)
    assert [(each.action, each.first) for each in claim(world, run).briefing.actions] == [(KEY, True), ("next", False)]


def test_the_log_is_for_auditors_and_shows_arguments_only_to_those_allowed(world, run, journal):
    world.load(journal.dispatched())
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1", {"amount_cents": 4900}))
    world.do(runs.new_run, run)
    with pytest.raises(Refused, match="auditor role"):
        downloads.export_recovery_log(actor=world.operator, run=run)
    content = downloads.export_recovery_log(actor=world.auditor, run=run).content
    log = json.loads(content)
    assert b"amount_cents" not in content
    assert [each["run"] for each in log["runs"]] == ["order-1042", "order-1042-2"]
    assert log["runs"][0]["actions"][0]["on_a_persons_word"]
    assert [(each["kind"], each["refused"]) for each in log["decisions"]] == [
        ("action.disposed", False),
        ("run.replaced", False),
        ("log.exported", True),
        ("log.exported", False),
    ]
    allowed = world.user("cleared", "auditor", sees_arguments=True).actor
    assert b"amount_cents" in downloads.export_recovery_log(actor=allowed, run=run).content


def test_a_secret_that_is_supplied_at_a_claim_is_compared_and_not_stored(world):
    world.policy()
    run = world.load(Journal().started().checkpoint(verify=[{"name": "api_key", "equals": "hunter2hunter2"}]))
    resume(world, run)
    assert claim(world, run, supplied={"evidence-0": "hunter2hunter2"})
    assert "hunter2" not in "".join(run.records.values_list("data", flat=True)) + world.last_entry().data


def test_an_attestation_that_the_worker_is_gone_ends_when_it_is_heard_again(world):
    world.policy()
    journal = interrupted().add("orchestrator.state", state="running")
    run = world.load(journal)
    world.do(settling.attest, run, checks=["worker"])
    world.load(journal.add("heartbeat").add("orchestrator.state", state="running"))
    assert world.blockers(run) == {"worker": "unknown"}
