from datetime import timedelta

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.domain.history import damage_of
from recovery.models import Role, StoredRecord
from recovery.selectors.runs import view_of
from recovery.services import runs, settling
from tests.support.journals import KEY, LATER, Journal, interrupted

HAPPENED = Choice(Disposition.HAPPENED, receipt="re_1", result={"id": "re_1"})
DID_NOT = Choice(Disposition.DID_NOT_HAPPEN)
SKIP = Choice(Disposition.SKIP)
UNDONE = Choice(Disposition.UNDONE, reference="rev_1")


@pytest.fixture
def journal():
    return interrupted().dispatched(step="refund")


@pytest.fixture
def run(world, journal):
    world.policy()
    return world.load(journal)


def dispose(world, run, choice, **arguments):
    return world.do(settling.dispose, run, key=KEY, choice=choice, **arguments)


def second(world, proposal, actor=None):
    settling.second(actor=actor or world.approver, proposal=proposal, version=view_of(proposal.run).version)


def test_it_happened_settles_the_action_on_a_persons_word(world, run):
    assert dispose(world, run, HAPPENED) is None
    action = world.action(run)
    assert (action.outcome, action.on_a_persons_word) == ("completed", True)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
    entry = world.last_entry()
    assert (entry.kind, entry.actor, entry.roles) == ("action.disposed", "operator", "operator")
    assert entry.detail["reason"] == "Checked by hand"


@pytest.mark.parametrize(("choice", "outcome"), [(DID_NOT, "not_started"), (SKIP, "skipped")])
def test_doing_again_or_skipping_a_doubt_waits_for_a_second_person(world, run, choice, outcome):
    proposal = dispose(world, run, choice)
    assert world.action(run).outcome == "outcome_unknown"
    second(world, proposal)
    action = world.action(run)
    assert action.outcome == outcome
    assert (action.disposition["by"], action.disposition["seconded_by"]) == ("operator", "approver")
    assert world.last_entry().detail["risk"]
    with pytest.raises(Refused, match="already been answered"):
        second(world, proposal)


def test_nobody_seconds_their_own_decision(world, run):
    both = world.user("both", Role.OPERATOR, Role.APPROVER).actor
    proposal = dispose(world, run, SKIP, actor=both)
    with pytest.raises(Refused, match="someone else"):
        second(world, proposal, both)
    assert world.counts()["proposals"] == 1


def test_a_proposal_cannot_be_seconded_once_the_evidence_has_moved(world, run, journal):
    proposal = dispose(world, run, DID_NOT)
    world.load(journal.completed())
    with pytest.raises(Refused, match="evidence has moved"):
        second(world, proposal)
    settling.decline(actor=world.approver, proposal=proposal, version=view_of(run).version, reason="It has a receipt")
    assert "proposals" not in world.counts()


def test_someone_who_works_alone_confirms_by_typing(world, run):
    world.policy("second_person = false")
    both = world.user("both", Role.OPERATOR, Role.APPROVER).actor
    with pytest.raises(Refused, match="type"):
        dispose(world, run, DID_NOT, actor=both)
    dispose(world, run, DID_NOT, actor=both, confirmation="i accept")
    assert world.action(run).outcome == "not_started"
    assert world.last_entry().detail["self_approved"]


def test_nobody_says_did_not_happen_until_it_can_no_longer_land(world):
    world.policy('action_timeout = "1m"\nstale_after = "10m"')
    run = world.load(interrupted(start=LATER).dispatched())
    world.wait(minutes=2)
    with pytest.raises(Refused, match="may still be sending"):
        dispose(world, run, DID_NOT)
    world.do(runs.stop, run)
    for choice in (DID_NOT, Choice(Disposition.UNDONE, reference="rev_1", again=True)):
        with pytest.raises(Refused, match="could still land until 2026-03-02 09:36:04"):
            dispose(world, run, choice)
    world.wait(minutes=4, seconds=4)
    assert dispose(world, run, DID_NOT)


def test_a_wrong_disposition_is_corrected_by_a_new_one(world, run):
    dispose(world, run, HAPPENED)
    second(world, dispose(world, run, DID_NOT))
    assert (world.action(run).outcome, world.action(run).flags) == ("not_started", {})
    dispose(world, run, UNDONE)
    assert world.action(run).outcome == "compensated"


def test_skipping_what_a_person_said_did_not_happen_keeps_that_settled(world, run):
    second(world, dispose(world, run, DID_NOT))
    assert dispose(world, run, SKIP) is None
    assert (world.action(run).outcome, world.action(run).open_attempts) == ("skipped", [])


def test_an_undone_effect_can_be_done_afresh_without_a_flag(world, run, journal):
    world.load(journal.completed())
    second(world, dispose(world, run, Choice(Disposition.UNDONE, reference="rev_1", again=True)))
    assert world.action(run).outcome == "not_started"
    world.load(journal.resumed().dispatched().completed(receipt="re_2"))
    assert (world.action(run).outcome, world.action(run).flags) == ("completed", {})


def test_a_late_receipt_contradicts_a_person_until_someone_acknowledges_it(world, run, journal):
    second(world, dispose(world, run, DID_NOT))
    world.load(journal.completed())
    assert (world.action(run).outcome, list(world.action(run).flags)) == ("completed", ["contradiction"])
    world.do(settling.acknowledge, run, key=KEY, flag="contradiction")
    assert world.blockers(run) == {}


