"""Users, their roles and passwords, and the first admin."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject, digest, hash_of_secret
from recovery.models import Action, Actor, Role, Run, SetupLink, User
from recovery.models.accounts import ALL_WORKFLOWS
from recovery.readers.redaction import refuse_secrets
from recovery.selectors.teamwork import WORKING_ROLES
from recovery.services import audit
from recovery.services.locks import lock_job
from recovery.services.policy import set_second_person_default
from recovery.services.tokens import revoke_token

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
        if sees_arguments is None:
            sees_arguments = Role.OPERATOR in held or Role.APPROVER in held
        user = User(username=User.normalize_username(name.strip()), email=email.strip(), sees_arguments=sees_arguments)
        if User.objects.named(user.username):
            raise BadInput(f"there is already a user named {user.username}")
        _require_a_role(held)
        refuse_secrets("the user name", user.username)
        _set_password(user, password)
        _set_roles(user, dict.fromkeys(held, workflows))
        detail = {"user": user.username, "roles": held, "workflows": workflows, "sees_arguments": sees_arguments}
        audit.record("user.added", actor, detail)
        return user


def access_of(user: User) -> JsonObject:
    """What an admin can change. Each role is given with its workflows, and none stands for all."""
    roles: dict[str, list[str]] = {}
    for role, workflow in user.roles.order_by("role", "workflow").values_list("role", "workflow"):
        roles.setdefault(role, []).extend([workflow] if workflow else [])
    return {"email": user.email, "roles": roles, "sees_arguments": user.sees_arguments}


def change_user(
    *, actor: Actor, name: str, email: str, roles: Mapping[Role, Sequence[str]], sees_arguments: bool, seen: str
) -> bool:
    """`seen` is the digest of the `access_of` that the admin saw. False if nothing changes."""
    with audit.refusals_logged("user.changed", actor, {"user": name}):
        user = locked_user(actor, name)
        before = access_of(user)
        if seen != digest(before):
            raise Refused("changed", f"Someone has changed {user} since you opened the page. This is how it stands.")
        require_local(user)
        _require_a_role(roles)
        set_access(user, email=email, roles=roles, sees_arguments=sees_arguments)
        _keep_an_admin(user, was_admin=Role.ADMIN in before["roles"])
        return record_change(actor, user, before)


def set_access(user: User, *, email: str, roles: Mapping[Role, Sequence[str]], sees_arguments: bool) -> None:
    user.email, user.sees_arguments = email.strip(), sees_arguments
    _save(user)
    _set_roles(user, roles)


def record_change(actor: Actor, user: User, before: JsonObject, **more: object) -> bool:
    after = access_of(user)
    if changed := {key: {"from": before[key], "to": after[key]} for key in after if before[key] != after[key]}:
        audit.record("user.changed", actor, {"user": user.username, **changed, **more, "unassigned": _unassign(user)})
    return bool(changed)


def require_local(user: User) -> None:
    if user.by_provider:
        reason = f"`{user}` signs in through the provider, which keeps their password and groups."
        raise Refused("by_provider", reason)


def end_sessions(user: User) -> None:
    User.objects.filter(pk=user.pk).update(sessions_ended=F("sessions_ended") + 1)
    user.refresh_from_db(fields=["sessions_ended"])


def deactivate(*, actor: Actor, name: str) -> None:
    """Ends the user's sessions and tokens for good, and gives their items back to the queues."""
    with audit.refusals_logged("user.deactivated", actor, {"user": name}):
        user = locked_user(actor, name)
        if not user.is_active:
            return
        user.is_active = False
        user.save()
        end_sessions(user)
        _keep_an_admin(user, was_admin=user.roles.filter(role=Role.ADMIN).exists())
        for token in user.tokens.filter(revoked_at=None):
            revoke_token(actor=actor, name=token.name)
        audit.record("user.deactivated", actor, {"user": user.username, "unassigned": _unassign(user)})


