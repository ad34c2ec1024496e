import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from recovery import tasks
from recovery.domain.errors import Refused
from recovery.models import AuditEntry, Run, StoreState, User
from recovery.services import approvals, claims, restores, runs, settling
from tests.support.journals import KEY, LATER, Journal, interrupted
from tests.support.workers import Worker, resumed
from tests.web.visitors import Visitor


@pytest.fixture
def worker(world):
    world.policy()
    restores.fence_if_restored()
    yield Worker(world).start()
    assert world.differences() == []


def restore(world):
    world.clock.shift(1)
    return restores.declare_restore()


def attest(world, run):
    world.clock.shift(1)
    world.do(settling.attest, run, checks=["effects"])


def test_a_store_in_its_own_place_is_left_alone(world, worker):
    assert restores.fence_if_restored() == 0
    assert worker.ask().answer == "go"


def test_a_live_worker_is_refused_and_nothing_goes_on_until_a_person_attests(world, worker):
    assert restore(world) == 1
    assert worker.ask().code == "fenced"
    world.wait(minutes=30)
    assert (world.blockers(worker.run), world.counts()) == ({"effects": "unknown"}, {"stuck_runs": 1})
    with pytest.raises(Refused, match="the store was restored"):
        world.do(runs.resume, worker.run, objective_applies=True)
    with pytest.raises(Refused, match="A restore may have forgotten"):
        world.do(runs.new_run, worker.run)

    attest(world, worker.run)
    second = resumed(world, worker)
    second.claim()
    second.pay()
    world.wait(minutes=30)
    assert "effects" not in world.blockers(worker.run), "the next interruption does not ask again"


def test_each_restore_needs_an_attestation_of_its_own(world, worker):
    restore(world)
    attest(world, worker.run)
    restore(world)
    assert world.blockers(worker.run) == {"effects": "unknown"}


def test_a_refresh_does_not_wash_the_doubt_away(world, worker):
    restore(world)
    world.do(runs.refresh, worker.run)
    second = Worker(world, process="second")
    second.claim(permissions=[])
    second.journal.checkpoint()
    second.send()
    world.wait(minutes=5)
    assert world.blockers(worker.run)["effects"] == "unknown"


def test_a_successor_that_a_worker_starts_by_itself_may_not_act(world, worker):
    restore(world)
    heir = Worker(world, run="heir", process="second")
    heir.journal.started(parent=worker.journal.run).checkpoint()
    heir.send()
    assert heir.ask().code == "restored"
    attest(world, heir.run)
    assert heir.ask().answer == "go"


@pytest.mark.parametrize("abandoned", [False, True])
def test_no_other_run_gets_a_workflow_scoped_key_that_may_have_been_sent(world, worker, abandoned):
    worker.journal.planned(scope="workflow")
    worker.send()
    restore(world)
    if abandoned:
        world.do(runs.abandon, worker.run)
    other = Worker(world, run="other", process="second").start()
    permit = other.ask(scope="workflow")
    assert (permit.code, worker.journal.run in permit.reason) == ("restored", True)
    attest(world, worker.run)
    assert other.ask(scope="workflow").answer == "go"


def test_a_run_that_has_ended_can_be_attested_on_its_page(world, worker):
    worker.journal.add("run.stopped", reason="its state is gone", unrecoverable=True)
    worker.send()
    restore(world)
    world.clock.shift(1)
    assert Visitor(world.operator).open("run", worker.run).press("Attest", reason="Searched the ledger").status == 200
    world.do(runs.new_run, worker.run)


def test_an_outstanding_grant_is_void(world, worker):
    second = resumed(world, worker)
    (offer,) = claims.waiting_grants(sender=second.sender)
    restore(world)
    assert claims.waiting_grants(sender=second.sender) == []
    with pytest.raises(Refused, match="cancelled"):
        second.claim(offer.grant)


def test_an_approval_that_may_have_been_spent_must_be_given_again(world, worker):
    world.policy(tool="approval = true")
    assert worker.ask().answer == "needs_approval"
    world.do(approvals.grant_approval, worker.run, actor=world.approver, key=KEY)
    restore(world)
    attest(world, worker.run)
    assert world.blockers(worker.run) == {"approvals": "fail"}
    world.do(approvals.grant_approval, worker.run, actor=world.approver, key=KEY, renew=True)
    assert world.blockers(worker.run) == {}


def test_policy_resumes_nothing_after_a_restore(world):
    world.policy('resume = "when_ready"')
    run = world.load(interrupted(start=LATER))
    StoreState.objects.create(id=1, place="another server")
    world.clock.shift(300)
    tasks.sweep()
    assert (world.assessment(run).run.grant, world.blockers(run)) == (None, {"effects": "unknown"})


def test_a_forgotten_effect_that_is_imported_is_not_repeated(world, worker):
    forgotten = Journal(start=world.now)
    forgotten.seq = worker.journal.seq
    world.clock.shift(60)
    restore(world)
    world.load(forgotten.dispatched().completed(KEY, "re_found", result={"id": "re_found"}))
    attest(world, worker.run)
    second = resumed(world, worker)
    second.claim()
    assert second.ask().answer == "already_done"


def test_fencing_that_is_cut_short_goes_on_and_marks_each_unfinished_run_once(world, monkeypatch):
    world.policy()
    world.load(
        *(interrupted(run=f"run-{number}") for number in range(5)), Journal("over").started().add("run.completed")
    )
    Client().force_login(User.objects.get(pk=world.operator.user_id))
    monkeypatch.setattr(restores, "RUNS_PER_TRANSACTION", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        real = restores._fence

        def dies_in_the_second_batch(workflow, names, known_until):
            if "run-0" not in names and "run-1" not in names:
                raise KeyboardInterrupt
            real(workflow, names, known_until)

        patch.setattr(restores, "_fence", dies_in_the_second_batch)
        restore(world)
    assert restores.fence_if_restored() > 0
    marked = AuditEntry.objects.filter(kind="run.restored").values_list("run__name", flat=True)
    assert sorted(marked) == sorted(Run.objects.exclude(name="over").values_list("name", flat=True))
    assert (AuditEntry.objects.filter(kind="store.restored").count(), Session.objects.count()) == (1, 0)
