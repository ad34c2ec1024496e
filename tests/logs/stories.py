"""Recoveries for the logs to tell of."""

import csv
import io
import json

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.exporting import Format, Order
from recovery.models import Proposal
from recovery.selectors.logs import recovery_log
from recovery.services import approvals, runs, settling
from recovery.services.exporting.making import Making
from tests.support.journals import KEY, Journal, interrupted
from tests.support.workers import Worker

ARGUMENTS = {"order_id": "1042", "customer": "Zebedee", "amount_cents": 4900}
LEDGER = {"name": "ledger", "source": "erp://ledger/2026-02", "version": "41"}


def recovered(world):
    """A live run dies after sending a refund. Two people agree to send it again, and a second worker finishes."""
    world.policy(tool="approval = true")
    first = Worker(world)
    first.journal.started().add("usage", tokens=1000, tool_calls=2)
    first.journal.checkpoint(evidence=[LEDGER], decisions=["A model's private words"])
    first.journal.add("usage", tokens=300, tool_calls=1).planned(arguments=ARGUMENTS)
    first.send()
    world.do(approvals.grant_approval, first.run, actor=world.approver, key=KEY, reason="Within the limit")
    assert first.ask(arguments=ARGUMENTS).answer == "go"
    world.wait(minutes=20)
    choice = Choice(Disposition.DID_NOT_HAPPEN)
    proposal = world.do(settling.dispose, first.run, key=KEY, choice=choice, reason="Not on the dashboard")
    second(world, proposal)
    world.policy("grant_ttl = '2h'", "approval = true")
    world.do(approvals.grant_approval, first.run, actor=world.approver, key=KEY, reason="Once more")
    world.do(runs.resume, first.run, objective_applies=True, reason="The customer still waits")
    worker = Worker(world, process="sandbox-2")
    worker.claim(facts={"ledger": "41"})
    assert worker.ask(arguments=ARGUMENTS).answer == "go"
    worker.journal.completed(receipt={"id": "re_77", "customer": "Zebedee"}).add("usage", tokens=500, tool_calls=1)
    worker.journal.add("output.accepted", artifacts=["receipt.pdf"], inputs=[LEDGER | {"content": "Source text"}])
    worker.journal.add("run.completed", result={"refunded": 4900, "answer": "Dear customer"})
    worker.send()
    return first.run


def second(world, proposal: Proposal):
    version = world.do(lambda version, **_: version, proposal.run)
    settling.second(actor=world.approver, proposal=proposal, version=version, reason="I looked too")


def paid(order, receipt, **options) -> Journal:
    arguments = {"order_id": f"A-{order}", "customer": "Zebedee"}
    return interrupted(f"run-{receipt}", **options).dispatched("pay", arguments=arguments).completed("pay", receipt)


def log_of(run, with_arguments=False):
    return json.loads(json.dumps(recovery_log(run, with_arguments=with_arguments)))


def cleared(world):
    return world.user("cleared", "auditor", sees_arguments=True).actor


def export(actor, format=Format.BUNDLE, **order):
    """The bytes, and the finished export."""
    making = Making(actor, Order(Format(format), **order))
    return b"".join(making.chunks()), making


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