def test_a_new_cause_raises_an_acknowledged_flag_again(world, run, journal):
    world.load(journal.completed().dispatched().completed(receipt="re_2"))
    world.do(settling.acknowledge, run, key=KEY, flag="duplicate")
    assert "unknown" not in world.counts()
    world.load(journal.dispatched().completed(receipt="re_3"))
    assert list(world.action(run).flags) == ["duplicate"]


@pytest.mark.parametrize(("choice", "outcome"), [(HAPPENED, "completed"), (DID_NOT, "not_started"), (SKIP, "skipped")])
def test_a_claimed_step_with_no_attempt_can_be_settled(world, choice, outcome):
    world.policy()
    run = world.load(Journal().started().planned(step="refund").checkpoint(completed_steps=["refund"]))
    if proposal := dispose(world, run, choice):
        second(world, proposal)
    assert (world.action(run).outcome, world.blockers(run)) == (outcome, {})


def test_an_action_to_do_again_is_owed_once_the_run_is_abandoned(world, run):
    second(world, dispose(world, run, DID_NOT))
    world.do(runs.abandon, run)
    assert list(world.action(run).flags) == ["owed"]
    world.do(runs.new_run, run)
    assert "unknown" not in world.counts()


@pytest.mark.parametrize("who", ["approver", "auditor", "admin", "outsider"])
def test_only_the_workflows_operator_disposes_and_a_refusal_is_logged(world, run, who):
    with pytest.raises(Refused, match="operator role"):
        dispose(world, run, HAPPENED, actor=getattr(world, who))
    assert world.action(run).outcome == "outcome_unknown"
    assert (world.last_entry().refused, world.last_entry().detail["code"]) == (True, "forbidden")


def test_deciding_needs_the_permission_to_see_arguments(world, run):
    with pytest.raises(Refused, match="see arguments"):
        dispose(world, run, HAPPENED, actor=world.user("blind", Role.OPERATOR, sees_arguments=False).actor)


@pytest.mark.parametrize("change", ["record", "policy"])
def test_a_decision_on_evidence_that_has_moved_is_refused(world, run, journal, change):
    seen = view_of(run).version
    world.load(journal.add("usage", turns=1)) if change == "record" else world.policy("retired = true")
    with pytest.raises(Refused, match="changed since you saw it"):
        dispose(world, run, HAPPENED, version=seen)


@pytest.mark.parametrize(
    ("choice", "reason", "cause"),
    [
        (HAPPENED, " ", "give a reason"),
        (Choice(Disposition.HAPPENED), "Seen", "give the receipt"),
        (Choice(Disposition.UNDONE), "Seen", "give a reference"),
        (Choice(Disposition.HAPPENED, "re_1", {"password": "hunter2-hunter2"}), "Seen", "secret"),
    ],
)
def test_an_incomplete_disposition_is_bad_input(world, run, choice, reason, cause):
    with pytest.raises(BadInput, match=cause):
        dispose(world, run, choice, reason=reason)
    assert world.action(run).outcome == "outcome_unknown"


def test_a_secret_in_a_reason_is_masked(world, run):
    dispose(world, run, HAPPENED, reason="Asked with password=hunter2-hunter2")
    assert "hunter2" not in world.last_entry().data + StoredRecord.objects.get(type="action.disposed").data


def test_an_attestation_holds_until_its_facts_change(world):
    world.policy()
    journal = Journal().started().checkpoint(exceptions=[{"error": "Totals differ"}])
    run = world.load(journal)
    world.do(settling.attest, run, checks=["next_action"])
    assert world.blockers(run) == {}
    world.load(journal.checkpoint("cp-2", exceptions=[{"error": "Totals differ"}]))
    assert world.blockers(run) == {"next_action": "unknown"}


def test_nobody_attests_a_failure(world, run):
    with pytest.raises(Refused, match="Only an unknown"):
        world.do(settling.attest, run, checks=["effects"])


def test_repairing_history_takes_a_second_person(world):
    world.policy()
    journal = interrupted().add("usage", turns=1).dispatched(seq=3).add("usage", turns=1, seq=6)
    run = world.load(journal)
    gap, conflict = damage_of(world.assessment(run).run.facts)
    with pytest.raises(BadInput, match="choose the record"):
        world.do(settling.repair_history, run, damage=conflict.id)
    proposals = [
        world.do(settling.repair_history, run, damage=gap.id),
        world.do(settling.repair_history, run, damage=conflict.id, keep=journal.records[3].digest),
    ]
    assert world.blockers(run) == {"history": "fail", "effects": "fail"}
    for proposal in proposals:
        second(world, proposal)
    assert (world.blockers(run), world.counts()) == ({}, {"stuck_runs": 1, "ready": 1})
    assert world.differences() == []


def test_a_window_must_lie_in_the_past(world, run):
    with pytest.raises(BadInput, match="future"):
        settling.set_window(
            actor=world.operator,
            run=run,
            version=view_of(run).version,
            key=KEY,
            since=world.now,
            until=world.now + timedelta(days=1),
        )
