"""Decisions that wait for a second person, and what a claim was told."""

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone

from recovery.domain.briefing import Briefing
from recovery.domain.values import JsonObject


class Proposal(models.Model):
    """A risky decision. It has no effect until an approver seconds it."""

    class Kind(models.TextChoices):
        DISPOSE = "dispose"
        REPAIR = "repair"

    class Status(models.TextChoices):
        OPEN = "open"
        SECONDED = "seconded"
        DECLINED = "declined"
        LAPSED = "lapsed"

    run = models.ForeignKey("Run", models.CASCADE, related_name="proposals")
    workflow = models.TextField(default="")  # Its run's, so that one workflow's queue is counted without a join.
    kind = models.CharField(max_length=16, choices=Kind.choices)
    subject = models.TextField()  # The action's key, or the id of the damage.
    data = models.TextField()
    basis = models.CharField(max_length=64)  # The evidence that its maker saw.
    reason = models.TextField()
    maker = models.ForeignKey("User", models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.OPEN)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "kind", "subject"], condition=Q(status="open"), name="one_proposal")
        ]
        indexes = [models.Index(fields=["at", "id", "workflow"], condition=Q(status="open"), name="proposal_queue")]

    @property
    def body(self) -> JsonObject:
        """What the decision's record would say."""
        return msgspec.json.decode(self.data, type=dict)


class IssuedGrant(models.Model):
    """Finds a grant's run by its id. The run's records say how the grant stands."""

    id = models.CharField(max_length=40, primary_key=True)
    run = models.ForeignKey("Run", models.CASCADE, related_name="issued_grants")


class Claim(models.Model):
    """The answer to a claim, kept so that asking again gives the same one."""

    grant = models.CharField(max_length=40, unique=True)
    run = models.ForeignKey("Run", models.CASCADE, related_name="claims")
    data = models.TextField()
    script = models.TextField(blank=True)  # Applies it in the run's framework.

    @property
    def briefing(self) -> Briefing:
        return msgspec.json.decode(self.data, type=Briefing)
