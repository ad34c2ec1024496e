"""What the rules derive, kept so that a queue is an indexed query. `rebuild` recomputes it from the records."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from recovery.domain.actions import Outcome, Standing

_ASSIGNED = Q(assignee__isnull=False)


class Run(models.Model):
    workflow = models.TextField()
    name = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    moves = models.PositiveBigIntegerField(default=0)  # How often its evidence has moved; part of its version.
    last_number = models.PositiveBigIntegerField(default=0)  # Of the console's own records.
    assignee = models.ForeignKey("User", models.SET_NULL, null=True, related_name="+", db_index=False)  # Not derived.
    erased_at = models.DateTimeField(null=True)  # When retention last erased its content. Not derived.

    root = models.TextField()
    facts = models.TextField(blank=True)
    has_files = models.BooleanField(default=False)
    policy_revision = models.BigIntegerField(default=-1)
    state = models.CharField(max_length=20, blank=True)
    blockers = models.TextField(blank=True)  # Check names, with spaces between. None means ready.
    grant = models.CharField(max_length=40, blank=True)  # One that waits for a worker.
    resumes_itself = models.BooleanField(default=False)
    probe_times = models.JSONField(default=dict)  # By destination: what ProbeErrand holds for it.
    terms_basis = models.TextField(blank=True)  # What its search terms were made from.
    stuck = models.BooleanField(default=False)
    since = models.DateTimeField(default=timezone.now)  # When it was last known to move.
    due_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "name"], name="one_run_per_name")]
        indexes = [
            models.Index(fields=["workflow", "root"], name="runs_of_a_lineage"),
            models.Index(fields=["workflow", "policy_revision"], name="runs_by_policy"),
            models.Index(fields=["policy_revision"], name="runs_by_default_policy"),
            # With the workflow in a queue's index, finding one workflow's items reads no other's rows.
            models.Index(fields=["since", "id", "workflow", "blockers"], condition=Q(stuck=True), name="stuck_queue"),
            models.Index(fields=["since", "id", "workflow"], condition=Q(stuck=True, blockers=""), name="ready_queue"),
            models.Index(fields=["assignee", "since", "id"], condition=_ASSIGNED & Q(stuck=True), name="assigned_runs"),
            models.Index(fields=["since", "id"], condition=~Q(grant=""), name="waiting_grants"),
            models.Index(fields=["since", "id"], condition=Q(resumes_itself=True), name="runs_to_resume"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_runs"),
        ]

    def __str__(self) -> str:
        return f"{self.workflow} / {self.name}"


class Action(models.Model):
    """An action as one run sees it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="actions", db_index=False)
    workflow = models.TextField()
    key = models.TextField()
    tool = models.TextField(blank=True)
    call_id = models.TextField(blank=True)
    step = models.TextField(blank=True)
    summary = models.TextField(blank=True)  # Of its arguments, so only for those who may see them.
    title = models.TextField(blank=True, default="")  # Likewise. Empty unless policy has a template for its tool.
    outcome = models.CharField(max_length=20)
    flags = models.TextField(blank=True)  # With spaces between.
    approval = models.CharField(max_length=20, blank=True)
    sent = models.BooleanField(default=False)
    disputed = models.BooleanField(default=False)
    notable = models.BooleanField(default=False)  # It bears on its run's verdict or due time.
    in_doubt = models.BooleanField(default=False)
    awaits_approver = models.BooleanField(default=False)
    since = models.DateTimeField()  # When its doubt, or its wait for an approver, began.
    due_at = models.DateTimeField(null=True)
    approval_until = models.DateTimeField(null=True)  # When its open request, or its granted approval, lapses.
    remind_at = models.DateTimeField(null=True)  # Not derived: it is cleared once the reminder is out.
    lookup_basis = models.TextField(blank=True)  # Empty if there is nothing to ask a destination.
    receipt_ids = models.TextField(blank=True)  # What HeldReceipt holds for it, one on each line.
    terms_basis = models.TextField(blank=True)  # Changes when its search terms may have.
    assignee = models.ForeignKey("User", models.SET_NULL, null=True, related_name="+", db_index=False)  # Not derived.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_action_per_key")]
        indexes = [
            models.Index(fields=["workflow", "key"], name="actions_by_key"),
            models.Index(fields=["run", "step"], name="actions_of_a_step"),
            models.Index(fields=["run", "call_id"], name="actions_by_call"),
            models.Index(fields=["run"], condition=Q(notable=True), name="notable_actions"),
            models.Index(fields=["since", "id", "workflow"], condition=Q(in_doubt=True), name="unknown_queue"),
            models.Index(fields=["since", "id", "workflow"], condition=Q(awaits_approver=True), name="approval_queue"),
            models.Index(
                fields=["since", "id", "workflow"],
                condition=Q(awaits_approver=True) & ~Q(approval="pending"),
                name="expired_queue",
            ),
            models.Index(
                fields=["assignee", "since", "id"], condition=_ASSIGNED & Q(in_doubt=True), name="assigned_doubts"
            ),
            models.Index(
                fields=["assignee", "since", "id"],
                condition=_ASSIGNED & Q(awaits_approver=True),
                name="assigned_approvals",
            ),
            models.Index(fields=["remind_at"], condition=Q(remind_at__isnull=False), name="due_reminders"),
        ]

    @property
    def standing(self) -> Standing:
        outcome, flags = Outcome(self.outcome), tuple(self.flags.split())
        return Standing(self.key, self.tool, self.step or None, outcome, flags, self.approval, self.sent, self.disputed)


class Step(models.Model):
    """A step that a `step.completed` record claims."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False)
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="each_step_once")]


class SharedKey(models.Model):
    """A run's word that a key's scope is the whole workflow."""

    workflow = models.TextField()
    key = models.TextField()
    run = models.ForeignKey(Run, models.CASCADE, related_name="shared_keys")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "key", "run"], name="each_shared_key_once")]


class HeldReceipt(models.Model):
    """An id in an action's receipts. A look-up must not give the same effect to another action."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="held_receipts")
    destination = models.TextField()
    receipt = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["receipt"], name="holders_of_a_receipt")]
