"""The audit log: one row for each decision, refusal and change, written in the same transaction and sealed after."""

import msgspec
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

from recovery.domain.logs.decisions import accepted_risk
from recovery.domain.values import JsonObject


def _holds(text: str) -> Q:
    """Written into the statement, because SQLite uses no partial index for a function of a bound value."""
    template = f"(replace(%(expressions)s, '{text}', '') <> %(expressions)s)"
    return Q(models.Func("data", template=template, output_field=models.BooleanField()))


# The auditor's ready views. No reason can pass for one of these, since JSON escapes the quotes in text.
REFUSED = Q(refused=True)
RISKY = _holds('"risk":"')
SELF_APPROVED = _holds('"self_approved":true')


def _view_indexes(name: str, condition: Q) -> list[models.Index]:
    """Given a workflow or a person too, SQLite would otherwise read all of theirs to find a view's few."""
    return [
        models.Index(fields=["at", "id"], condition=condition, name=name),
        models.Index(fields=["workflow", "at", "id"], condition=condition, name=f"{name}_by_workflow"),
        models.Index(Lower("actor"), "at", "id", condition=condition, name=f"{name}_by_person"),
    ]


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=40)
    refused = models.BooleanField(default=False)
    actor = models.TextField()
    roles = models.TextField(blank=True)  # Those held for this workflow at the time, with spaces between.
    workflow = models.TextField(blank=True)
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="audit_entries")
    policy_version = models.BigIntegerField(default=0)
    data = models.TextField()  # Never arguments or results: they have a permission of their own.

    class Meta:
        indexes = [
            models.Index(fields=["at", "id"], name="entries_by_time"),
            models.Index(fields=["workflow", "at", "id"], name="entries_of_a_workflow"),
            models.Index(fields=["kind", "at", "id"], name="entries_of_a_kind"),
            models.Index(Lower("actor"), "at", "id", name="entries_of_a_person"),
            models.Index("workflow", Lower("actor"), "at", "id", name="entries_of_both"),
            *_view_indexes("refusals", REFUSED),
            *_view_indexes("risky_entries", RISKY),
            *_view_indexes("self_approvals", SELF_APPROVED),
        ]

    @property
    def detail(self) -> JsonObject:
        return msgspec.json.decode(self.data, type=dict)

    @property
    def accepted_risk(self) -> str | None:
        return accepted_risk(self.kind, self.refused, self.detail)


class Unsealed(models.Model):
    """A leaf that is still to be made. Ids are not in the order of commits, so the sealer cannot go by a cursor."""

    entry = models.ForeignKey(AuditEntry, models.PROTECT, related_name="+")
    # Both are empty for the entry's own leaf. Otherwise they name one of the many runs whose records it commits to.
    workflow = models.TextField(blank=True)
    run = models.TextField(blank=True)


class Leaf(models.Model):
    """An entry as it was sealed. The database refuses to change or delete one, or an entry."""

    index = models.BigIntegerField(primary_key=True)
    entry = models.ForeignKey(AuditEntry, models.PROTECT, related_name="leaves")
    own = models.BooleanField()  # Otherwise it only commits, on the entry's behalf, to one run's records.
    body = models.BinaryField()  # The very bytes that were hashed.
    nodes = models.BinaryField()  # The hashes of the complete subtrees that end here.
    salt = models.BinaryField()  # Hides the digests that the entry cites, if it cites any.


class Opening(models.Model):
    """What it takes to check a leaf's commitment to some records of a run. Erasing the run destroys it."""

    leaf = models.OneToOneField(Leaf, models.PROTECT, primary_key=True, related_name="opening")
    run = models.ForeignKey("Run", models.PROTECT, related_name="+")
    # The records' ids. A run's writers take turns, so within one run these do follow the order of commits.
    first = models.BigIntegerField()
    last = models.BigIntegerField()
    salt = models.BinaryField()
    pairs = models.BinaryField()


class Log(models.Model):
    """There is one. Only sealers lock it, never writers."""

    origins = models.JSONField()  # The current one first. A restart after a fork takes a new one.
    keys = models.JSONField()  # Public, the current one first.
    size = models.BigIntegerField(default=0)
    signed = models.BigIntegerField(default=0)  # The size of the last head.
    send_at = models.DateTimeField(null=True)  # When the newest head is to go outside, if it has not.
    sent_at = models.DateTimeField(null=True)


class Head(models.Model):
    size = models.BigIntegerField(primary_key=True)
    note = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    given_out = models.BooleanField(default=False)  # Someone may hold it, so later bundles prove that they extend it.

    class Meta:
        indexes = [
            models.Index(fields=["size"], condition=models.Q(given_out=True), name="heads_given_out"),
            models.Index(fields=["at"], condition=models.Q(given_out=True), name="heads_given_out_by_time"),
        ]
