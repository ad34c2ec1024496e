from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.models import AuditEntry, BulkItem, BulkJob, Proposal, RoleAssignment, Run, StoredRecord
from recovery.services import approvals, runs, settling, teamwork
from recovery.services.bulk import jobs, working
from recovery.services.bulk.operations import Orders
from recovery.web.queues import QUEUES
from tests.support.journals import KEY, START, interrupted

ORDERS = {"reason": "One deploy broke them all"}


def preview(actor, operation, queue):
    rows = list(QUEUES[queue].rows(actor))
    return jobs.preview(actor=actor, operation=operation, kind=QUEUES[queue].kind, rows=rows)


def ids(job):
    return list(job.items.order_by("id").values_list("pk", flat=True))


def start(job, receipts=(), **orders):
    given = dict(zip(ids(job), receipts, strict=False))
    jobs.start(actor=job.user.actor, job=job, chosen=ids(job), orders=Orders(**ORDERS | orders), receipts=given)
    return job


def finish(job):
    while working.do_next_run(job.pk):
        pass
    return list(job.items.order_by("id").values_list("status", flat=True))


def carry_out(actor, operation, queue, **orders):
    return finish(start(preview(actor, operation, queue), **orders))


def two_requests(run="pair"):
    other = {"order_id": "7", "amount_cents": 100}
    return interrupted(run).planned().planned("refund:7", arguments=other)


@pytest.fixture
def doubts(world):
    world.policy()
    return [world.load(interrupted(f"run-{n}").dispatched()) for n in range(2)]


@pytest.fixture
def requests(world):
    world.policy(tool="approval = true")
    return [world.load(interrupted(f"run-{n}").planned()) for n in range(3)]


def granted():
    return StoredRecord.objects.filter(type="approval.granted").count()


def test_lapsed_and_open_requests_are_granted_together(world, requests):
    lapsed = world.load(interrupted("old", start=START - timedelta(hours=3)).planned().approval("requested"))
    assert carry_out(world.approver, "grant", "approvals") == ["done"] * 4
    old, new = world.action(lapsed).approvals
    assert (old.status, new.status, new.renews, new.grant["by"]) == ("expired", "granted", old.id, "approver")
    assert world.differences() == []


def test_a_request_that_expires_after_the_preview_is_not_renewed(world, requests):
    job = preview(world.approver, "grant", "approvals")
    world.wait(hours=2)
    assert (finish(start(job)), granted()) == (["skipped"] * 3, 0)


def test_what_changed_is_skipped_and_what_arrived_is_not_included(world, requests):
    job = preview(world.approver, "grant", "approvals")
    world.load(interrupted("run-1").planned().planned(arguments={"amount_cents": 9400}))
    world.do(approvals.deny_approval, requests[2], world.approver, key=KEY)
    world.load(interrupted("late").planned())
    assert (finish(start(job)), granted()) == (["done", "skipped", "skipped"], 1)
    assert AuditEntry.objects.filter(refused=True).count() == 2


@pytest.mark.parametrize("together", [1, 25])
def test_two_actions_of_one_run_both_go_through(world, monkeypatch, together):
    monkeypatch.setattr(working, "ITEMS_PER_TRANSACTION", together)
    world.policy(tool="approval = true")
    world.load(two_requests())
    assert carry_out(world.approver, "grant", "approvals") == ["done", "done"]


def test_the_jobs_own_moves_do_not_hide_someone_elses(world, monkeypatch):
    monkeypatch.setattr(working, "ITEMS_PER_TRANSACTION", 1)
    world.policy(tool="approval = true")
    run = world.load(two_requests())
    job = start(preview(world.approver, "grant", "approvals"))
    working.do_next_run(job.pk)
    world.do(runs.stop, run)
    assert finish(job) == ["done", "skipped"]


def test_runs_that_share_a_key_do_not_make_each_other_stale(world):
    world.policy()
    world.load(*(interrupted(name).dispatched(scope="workflow") for name in ("first", "second")))
    assert carry_out(world.operator, "abandon", "stuck_runs") == ["done", "done"]


