"""A console with a fixed cast and a clock that tests move. Ask for the `world` fixture."""

from datetime import timedelta
from functools import cached_property
from itertools import count

from django.utils import timezone

from recovery.models import AuditEntry, Role, Run, User
from recovery.selectors import queues
from recovery.selectors.runs import view_of
from recovery.services import accounts, draining, imports, policy, rebuilding, sweeping
from tests.support.journals import KEY, policy_text

PASSWORD = "correct horse battery"


class World:
    def __init__(self, folder, clock):
        self.folder, self.clock, self.files = folder, clock, count()

    def user(self, name, *roles, **options):
        known = User.objects.filter(username=name).first()
        return known or accounts.add_user(
            actor=accounts.COMMAND_LINE, name=name, password=PASSWORD, roles=roles, **options
        )

    @cached_property
    def operator(self):
        return self.user("operator", Role.OPERATOR).actor

    @cached_property
    def approver(self):
        return self.user("approver", Role.APPROVER).actor

    @cached_property
    def auditor(self):
        return self.user("auditor", Role.AUDITOR).actor

    @cached_property
    def admin(self):
        return self.user("admin", Role.ADMIN).actor

    @cached_property
    def outsider(self):
        """Operator and approver, but of another workflow."""
        return self.user("outsider", Role.OPERATOR, Role.APPROVER, workflows=["payroll"]).actor

    def policy(self, workflow="", tool="", *, text=None):
        policy.apply_policy(actor=accounts.COMMAND_LINE, text=text or policy_text(workflow, tool))
        sweeping.catch_up()

    def load(self, *journals):
        """Import the journals as one file, and give the last one's run."""
        (file,) = self.import_text("".join(journal.text for journal in journals)).files
        assert file.error is None, file.error
        return Run.objects.get(workflow=journals[-1].workflow, name=journals[-1].run)

    def import_text(self, text, actor=accounts.COMMAND_LINE):
        path = self.folder / f"journal-{next(self.files)}.jsonl"
        path.write_text(text)
        return imports.import_paths(actor=actor, paths=[path])

    def do(self, service, run, actor=None, **arguments):
        """Call a deciding service on the run as it stands."""
        given = {"version": view_of(run).version, "reason": "Checked by hand", **arguments}
        return service(actor=actor or self.operator, run=run, **given)

    def assessment(self, run):
        return view_of(run).assessment

    def action(self, run, key=KEY):
        return self.assessment(run).actions[key]

    def blockers(self, run):
        return {check.name: check.result for check in self.assessment(run).verdict.blockers}

    def counts(self):
        """The queues that are not empty."""
        return {name: number for name, number in queues.queue_counts(accounts.COMMAND_LINE).items() if number}

    def last_entry(self):
        return AuditEntry.objects.order_by("id").last()

    @property
    def now(self):
        return timezone.now()

    def wait(self, **duration):
        """Let time pass, with the sweep running but no look-up."""
        self.clock.shift(timedelta(**duration))
        sweeping.catch_up()

    def ask(self):
        """Do the look-ups and probes that are due, as a Celery worker would."""
        for name in dict.fromkeys(draining.wake_destinations()):
            draining.drain(name)

    def differences(self):
        return [difference for _, differences in rebuilding.rebuild() for difference in differences]
