"""Users, their roles and passwords, and the first admin."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Role, SetupLink, User
from recovery.models.accounts import ALL_WORKFLOWS
from recovery.services import audit
from recovery.services.policy import set_second_person_default

COMMAND_LINE = Actor.system("the command line", Role.OPERATOR, Role.AUDITOR, Role.ADMIN)


def add_user(
    *,
    actor: Actor,
    name: str,
    password: str,
    roles: Iterable[Role],
    email: str = "",
    workflows: Sequence[str] = (),
    sees_arguments: bool | None = None,
) -> User:
    """Roles are for the named `workflows`, or for all. By default only those who decide see arguments."""
    held = sorted(set(roles))
    with audit.refusals_logged("user.added", actor, {"user": name}):
        actor.require(Role.ADMIN)
        if not held:
            raise BadInput("give the user at least one role")
        if sees_arguments is None:
            sees_arguments = Role.OPERATOR in held or Role.APPROVER in held
        user = User(username=User.normalize_username(name.strip()), email=email.strip(), sees_arguments=sees_arguments)
        if User.objects.filter(username__iexact=user.username).exists():
            raise BadInput(f"there is already a user named {user.username}")
        _set_password(user, password)
        for role in held:
            # What an admin sets up belongs to no one workflow.
            for workflow in set(workflows if role != Role.ADMIN else ()) or {ALL_WORKFLOWS}:
                user.roles.create(role=role, workflow=workflow and fields.within("a workflow", fields.name, workflow))
        detail = {"user": user.username, "roles": held, "workflows": workflows, "sees_arguments": sees_arguments}
        audit.record("user.added", actor, detail)
        return user


def set_password(*, actor: Actor, name: str, password: str) -> User:
    """Ends the user's sessions, since they are tied to the old password."""
    with audit.refusals_logged("user.password_set", actor, {"user": name}):
        user = User.objects.filter(username__iexact=name.strip()).first()
        if not user or user.pk != actor.user_id:
            actor.require(Role.ADMIN)
        if not user:
            raise BadInput(f"there is no user named {name}")
        _set_password(user, password)
        audit.record("user.password_set", actor, {"user": user.username})
        return user


def _set_password(user: User, password: str) -> None:
    try:
        user.clean_fields(exclude=["password"])
        validate_password(password, user)
    except ValidationError as error:
        raise BadInput(" ".join(error.messages)) from None
    user.set_password(password)
    user.save()


def _has_admin() -> bool:
    return User.objects.filter(is_active=True, roles__role=Role.ADMIN).exists()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@transaction.atomic
def setup_token() -> str | None:
    """A new one-time token that creates the first admin, or None if there is one. Earlier tokens stop working."""
    SetupLink.objects.all().delete()
    if _has_admin():
        return None
    token = secrets.token_urlsafe(24)
    SetupLink.objects.create(token_hash=_hash(token))
    return token


def is_setup_token(token: str) -> bool:
    return SetupLink.objects.filter(token_hash=_hash(token)).exists() and not _has_admin()


@transaction.atomic
def create_first_admin(*, token: str, name: str, password: str, email: str = "", works_alone: bool = False) -> User:
    """Someone who works alone gets every role, and needs no second person unless a workflow's policy asks for one."""
    if _has_admin() or not SetupLink.objects.filter(token_hash=_hash(token)).delete()[0]:
        raise Refused("link_used", "This link has been used, or a newer one has replaced it.")
    roles = list(Role) if works_alone else [Role.ADMIN]
    user = add_user(
        actor=Actor.system("the set-up link", Role.ADMIN), name=name, password=password, roles=roles, email=email
    )
    if works_alone:
        set_second_person_default(actor=user.actor, required=False)
    return user