def test_a_doubled_start_or_message_repeats_nothing(world, requests):
    job = preview(world.approver, "grant", "approvals")
    working.work_on(job.pk)
    assert granted() == 0
    for _ in range(2):
        finish(start(job))
        working.work_on(job.pk)
    assert (granted(), AuditEntry.objects.filter(kind="bulk.started").count()) == (3, 1)


def test_workers_that_race_decide_each_item_once(transactional_db, world, requests):
    def work(pk):
        try:
            while working.do_next_run(pk):
                pass
        finally:
            connection.close()

    job = start(preview(world.approver, "grant", "approvals"))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [job.pk] * 3))
    assert (finish(job), granted(), AuditEntry.objects.filter(refused=True).count()) == (["done"] * 3, 3, 0)


@pytest.mark.parametrize("death", [SystemExit, OperationalError])
def test_a_worker_that_dies_after_deciding_loses_and_repeats_nothing(world, requests, death):
    def die_at_the_result(execute, sql, *rest):
        if sql.startswith('UPDATE "recovery_bulkitem" SET "status"'):
            raise death
        return execute(sql, *rest)

    job = start(preview(world.approver, "grant", "approvals"))
    working.do_next_run(job.pk)
    with connection.execute_wrapper(die_at_the_result), pytest.raises(death):
        working.work_on(job.pk)
    assert (granted(), working.wake_due_jobs()) == (1, [])
    world.wait(seconds=30)
    assert [working.wake_due_jobs() for _ in range(2)] == [[job.pk], []]
    assert (finish(job), granted()) == (["done"] * 3, 3)


def test_an_item_that_fails_holds_up_no_other(world, requests):
    job = start(preview(world.approver, "grant", "approvals"))
    BulkItem.objects.filter(pk=ids(job)[0]).update(sight="torn")
    assert finish(job) == ["failed", "done", "done"]


def test_roles_are_read_again_as_the_job_goes(world, requests):
    job = start(preview(world.approver, "deny", "approvals"))
    working.do_next_run(job.pk)
    RoleAssignment.objects.filter(user=job.user).delete()
    assert finish(job) == ["done", "refused", "refused"]
    assert (world.last_entry().refused, world.last_entry().actor) == (True, "approver")


def test_stopping_keeps_what_is_done(world, requests):
    job = start(preview(world.approver, "grant", "approvals"))
    working.do_next_run(job.pk)
    with pytest.raises(Refused, match="Only the person"):
        jobs.stop(actor=world.operator, job=job)
    jobs.stop(actor=world.approver, job=job)
    assert (finish(job), granted()) == (["done", "left_out", "left_out"], 1)


def test_an_owner_cannot_approve_in_bulk_either(world, requests):
    job = preview(world.user("support", "approver").actor, "grant", "approvals")
    assert all("The run acts for you" in jobs.sight_in(item).refusal for item in job.items.all())
    with pytest.raises(BadInput, match="at least one"):
        start(job)


def test_risky_dispositions_become_proposals_that_another_person_seconds(world, doubts):
    both = world.user("both", "operator", "approver").actor
    assert carry_out(both, "skip", "unknown", confirmation="I accept") == ["proposed"] * 2
    assert {world.action(run).outcome for run in doubts} == {"outcome_unknown"}
    assert finish(preview(both, "second", "proposals")) == ["refused"] * 2
    assert carry_out(world.approver, "second", "proposals") == ["done"] * 2
    assert {world.action(run).outcome for run in doubts} == {"skipped"}


def test_two_doubts_of_one_run_are_both_proposed_and_both_seconded(world):
    world.policy()
    world.load(interrupted().dispatched().dispatched("refund:7", arguments={"order_id": "7"}))
    assert carry_out(world.operator, "did_not_happen", "unknown") == ["proposed"] * 2
    assert carry_out(world.approver, "second", "proposals") == ["done"] * 2


