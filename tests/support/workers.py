"""A live worker that calls the services directly, with no client or server between."""

from recovery.models import Run
from recovery.services import approvals, claims, live, permits, runs
from tests.support.journals import KEY, Journal

NEEDED = ["payments.refund"]


class Worker:
    """One process with one run. Its journal is what it has queued to send."""

    def __init__(self, world, run="order-1042", process="first"):
        self.world, self.journal = world, Journal(run)
        self.sender = live.Sender("agents", "worker", frozenset({"refunds"}), process)

    @property
    def run(self):
        return Run.objects.get(name=self.journal.run)

    def queued(self):
        self.world.clock.shift(0.01)
        records, self.journal.raw = self.journal.records, []
        return records

    def send(self):
        return live.append_live(sender=self.sender, records=self.queued()).runs[0]

    def start(self, **checkpoint):
        self.journal.started().checkpoint(**checkpoint)
        self.send()
        return self

    def ask(self, key=KEY, **fields):
        self.journal.dispatched(key, **fields)
        self.request = self.queued()
        return self.ask_again()

    def ask_again(self):
        return permits.request_permit(sender=self.sender, records=self.request)[0]

    def pay(self, key=KEY, **fields):
        permit = self.ask(key, **fields)
        assert permit.answer == "go", permit
        self.journal.completed(key, f"re_{key}", result={"id": f"re_{key}"})
        self.send()
        return permit

    def poll(self):
        place = {"workflow": "refunds", "run": self.journal.run, "epoch": self.journal.epoch}
        return permits.request_approval(sender=self.sender, key=KEY, records=self.queued(), **place)[0]

    def claim(self, grant=None, **report):
        self.world.clock.shift(0.01)
        grant = grant or claims.waiting_grants(sender=self.sender)[0].grant
        report = {"sandbox": self.sender.process, "workflow_version": "3", "permissions": NEEDED, **report}
        briefing, _ = claims.claim_grant(sender=self.sender, grant=grant, report=report)
        self.journal.run, self.journal.epoch, self.journal.seq = briefing.run, briefing.epoch, 1
        return briefing


def resumed(world, worker):
    world.wait(minutes=5)
    world.do(runs.resume, worker.run, objective_applies=True)
    return Worker(world, process="second")


def approve(world, worker, service=approvals.grant_approval):
    world.do(service, worker.run, actor=world.approver, key=KEY)
