"""People, their roles, and the actor on whose behalf a service runs."""

from dataclasses import dataclass

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.functional import cached_property

from recovery.domain.errors import Refused
from recovery.domain.trial_policy import is_trial
from recovery.models.statements import select

ALL_WORKFLOWS = ""


class Role(models.TextChoices):
    OPERATOR = "operator"
    APPROVER = "approver"
    AUDITOR = "auditor"
    ADMIN = "admin"


DECIDING_ROLES = (Role.OPERATOR, Role.APPROVER)


@dataclass(frozen=True)
class Actor:
    name: str
    roles: frozenset[tuple[str, str]]  # Each with its workflow, or ALL_WORKFLOWS.
    sees_arguments: bool = True
    email: str = ""
    user_id: int | None = None
    token: str = ""  # The name of the token that it came by, if any.
    other_names: tuple[str, ...] = ()

    @classmethod
    def system(cls, name: str, *roles: Role) -> "Actor":
        """The console itself, or someone with a shell on its machine. No user name can hold a space."""
        return cls(name, frozenset((role.value, ALL_WORKFLOWS) for role in roles))

    @property
    def names(self) -> tuple[str, ...]:
        """All by which a run may name it as its owner."""
        return self.name, self.email, *self.other_names

    def has(self, role: Role, workflow: str = ALL_WORKFLOWS) -> bool:
        if role in DECIDING_ROLES and is_trial(workflow):
            # Anyone else's decision or import would spoil the trial.
            return self.user_id is None and (role, workflow) in self.roles
        return (role, ALL_WORKFLOWS) in self.roles or (role, workflow) in self.roles

    def has_anywhere(self, role: Role) -> bool:
        return any(held == role for held, _ in self.roles)

    def workflows(self, *roles: Role) -> set[str] | None:
        """Those in which it holds one of these roles, or any role if none is named. None stands for all."""
        names = {workflow for role, workflow in self.roles if not roles or role in roles}
        return None if ALL_WORKFLOWS in names else names

    def require(self, role: Role, workflow: str = ALL_WORKFLOWS) -> None:
        if not self.has(role, workflow):
            if role in DECIDING_ROLES and is_trial(workflow):
                raise Refused("forbidden", "This run belongs to a drill, and only that drill can change it.")
            where = f" for workflow {workflow}" if workflow and self.has_anywhere(role) else ""
            raise Refused("forbidden", f"This needs the {role} role{where}.")

    def why_not_decide(self, role: Role, workflow: str) -> Refused | None:
        try:
            self.require(role, workflow)
        except Refused as refusal:
            return refusal
        return None if self.sees_arguments else Refused("forbidden", "Deciding needs the permission to see arguments.")


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def named(self, name: str) -> "User | None":
        """Whatever its case. Text that a database could not take is nobody's name."""
        return self.filter(username__iexact=name).first() if name.isprintable() else None


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(blank=True)
    is_active = models.BooleanField(default=True)
    sees_arguments = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    sessions_ended = models.PositiveIntegerField(default=0)
    by_provider = models.BooleanField(default=False)
    identity = models.TextField(blank=True, default="")  # At the provider. Empty until the first sign-in there.
    other_names = models.JSONField(default=list, blank=True)  # Names and addresses that the provider has given.

    objects = UserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        constraints = [
            # A run's owner is matched by name whatever its case, so two names must not differ by case alone.
            models.UniqueConstraint(Lower("username"), name="one_user_per_name"),
            models.UniqueConstraint(
                fields=["identity"], condition=~models.Q(identity=""), name="one_user_per_identity"
            ),
        ]

    def get_session_auth_hash(self) -> str:
        """A session from before a deactivation must not come back to life with the account."""
        return f"{super().get_session_auth_hash()}{self.sessions_ended or ''}"

    @property
    def has_authenticator(self) -> bool:
        return hasattr(self, "authenticator")

    @cached_property
    def actor(self) -> Actor:
        held = select("SELECT role, workflow FROM recovery_roleassignment WHERE user_id = {}", self.pk)
        roles = frozenset((role, workflow) for role, workflow in held if self.is_active)
        return Actor(
            self.username, roles, self.sees_arguments, self.email, self.pk, other_names=tuple(self.other_names)
        )


class RoleAssignment(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="roles")
    role = models.CharField(max_length=16, choices=Role.choices)
    workflow = models.TextField(blank=True, default=ALL_WORKFLOWS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "role", "workflow"], name="each_role_once")]


class Authenticator(models.Model):
    """A local account's second step. The database alone gives away neither the secret nor a recovery code."""

    user = models.OneToOneField(User, models.CASCADE, related_name="authenticator")
    encrypted_secret = models.TextField()
    last_step = models.BigIntegerField()  # Of the last code accepted, which must not work again.
    recovery_hashes = models.JSONField(default=list)


class SetupLink(models.Model):
    """The one-time link that creates the first admin."""

    token_hash = models.CharField(max_length=64, unique=True)
