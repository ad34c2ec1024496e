"""Tokens: how a worker, a monitor or a person's script signs a request."""

from dataclasses import replace

from django.db import models
from django.db.models import Q
from django.utils import timezone

from recovery.models.accounts import Actor, Role


class Token(models.Model):
    class Kind(models.TextChoices):
        WORKER = "worker"
        MONITOR = "monitor"
        USER = "user"

    name = models.CharField(max_length=150)
    kind = models.CharField(max_length=16, choices=Kind.choices)
    secret_hash = models.CharField(max_length=64, unique=True)
    workflows = models.JSONField(default=list)  # None listed means all.
    user = models.ForeignKey("User", models.CASCADE, null=True, related_name="tokens")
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
        """Its user, with today's roles narrowed to its workflows. Any other kind of token holds no role."""
        if not self.user:
            return Actor(self.name, frozenset(), sees_arguments=False)
        whole = replace(self.user.actor, token=self.name)
        if not self.workflows:
            return whole
        roles = {(role, each) for role in Role for each in self.workflows if whole.has(role, each)}
        return replace(whole, roles=frozenset((role.value, each) for role, each in roles))
