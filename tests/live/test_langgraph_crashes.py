"""A LangGraph agent is killed, and a fresh process finishes its run. The ledger shows any repeat."""

import itertools
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.live_agent import POINTS
from tests.live.harness import PATIENT, ROOT
from tests.support.processes import wait_for

KILLED = -signal.SIGKILL
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def warm():
    """Importing LangChain takes seconds, so one process does it and forks every agent."""
    command = [sys.executable, "-u", "-m", "tests.live.langgraph_agents"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, cwd=ROOT, start_new_session=True) as process:
        yield process
        os.killpg(process.pid, signal.SIGKILL)


class Agents:
    def __init__(self, warm, stage):
        self._warm, self.stage = warm, stage
        stage.policy(**PATIENT)

    def call(self, function, env=None, **options):
        """The exit status and the output of a fresh process."""
        log, status = (self.stage.folder / f"{kind}-{next(NUMBERS)}" for kind in ("log", "status"))
        env = {name: value for name, value in self.stage.env.items() if not name.startswith("LANG")} | (env or {})
        order = {"function": function, "options": options, "env": env, "log": str(log), "status": str(status)}
        self._warm.stdin.write(json.dumps(order).encode() + b"\n")
        return int(wait_for(lambda: status.exists() and status.read_text(), "an agent's end")), log.read_text()

    def act(self, verb, order, *, ends=0, **options):
        status, output = self.call("act", verb=verb, order=order, folder=str(self.stage.folder), **options)
        assert status == ends, output
        return output

    def kill(self, order, **options):
        self.act("start", order, ends=KILLED, **options)

    def resume(self, order):
        name = f"order-{order}"
        self.stage.report_gone(name)
        self.stage.resume(name)

    def recover(self, order, **options):
        self.resume(order)
        output = self.act("work", order, **options)
        run = self.stage.run(f"order-{order}")
        assert (run["state"], run["damage"], run["needs_a_person"]) == ("completed", [], False), output
        return output

    def journal(self, order):
        return {"RECOVERY_URL": "", "RECOVERY_JOURNAL": str(self.stage.folder / f"{order}.jsonl")}


@pytest.fixture
def agents(warm, stage):
    return Agents(warm, stage)


@pytest.mark.parametrize(
    ("shape", "points"),
    [
        ({"shape": "agent"}, POINTS),
        ({"shape": "agent", "asynchronous": True}, POINTS[2:]),
        ({"shape": "node"}, POINTS[2:]),
        ({"shape": "node", "asynchronous": True}, ["after-effect"]),
        ({"shape": "task"}, POINTS[2:]),
        ({"shape": "task", "asynchronous": True}, ["after-effect"]),
        ({"shape": "nested"}, ["after-effect"]),
    ],
    ids=lambda given: "-".join(map(str, given.values())) if isinstance(given, dict) else "",
)
def test_a_graph_killed_around_its_refund_pays_exactly_once(agents, shape, points):
    agents.stage.policy(stale_after="10m")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda point: agents.kill(point, kill_at=point, **shape), points))
    # That an effect is absent counts only once its permit has run out, so that point comes last.
    for point in sorted(points, key=lambda point: point == "after-permit"):
        assert len(agents.stage.paid(point)) == (point in ("after-effect", "after-receipt"))
        output = agents.recover(point, **shape)
        (refund,) = agents.stage.paid(point)
        assert refund["id"] in output


def test_without_the_client_the_same_kill_pays_twice(agents):
    agents.act("unprotected", "1", kill_at="after-effect", ends=KILLED)
    agents.act("unprotected", "1")
    assert len(agents.stage.paid("1")) == 2


@pytest.mark.parametrize("gate", ["batched", "per_call"])
def test_an_approved_refund_that_was_killed_is_neither_asked_about_nor_paid_again(agents, gate):
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(agents.kill, "1", kill_at="after-effect", gate=gate)
        agents.stage.approve("order-1")
        killed.result()
    agents.recover("1", gate=gate)
    assert len(agents.stage.paid()) == 1


@pytest.mark.parametrize("moment", [1, 9], ids=["nothing-saved", "midway"])
def test_a_kill_between_the_consoles_checkpoint_and_the_threads_passes_the_claim(agents, moment):
    agents.kill("1", moment=moment)
    agents.recover("1")
    assert len(agents.stage.paid()) == 1


@pytest.mark.parametrize("shape", ["node", "task"])
def test_a_kill_before_or_after_any_save_leaves_a_run_that_goes_on(agents, shape):
    def survives(moment):
        order, env = f"m{moment}", agents.journal(moment)
        options = {"verb": "start", "order": order, "folder": str(agents.stage.folder), "shape": shape}
        status, output = agents.call("act", env, moment=moment, **options)
        if killed := status == KILLED:
            status, output = agents.call("act", env, **options)
        assert status == 0, output
        (refund,) = agents.stage.paid(order)
        assert refund["id"] in output
        return not killed

    assert next(filter(survives, itertools.count(1))) > 8


def test_a_thread_that_someone_else_moved_fails_the_claim_until_it_is_refreshed(agents):
    stage = agents.stage
    agents.kill("1", kill_at="before-permit")
    agents.resume("1")
    agents.act("unprotected", "1")

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(agents.act, "work", "1")
        stage.wait("order-1", state="interrupted")
        stage.decide("order-1", "refresh")
        assert "claim_failed" in worker.result() and "was reviewed" in worker.result()

    agents.recover("1")
    assert len(stage.paid()) == 1


def test_a_decision_file_settles_a_journal_that_is_in_doubt(agents):
    stage, env = agents.stage, agents.journal("1")
    agents.act("start", "1", env=env, kill_at="after-effect", ends=KILLED)
    assert "InDoubt" in agents.act("start", "1", env=env, ends=1)
    journal = (stage.folder / "1.jsonl").read_bytes()
    assert stage.site.request("POST", "/imports", files={"files": ("1.jsonl", journal)}).is_success
    grant = stage.resume("order-1")["grant"]["grant"]
    stage.decide("order-1", "claim")
    decision = stage.folder / "decision.json"
    decision.write_text(json.dumps(stage.site.get(f"/grants/{grant}/decision-file")))

    output = agents.act("apply", "1", env=env, decision=str(decision))

    (refund,) = stage.paid()
    assert refund["id"] in output


def test_the_example_is_killed_and_then_finishes(agents):
    stage = agents.stage
    words = [*stage.options, "--checkpoints", str(stage.folder / "threads.sqlite")]
    assert agents.call("example", words=["start", "1042", "--kill-after-paying", *words])[0] == KILLED
    agents.resume("1042")
    status, output = agents.call("example", words=["work", "--grants", "1", *words])
    (refund,) = stage.paid()
    assert status == 0 and refund["id"] in output
