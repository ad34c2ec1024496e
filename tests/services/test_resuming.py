"""Resumes that policy makes with no person."""

from recovery.models import AuditEntry
from recovery.services import claims, resuming, runs
from tests.support.workers import Worker, approve


def test_policy_resumes_a_ready_run_at_most_three_times(world, worker):
    world.policy('resume = "when_ready"')
    for _ in range(5):
        world.wait(hours=1)
        resuming.resume_ready_runs()
    assert AuditEntry.objects.filter(kind="run.resumed", actor="the policy").count() == 3
    assert world.counts() == {"stuck_runs": 1, "ready": 1}


def test_policy_does_not_resume_what_a_person_stopped(world, worker):
    world.policy('resume = "when_ready"')
    world.do(runs.stop, worker.run)
    resuming.resume_ready_runs()
    assert claims.waiting_grants(sender=worker.sender) == []


def test_an_approval_can_resume_a_run_whose_worker_has_exited(world, worker):
    world.policy('resume = "after_approval"', "approval = true")
    worker.ask()
    world.wait(minutes=5)
    approve(world, worker)
    second = Worker(world, process="second")
    assert (second.claim().actions[0].approved, second.ask().answer) == (True, "go")


def test_a_refresh_does_not_undo_a_persons_stop(world, worker):
    world.policy('resume = "when_ready"')
    world.do(runs.stop, worker.run)
    world.do(runs.refresh, worker.run)
    world.wait(hours=2)
    resuming.resume_ready_runs()
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
