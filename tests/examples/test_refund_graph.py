"""The real graph, killed for real, recovered through the console's services. The ledger is the judge."""

import signal
import subprocess
import sys

import pytest
import time_machine
from django.utils import timezone

from examples import payments
from examples.demo.policy import first_policy
from examples.demo.processes import ROOT
from examples.refund_graph import main
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Run
from recovery.selectors.runs import view_of
from recovery.services import approvals, downloads, handoff, imports, runs, settling
from tests.support.processes import PATIENCE_SECONDS
from tests.support.world import World


@pytest.fixture
def service(tmp_path):
    with payments.serve(tmp_path / "ledger.sqlite") as service:
        yield service


@pytest.fixture
def world(db, tmp_path, service):
    """Its clock runs, since the agent's process and the ledger keep real time."""
    with time_machine.travel(timezone.now()) as clock:
        world = World(tmp_path, clock)
        world.policy(text=first_policy(service.url))
        yield world


@pytest.fixture
def agent(tmp_path, service):
    return Agent(tmp_path / "agent", service)


class Agent:
    def __init__(self, folder, service):
        folder.mkdir()
        self.folder, self.ledger = folder, service.ledger
        self.options = ["--checkpoints", str(folder / "checkpoints.sqlite"), "--payments", service.url]

    def command(self, *words):
        return main([*map(str, words), *self.options])

    def killed(self, moment, *words):
        command = [sys.executable, "-m", "examples.refund_graph", *words, "--kill", moment, *self.options]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        assert done.returncode == -signal.SIGKILL, done.stderr

    @property
    def paid(self):
        return [(refund["order_id"], refund["amount_cents"]) for refund in self.ledger.refunds()]


def import_files(world, agent):
    (file,) = imports.import_paths(actor=world.operator, paths=[agent.folder]).files
    assert file.error is None, file.error
    return Run.objects.get(workflow="refund-agent", name="order-1042")


def refund_of(world, run):
    (action,) = (each for each in world.assessment(run).actions.values() if each.plan.tool == "issue_refund")
    return action


def rule_that_it_did_not_happen(world, run, key):
    world.wait(minutes=1)
    proposal = world.do(settling.dispose, run, key=key, choice=Choice(Disposition.DID_NOT_HAPPEN))
    settling.second(actor=world.approver, proposal=proposal, version=view_of(run).version)


def hand_off(world, run):
    world.do(settling.attest, run, checks=list(world.blockers(run)))
    world.do(runs.resume, run, objective_applies=True)
    download = downloads.decision_file(actor=world.operator, claim=world.do(handoff.claim_by_hand, run))
    path = world.folder / download.name
    path.write_bytes(download.content)
    return path


def assert_completed_with_one_refund(world, agent):
    run = import_files(world, agent)
    world.ask()
    assessment = world.assessment(run)
    assert agent.paid == [("1042", 4900)]
    assert assessment.verdict.state == "completed"
    assert [(action.outcome, list(action.flags)) for action in assessment.actions.values()] == [("completed", [])] * 2
    assert (world.counts(), world.differences()) == ({}, [])


@pytest.mark.parametrize("gate", [[], ["--gate"]], ids=["no gate", "gate"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_killed_refund_is_paid_exactly_once(world, agent, capsys, moment, gate):
    agent.killed(moment, "run", "1042", "--approve", *gate)
    run = import_files(world, agent)
    key = refund_of(world, run).key
    assert (refund_of(world, run).outcome, len(agent.paid)) == ("outcome_unknown", moment == "after")

    world.ask()
    assert refund_of(world, run).outcome == ("completed" if moment == "after" else "outcome_unknown")
    if moment == "before":
        rule_that_it_did_not_happen(world, run, key)
        if gate:  # The first attempt spent the reviewer's approval.
            assert world.blockers(run)["approvals"] == "fail"
            world.do(approvals.grant_approval, run, world.approver, key=key)
    decision = hand_off(world, run)

    assert agent.command("apply", decision, *gate) == 0
    assert agent.ledger.refunds()[0]["id"] in capsys.readouterr().out
    assert agent.command("apply", decision, *gate) == 2
    assert "already applied" in capsys.readouterr().err
    assert_completed_with_one_refund(world, agent)


def test_a_refund_approved_in_the_console_and_killed_in_the_resume_is_paid_exactly_once(world, agent):
    assert agent.command("run", "1042", "--gate") == 0
    run = import_files(world, agent)
    assert (refund_of(world, run).outcome, agent.paid) == ("awaiting_approval", [])
    world.do(approvals.grant_approval, run, world.approver, key=refund_of(world, run).key)

    agent.killed("after", "apply", hand_off(world, run), "--gate")
    assert refund_of(world, import_files(world, agent)).outcome == "outcome_unknown"
    world.ask()

    assert agent.command("apply", hand_off(world, run), "--gate") == 0
    assert_completed_with_one_refund(world, agent)


def test_an_order_is_not_run_twice(agent, capsys):
    assert (agent.command("run", "1043"), agent.command("run", "1043")) == (0, 2)
    assert "already has order 1043" in capsys.readouterr().err
    assert agent.paid == [("1043", 6250)]


@pytest.mark.parametrize(
    ("name", "cause"), [("missing.py", "no such file"), ("decision.json", "not the decision file of a LangGraph run")]
)
def test_the_wrong_file_is_refused_in_one_line(agent, capsys, name, cause):
    (agent.folder / "checkpoints.sqlite").touch()
    (agent.folder / "decision.json").write_text('{"grant": null}')
    assert agent.command("apply", agent.folder / name) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert cause in line
