"""Against a fake of the task API of aws-samples/sample-autonomous-cloud-coding-agents."""

import pytest

from recovery.domain.errors import Refused
from recovery.models import Run
from recovery.selectors.runs import view_of
from recovery.services import live, probes, resuming, runs
from tests.support.journals import Journal, policy_text
from tests.support.shop import Shop, serving
from tests.support.workers import Worker

TASK = "order-1042"
PROBE = '[workflows.refunds.orchestrator]\ndestination = "tasks"\npreset = "aws-sample"\n'


class Tasks(Shop):
    """Transitions are conditional on the old status, reads can lag behind them, and finished rows expire."""

    def __init__(self):
        super().__init__()
        self.rows, self.lagging = {TASK: ["RUNNING"]}, 0

    def move(self, old, new, task=TASK):
        if moved := self.rows[task][-1] == old:
            self.rows[task].append(new)
        return moved

    def answer(self, path, headers):
        if self.refusal:
            return *self.refusal, {}
        if not (history := self.rows.get(task := path.removeprefix("/v1/tasks/"))):
            return 404, {}, {"error": {"code": "TASK_NOT_FOUND"}}
        status, self.lagging = history[-2 if self.lagging else -1], max(self.lagging - 1, 0)
        return 200, {}, {"data": {"task_id": task, "status": status}}


@pytest.fixture
def tasks(world):
    with serving(Tasks) as tasks:
        world.policy(text=policy_text('resume = "when_ready"') + PROBE + tasks.toml("tasks"))
        yield tasks
    assert world.differences() == []


@pytest.fixture
def worker(world, tasks):
    return Worker(world).start()


def after(world, seconds):
    """The run's state and blockers, after time has passed and every sweep has done its work."""
    world.wait(seconds=seconds)
    resuming.resume_ready_runs()
    world.ask()
    resuming.resume_ready_runs()
    row = Run.objects.get()
    assert row.stuck == (row.state == "interrupted")
    return row.state


def doubt(world, worker):
    assert world.blockers(worker.run) == {"worker": "unknown"}
    return world.assessment(worker.run).verdict.checks["worker"].reasons[0]


def beat(world, worker):
    world.clock.shift(0.01)
    live.heartbeat(sender=worker.sender, workflow="refunds", run=TASK, epoch=worker.journal.epoch)


@pytest.mark.parametrize("status", ["FAILED", "TIMED_OUT"])
def test_a_run_is_interrupted_only_after_two_reads_some_time_apart(world, tasks, worker, status):
    tasks.move("RUNNING", status)
    assert (after(world, 239), tasks.requests) == ("running", [])
    assert [after(world, 1), after(world, 59), len(tasks.requests)] == ["running", "running", 1]
    assert (after(world, 1), tasks.requests) == ("resuming", [f"/v1/tasks/{TASK}"] * 2)
    after(world, 600)
    assert len(tasks.requests) == 2


def test_check_again_does_not_stand_in_for_the_wait_between_reads(world, tasks, worker):
    tasks.move("RUNNING", "FAILED")
    after(world, 240)
    probes.check_again(actor=world.operator, run=worker.run)
    assert (after(world, 1), len(tasks.requests), after(world, 59)) == ("running", 2, "resuming")


def test_a_worker_that_never_sent_a_heartbeat_gets_its_startup_grace(world, tasks):
    worker = Worker(world)
    worker.journal.add("run.started", workflow_version="3").checkpoint()
    worker.send()
    tasks.move("RUNNING", "FAILED")
    assert (after(world, 359), tasks.requests) == ("running", [])
    assert [after(world, 1), after(world, 60)] == ["running", "resuming"]


def test_success_between_the_two_reads_is_no_interruption(world, tasks, worker):
    assert after(world, 240) == "running"
    tasks.move("RUNNING", "COMPLETED")
    assert after(world, 60) == "completed"


def test_of_two_writers_the_row_decides_and_a_late_heartbeat_does_not_revive_it(world, tasks, worker):
    assert tasks.move("RUNNING", "COMPLETED") and not tasks.move("RUNNING", "FAILED")
    assert after(world, 240) == "completed"
    beat(world, worker)
    assert after(world, 1) == "completed"


def test_a_read_that_lags_behind_the_row_decides_nothing(world, tasks, worker):
    tasks.move("RUNNING", "FAILED")
    tasks.lagging = 1
    assert [after(world, 240), after(world, 60), after(world, 60)] == ["running", "running", "resuming"]


def test_a_worker_suspended_for_an_approval_is_left_alone_until_it_is_cancelled(world, tasks, worker):
    tasks.move("RUNNING", "AWAITING_APPROVAL")
    assert {after(world, 240) for _ in range(4)} == {"running"}
    assert tasks.move("AWAITING_APPROVAL", "CANCELLED") and not tasks.move("AWAITING_APPROVAL", "RUNNING")
    assert after(world, 240) == "closed"


