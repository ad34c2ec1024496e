"""Agent processes, written as a user of the client would write them, and the orchestrator that starts them."""

import itertools
from contextlib import suppress
from datetime import datetime
from functools import partial

import recovery_client as client
from recovery_client.context import current_run
from tests.simulation.bank import Request
from tests.simulation.glances import glance
from tests.simulation.scheduler import START, Process
from tests.simulation.world import WORKFLOW

PERMISSION = "payments.refund"
IDLE_SECONDS = 5


class Fleet:
    """`jobs` gives the orders that each run is to refund."""

    def __init__(self, world, network, bank, spool, jobs):
        self.world, self.network, self.bank, self.spool, self.jobs = world, network, bank, spool, jobs
        self.scope = "workflow" if len(jobs) > 1 else "run"
        self.owner = world.random.choice(["finance", "finance", "ann"])
        self.processes, self._numbers, self._offered = [], itertools.count(1), set()

    @property
    def busy(self):
        return any(map(self.world.scheduler.is_running, self.processes))

    def start(self):
        for job in self.jobs:
            for _ in range(1 + self.world.strikes("run started twice", 0.08, job)):
                self._launch(partial(Agent.start, job=job), after=self.world.random.uniform(0, 3))

    def answer_grants(self):
        for _, grant in glance("unfinished"):
            if grant and grant not in self._offered:
                self._offered.add(grant)
                for _ in range(1 + self.world.strikes("workers race for a grant", 0.2, grant)):
                    self._launch(Agent.work)

    def deliver_spools(self):
        self._launch(lambda agent: agent.console.deliver_spool())

    def _launch(self, work, after=0):
        process = Process(f"agent-{next(self._numbers)}")
        self.processes.append(process)
        self.world.scheduler.spawn(process, lambda: work(Agent(self, process)), after=after)


class Agent:
    def __init__(self, fleet, process):
        self.fleet, self.world, self.process = fleet, fleet.world, process
        wait = self.world.random.choice([0, 15, 30])
        self.console = client.Console("http://127.0.0.1", "unused", spool_folder=fleet.spool, approval_wait=wait)
        self.refund = self.console.tool(name="refund", key="refund:{order}", scope=fleet.scope)(self._pay)
        self._offered = False

    def start(self, job):
        with suppress(client.RunStopped, client.RunExists):
            self._handle(job)

    def work(self):
        worker = client.Worker(self.console, WORKFLOW, version="1", resume=self._resume, credentials=self._credentials)
        self.world.later(IDLE_SECONDS, lambda: self._offered or worker.stop())
        worker.serve(grants=1)

    def _credentials(self, offer):
        if self.world.strikes("claim late", 0.1, self.process.name):
            self._offered = True
            self.world.pause(5, 25)
            self._offered = False
            self.world.later(IDLE_SECONDS, lambda: self._offered or self.world.scheduler.kill(self.process))
        return client.Credentials(offer.permissions)

    def _resume(self, grant):
        self._offered = True
        self._handle(grant.run.partition("-")[0])

    def _handle(self, job):
        opening = {"version": "1", "owner": self.fleet.owner, "permissions": [PERMISSION]}
        expected = TimeoutError, client.Refusal, client.NotPermitted
        with suppress(*expected), self.console.run(WORKFLOW, job, **opening) as run:
            for order in self.fleet.jobs[job]:
                self._reach("before the permit")
                with suppress(client.Skipped, client.Rejected):
                    self._insist(order)
                self._reach("after the receipt")
                if self.world.random.random() < 0.3:
                    run.checkpoint(next_action={"step": "go on"})

    def _insist(self, order):
        """A model that retries whatever fails, and does not always ask for the same amount."""
        for last in (False, False, True):
            amount = 9400 if self.world.strikes("arguments change", 0.05, order) else 4900
            try:
                return self.refund(order, amount)
            except (TimeoutError, client.Refusal):
                if last or self.world.random.random() < 0.2:
                    raise
        return None

    def _pay(self, order: str, amount: int):
        scheduler, run = self.world.scheduler, current_run()
        permit, permitted_at = self.fleet.network.permits[self.process]
        send_by = (datetime.fromisoformat(permit["send_by"]) - START).total_seconds()
        self._reach("after the permit", freezing=0.1)
        sender = run.name, run.epoch, self.fleet.owner
        arguments = {"order": order, "amount": amount}
        request = Request(f"refund:{order}", arguments, client.stamp(), *sender, permitted_at, send_by, scheduler.now)
        if request.overdue:
            # If it died before noting how this ended, nothing could ever show that it had sent it.
            self.world.note("frozen sender sends", request.action)
            return self.fleet.bank.pay(request)
        receipt = self.fleet.bank.pay(request)
        self._reach("after the effect")
        return receipt

    def _reach(self, point, freezing=0.03):
        world, where = self.world, f"{self.process.name} {point}"
        if world.strikes("worker dies", 0.08, where):
            world.scheduler.kill(self.process)
        if world.strikes("worker freezes", freezing, where):
            world.scheduler.freeze(self.process, world.random.choice([8, 40, 70, 120]))
            world.note("worker wakes", where)
        if point == "before the permit":
            world.pause(0, 4)