def reactivate(*, actor: Actor, name: str) -> None:
    with audit.refusals_logged("user.reactivated", actor, {"user": name}):
        user = locked_user(actor, name)
        if User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
            audit.record("user.reactivated", actor, {"user": user.username})


def locked_user(actor: Actor, name: str) -> User:
    actor.require(Role.ADMIN)
    lock_job("users")  # Two admins must not each remove the other.
    if not (user := User.objects.named(name.strip())):
        raise BadInput(f"there is no user named {name}")
    return user


def _require_a_role(roles: Collection[Role]) -> None:
    if not roles:
        raise BadInput("give the user at least one role")


def _set_roles(user: User, roles: Mapping[Role, Sequence[str]]) -> None:
    user.roles.all().delete()
    if Role.ADMIN in roles:
        SetupLink.objects.all().delete()  # Or it would work again once the provider has taken the last admin's role.
    for role, workflows in roles.items():
        # What an admin sets up belongs to no one workflow.
        named = {fields.within("a workflow", fields.name, each) for each in workflows if role != Role.ADMIN}
        refuse_secrets("a workflow's name", *named)
        for workflow in named or {ALL_WORKFLOWS}:
            user.roles.create(role=role, workflow=workflow)


def _keep_an_admin(user: User, *, was_admin: bool) -> None:
    if was_admin and not _has_admin():
        raise Refused("last_admin", f"`{user}` is the last admin. Make someone else an admin first.")


def _unassign(user: User) -> int:
    """Nobody should think that an item is in the hands of someone who can no longer work on it."""
    kept = user.actor.workflows(*WORKING_ROLES)
    if kept is None:
        return 0
    held = Run.objects.filter(assignee=user), Action.objects.filter(assignee=user)
    return sum(rows.exclude(workflow__in=kept).update(assignee=None) for rows in held)


def set_password(*, actor: Actor, name: str, password: str) -> User:
    """Ends the user's sessions, since they are tied to the old password."""
    with audit.refusals_logged("user.password_set", actor, {"user": name}):
        lock_job("users")
        user = User.objects.named(name.strip())
        if not user or user.pk != actor.user_id:
            actor.require(Role.ADMIN)
        if not user:
            raise BadInput(f"there is no user named {name}")
        require_local(user)
        _set_password(user, password)
        audit.record("user.password_set", actor, {"user": user.username})
        return user


def _set_password(user: User, password: str) -> None:
    with _as_bad_input():
        validate_password(password, user)
    user.set_password(password)
    _save(user)


def _save(user: User) -> None:
    with _as_bad_input():
        user.clean_fields(exclude=["password"])
    user.save()


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise BadInput(" ".join(error.messages)) from None


def _has_admin() -> bool:
    return User.objects.filter(is_active=True, roles__role=Role.ADMIN).exists()


@transaction.atomic
def setup_token() -> str | None:
    """A new one-time token that creates the first admin, or None if there is one. Earlier tokens stop working."""
    SetupLink.objects.all().delete()
    if _has_admin():
        return None
    token = secrets.token_urlsafe(24)
    SetupLink.objects.create(token_hash=hash_of_secret(token))
    return token


def is_setup_token(token: str) -> bool:
    return SetupLink.objects.filter(token_hash=hash_of_secret(token)).exists() and not _has_admin()


@transaction.atomic
def create_first_admin(*, token: str, name: str, password: str, email: str = "", works_alone: bool = False) -> User:
    """Someone who works alone gets every role, and needs no second person unless a workflow's policy asks for one."""
    if _has_admin() or not SetupLink.objects.filter(token_hash=hash_of_secret(token)).delete()[0]:
        raise Refused("link_used", "This link has been used, or a newer one has replaced it.")
    roles = list(Role) if works_alone else [Role.ADMIN]
    user = add_user(
        actor=Actor.system("the set-up link", Role.ADMIN), name=name, password=password, roles=roles, email=email
    )
    if works_alone:
        set_second_person_default(actor=user.actor, required=False)
    return user