def test_an_answer_as_the_timer_fires_and_the_stale_heartbeat_after_it_queue_nothing(world, tasks, worker):
    tasks.move("RUNNING", "AWAITING_APPROVAL")
    assert {after(world, 240) for _ in range(2)} == {"running"}
    assert tasks.move("AWAITING_APPROVAL", "RUNNING") and not tasks.move("AWAITING_APPROVAL", "FAILED")
    assert [after(world, 240), after(world, 45)] == ["running", "running"]
    beat(world, worker)
    assert (after(world, 60), len(tasks.requests)) == ("running", 3)


def test_a_heartbeat_during_the_second_read_outranks_it(world, tasks, worker, monkeypatch):
    tasks.move("RUNNING", "FAILED")
    after(world, 240)
    probe = probes.probe
    monkeypatch.setattr(probes, "probe", lambda *a, **k: (probe(*a, **k), beat(world, worker))[0])
    assert (after(world, 60), world.assessment(worker.run).run.orchestrator) == ("running", None)
    monkeypatch.undo()
    assert [after(world, 240), after(world, 60)] == ["running", "resuming"], "a new silence needs two new reads"


def test_failed_proves_neither_no_effect_nor_a_stopped_worker(world, tasks, worker):
    worker.ask()
    tasks.move("RUNNING", "FAILED")
    assert [after(world, 240), after(world, 60)] == ["running", "interrupted"]
    assert world.blockers(worker.run) == {"effects": "fail"}
    beat(world, worker)
    assert after(world, 1) == "running"


def test_a_hung_agent_that_still_beats_has_its_action_queued(world, tasks, worker):
    worker.ask()
    for _ in range(4):
        beat(world, worker)
        assert after(world, 200) == "running"
    assert (world.counts(), tasks.requests) == ({"unknown": 1}, [])


@pytest.mark.parametrize("status", ["SUBMITTED", "HYDRATING", "RUNNING", "FINALIZING"])
def test_a_silent_task_that_is_still_active_is_queued_blocked_until_it_fails(world, tasks, worker, status):
    tasks.rows[TASK] = [status]
    assert [after(world, 240), after(world, 60)] == ["running", "interrupted"]
    assert doubt(world, worker) == f"the worker is silent, but the orchestrator says {status}"
    tasks.move(status, "FAILED")
    assert (after(world, 20), "a second read" in doubt(world, worker)) == ("interrupted", True)
    assert after(world, 60) == "resuming"


@pytest.mark.parametrize(
    ("rows", "refusal", "told"),
    [({TASK: ["FAILED"]}, (503, {}), "HTTP 503"), ({}, None, "HTTP 404"), ({TASK: ["PAUSED"]}, None, "status PAUSED")],
)
def test_an_orchestrator_that_cannot_be_read_leaves_the_run_visibly_blocked(world, tasks, worker, rows, refusal, told):
    tasks.rows, tasks.refusal = rows, refusal
    assert {after(world, 240) for _ in range(4)} == {"interrupted"}
    assert told in doubt(world, worker)
    tasks.rows, tasks.refusal = {TASK: ["FAILED"]}, None
    assert [after(world, 60), after(world, 60)] == ["interrupted", "resuming"]


def test_a_read_that_nobody_makes_does_not_hide_the_run(world, tasks, worker):
    world.wait(minutes=5)
    assert (world.counts(), "not been read" in doubt(world, worker)) == ({"stuck_runs": 1}, True)


def test_stopping_the_run_does_not_silence_an_orchestrator_that_says_running(world, tasks, worker):
    after(world, 240)
    world.do(runs.stop, worker.run)
    with pytest.raises(Refused, match="says RUNNING"):
        world.do(runs.resume, worker.run, objective_applies=True)


def test_a_later_epoch_is_the_task_that_claimed_it(world, tasks, worker):
    tasks.move("RUNNING", "FAILED")
    after(world, 240), after(world, 60)
    Worker(world, process="task-2").claim()
    tasks.rows["task-2"] = ["QUEUED"]
    assert (after(world, 360), tasks.requests[-1]) == ("running", "/v1/tasks/task-2")


def test_a_health_sample_changes_nothing(world, tasks, worker):
    after(world, 240), after(world, 60)
    before = view_of(worker.run).version, world.blockers(worker.run)
    for healthy in (True, False):
        world.load(Journal(start=world.now).add("health.sample", component="runtime", healthy=healthy))
        assert (view_of(worker.run).version, world.blockers(worker.run)) == before