def test_someone_who_works_alone_confirms_by_typing(world, doubts):
    world.policy("second_person = false")
    job = preview(world.user("both", "operator", "approver").actor, "did_not_happen", "unknown")
    with pytest.raises(Refused, match="I accept"):
        start(job)
    assert finish(start(job, confirmation="I accept")) == ["done"] * 2
    assert world.last_entry().detail["self_approved"]


def test_a_proposal_made_after_the_preview_is_not_replaced(world, doubts):
    job = preview(world.operator, "undone", "unknown")
    world.do(settling.dispose, doubts[0], key=KEY, choice=Choice(Disposition.SKIP))
    assert finish(start(job, reference="T-1")) == ["skipped", "done"]
    assert Proposal.objects.get().status == "open"


def test_each_action_needs_a_receipt_of_its_own(world, doubts):
    job = preview(world.operator, "happened", "unknown")
    for receipts in (["re_1", " RE_1 "], ["re_1"]):
        with pytest.raises(BadInput, match="receipt"):
            start(job, receipts)
    assert finish(start(job, ["re_1", "re_2"])) == ["done"] * 2
    assert [world.action(run).receipts[0].value for run in doubts] == ["re_1", "re_2"]


def test_only_the_chosen_flags_are_acknowledged(world):
    world.policy(tool="approval = true")
    run = world.load(interrupted().dispatched().completed().dispatched().completed(receipt="re_2"))
    assert set(world.action(run).flags) == {"duplicate", "unapproved"}
    other = world.load(interrupted("other").dispatched().completed())
    assert carry_out(world.operator, "acknowledge", "unknown", choices=["duplicate"]).count("left_out") == 1
    assert set(world.action(run).flags) == set(world.action(other).flags) == {"unapproved"}
    world.load(interrupted("third").dispatched().completed().dispatched().completed(receipt="re_2"))
    assert carry_out(world.operator, "acknowledge", "unknown", choices=["duplicate", "unapproved"]) == ["done"] * 3
    assert "unknown" not in world.counts()


def test_attested_runs_are_resumed_and_blocked_ones_are_not(world):
    world.load(interrupted("a"), interrupted("b"), interrupted("doubt").dispatched())
    assert carry_out(world.operator, "attest", "stuck_runs", choices=["version", "authority"]) == ["done"] * 3
    job = preview(world.operator, "resume", "stuck_runs")
    with pytest.raises(BadInput, match="objective"):
        start(job)
    assert finish(start(job, objective_applies=True)) == ["done", "done", "refused"]
    assert set(Run.objects.exclude(state="resuming").values_list("name", flat=True)) == {"doubt"}


@pytest.mark.parametrize(
    ("operation", "state"), [("refresh", "resuming"), ("new_run", "closed"), ("abandon", "closed")]
)
def test_decisions_on_runs_reach_each_run(world, doubts, operation, state):
    assert carry_out(world.operator, operation, "stuck_runs") == ["done"] * 2
    assert {world.assessment(run).verdict.state for run in doubts} == {state}


def test_an_item_that_someone_took_meanwhile_is_not_assigned_away(world, doubts):
    job = preview(world.operator, "assign", "stuck_runs")
    teamwork.assign(actor=world.approver, item=doubts[0], to="approver")
    assert finish(start(job, to="operator")) == ["skipped", "done"]
    assert [run.assignee.username for run in Run.objects.order_by("id")] == ["approver", "operator"]


def test_a_secret_in_the_reason_is_never_stored(world, doubts):
    world.policy('secret_patterns = ["hush-[0-9]+"]')
    start(preview(world.operator, "abandon", "stuck_runs"), reason="It used hush-123")
    assert "It used [masked]" in BulkJob.objects.get().orders


def test_old_previews_and_results_are_dropped(world, doubts):
    preview(world.operator, "abandon", "stuck_runs")
    carry_out(world.operator, "abandon", "stuck_runs")
    for days, left in ((2, 1), (30, 0)):
        world.wait(days=days)
        working.wake_due_jobs()
        assert BulkJob.objects.count() == left
