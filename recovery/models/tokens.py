"""Tokens: how a worker, a monitor or a person's script signs a request."""

from dataclasses import replace

from django.db import models
from django.db.models import Q
from django.utils import timezone

from recovery.models.accounts import DECIDING_ROLES, Actor, Role
from recovery.models.drills import Drill


class Token(models.Model):
    class Kind(models.TextChoices):
        WORKER = "worker"
        MONITOR = "monitor"
        USER = "user"
        DRILL = "drill"

    name = models.CharField(max_length=150)
    kind = models.CharField(max_length=16, choices=Kind.choices)
    secret_hash = models.CharField(max_length=64, unique=True)
    workflows = models.JSONField(default=list)  # None listed means all.
    user = models.ForeignKey("User", models.CASCADE, null=True, related_name="tokens")
    drill = models.ForeignKey("Drill", models.CASCADE, null=True, related_name="tokens")  # That it was made for.
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.TextField()
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=Q(revoked_at=None), name="one_token_per_name"),
            models.CheckConstraint(
                condition=Q(kind="user", user__isnull=False) | (~Q(kind="user") & Q(user=None)),
                name="only_user_tokens_have_a_user",
            ),
        ]

    @property
    def status(self) -> str:
        """Only an `active` token is accepted."""
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "disabled" if self.user and not self.user.is_active else "active"

    @property
    def scope(self) -> frozenset[str] | None:
        return frozenset(self.workflows) or None

    @property
    def actor(self) -> Actor:
        """Its user, with today's roles narrowed to its workflows, or its drill. Any other token holds no role."""
        if self.kind == self.Kind.DRILL and self.drill:
            trials = self.drill.trials.filter(drill__status=Drill.Status.RUNNING).values_list("workflow", flat=True)
            held = frozenset((role.value, each) for each in trials for role in DECIDING_ROLES)
            return Actor(str(self.drill), held, token=self.drill.opened_by)
        if not self.user:
            return Actor(self.name, frozenset(), sees_arguments=False)
        whole = replace(self.user.actor, token=self.name)
        if not self.workflows:
            return whole
        roles = {(role, each) for role in Role for each in self.workflows if whole.has(role, each)}
        return replace(whole, roles=frozenset((role.value, each) for role, each in roles))
