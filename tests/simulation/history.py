"""One history: a seed, a few minutes of faults, a calm in which things come to rest, and the checker's findings."""

import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import time_machine
from django.test import override_settings

from recovery import tasks
from recovery.models import AuditEntry, Run
from recovery.selectors import queues
from recovery.services import policy, rebuilding
from recovery.services.accounts import COMMAND_LINE
from recovery.services.checking import check_log
from tests.simulation import checker, seams
from tests.simulation.agents import Fleet
from tests.simulation.bank import Bank
from tests.simulation.glances import glance, sweep_has_work
from tests.simulation.network import Broker, Network
from tests.simulation.people import People
from tests.simulation.rules import Rules
from tests.simulation.scheduler import START
from tests.simulation.world import World

STORM_SECONDS = 90
CALM_SECONDS = 600  # Longer than any lease, pause or back-off that a storm can leave behind.
CALM_SWEEPS = 12
VERIFY_EVERY = 10
JOBS = [{"a": ["1"]}, {"a": ["1"]}, {"a": ["1", "2"]}, {"a": ["1", "2"]}, {"a": ["1"], "b": ["1"]}]


@dataclass(frozen=True)
class Result:
    seed: int
    violations: list[checker.Violation]
    counts: Counter
    trace: list[str]

    def report(self, guard=None):
        """`guard` is the one that was taken out, if any."""
        found = "".join(f"\n  {each.rule}: {each.words}" for each in self.violations)
        options = f"--replay {self.seed}" + (f" --without {guard}" if guard else "")
        return f"seed {self.seed} (replay it with `python -m tests.simulation {options}`):{found}"


def play(installation, seed):
    installation.reset()
    with time_machine.travel(START, tick=False) as clock, tempfile.TemporaryDirectory(prefix="recovery-") as folder:
        world = World(seed, clock)
        history = History(world, installation, Path(folder))
        with seams.joined(world, history.network, history.broker, history.bank):
            try:
                history.storm()
                history.calm()
                violations = history.judge()
                if seed % VERIFY_EVERY == 0:
                    history.verify_log()
            except Exception:
                violations = [checker.Violation("error", traceback.format_exc())]
            return Result(seed, violations, world.counts.copy(), world.trace[:])


class History:
    def __init__(self, world, installation, folder):
        self.world, self.scheduler, self.folder = world, world.scheduler, folder
        self.network = Network(world, installation.token, self._while_a_permit_is_lost)
        self.broker, self.bank = Broker(world), Bank(world)
        self.fleet = Fleet(world, self.network, self.bank, folder / "spool", world.random.choice(JOBS))
        self.people = People(world, installation.actors, self.bank, self.fleet.answer_grants)
        self.rules, self.policies = Rules.draw(world.random), {}
        self.finished = False

    def storm(self):
        world = self.world
        self._apply_policy()
        self.fleet.start()
        world.later(world.random.uniform(2, 6), self._office_hours)
        for _ in range(2):
            if world.strikes("a person meddles", 0.25):
                world.later(world.random.uniform(1, 8) * world.random.choice([1, 1, 6]), self.people.meddle)
            if world.strikes("policy changes", 0.2):
                world.later(world.random.uniform(1, 8) * world.random.choice([1, 1, 6]), self._change_policy)
        self.scheduler.run(STORM_SECONDS, until=lambda: self.finished)
        for _, differences in rebuilding.rebuild():
            for difference in differences:
                world.note("error", f"rebuild: {difference}")

    def _office_hours(self):
        """Beat, the orchestrator and the people. A sweep with nothing due stands for one whose message was lost."""
        while not (self.world.calm or self.finished):
            if sweep_has_work():
                self.broker.send("sweep", ())
                self.world.pause(0.1, 0.2)
                self.fleet.answer_grants()
            if not self.people.deciding and not self.people.work_the_queues() and not self.fleet.busy:
                self.finished = not glance("unfinished")
            self.world.pause(3, 9)

    def _while_a_permit_is_lost(self):
        """The moment before a repeat is too short for chance alone to put a change in it."""
        if self.world.strikes("policy changes", 0.25):
            self.world.later(0, self._change_policy)
        elif self.world.strikes("a person meddles", 0.2):
            self.world.later(0, self.people.meddle)

    def _apply_policy(self):
        if version := policy.apply_policy(actor=COMMAND_LINE, text=self.rules.text):
            self.policies[version.pk] = version.text

    def _change_policy(self):
        self.rules = self.rules.changed(self.world.random)
        self.world.note("policy applied", self.rules)
        self._apply_policy()
        if self.rules.forbids:
            self.world.later(self.world.random.uniform(5, 25), self._change_policy)

    def calm(self):
        """No fault, no person and no new worker: the frozen wake, the late arrive, and the sweep goes on."""
        self.world.calm = True
        self.world.note("calm")
        self.scheduler.run(CALM_SECONDS, until=lambda: not (self.fleet.busy or self.bank.on_the_way))
        self.fleet.deliver_spools()
        for number in range(CALM_SWEEPS):
            self.scheduler.run(CALM_SECONDS)
            if not sweep_has_work(look_ups=number < 3):  # One that settles nothing is repeated for ever.
                break
            self.world.later(0, tasks.sweep.run)

    def verify_log(self):
        with override_settings(RECOVERY_AUDIT_KEY_FILE=self.folder / "key", RECOVERY_AUDIT_HEADS=self.folder / "heads"):
            self.world.note("log verified", f"{check_log().entries} entries")

    def judge(self):
        log = list(map(_entry, AuditEntry.objects.filter(refused=False).select_related("run").order_by("id")))
        doubts = list(queues.unknown_queue(COMMAND_LINE))
        waiting = [*doubts, *queues.approval_queue(COMMAND_LINE)]
        ending = checker.Ending(
            states=dict(Run.objects.values_list("name", "state")),
            queued={each.run.name for each in waiting} | {each.name for each in queues.stuck_queue(COMMAND_LINE)},
            duplicates={each.key for each in doubts if "duplicate" in each.flags.split()},
        )
        wanted = {job: [f"refund:{order}" for order in orders] for job, orders in self.fleet.jobs.items()}
        violations, outcomes = checker.check(self.bank.ledger, log, ending, self.policies, wanted)
        self.world.counts.update(outcomes)
        errors = [line for line in self.world.trace if line.split()[1] == "error"]
        return violations + [checker.Violation("error", line) for line in errors]


def _entry(row):
    at, run = (row.at - START).total_seconds(), row.run and row.run.name
    return checker.Entry(at, row.kind, row.actor, run, row.detail, row.policy_version)
