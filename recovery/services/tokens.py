"""Making, recognising and revoking tokens. Only a hash of each is kept."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.domain.times import format_time
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import hash_of_secret
from recovery.models import Actor, Drill, Role, Token, User
from recovery.models.statements import fetch
from recovery.readers.redaction import refuse_secrets
from recovery.services import audit
from recovery.services.locks import lock_job

PREFIX = "rcon_"  # The masker knows this shape.
SECRET_BYTES = 24

_NAME = re.compile(r"[\w.@+-]{1,150}")


def add_token(
    *,
    actor: Actor,
    name: str,
    kind: Token.Kind,
    workflows: Sequence[str] = (),
    lifetime: timedelta | None = None,
    user: str = "",
) -> str:
    """The new token's secret, which cannot be had again. A user token is for `user`, or else the user called `name`."""
    name = _checked(name)
    with audit.refusals_logged("token.added", actor, {"token": name}):
        actor.require(Role.ADMIN)
        if lifetime is not None and lifetime <= timedelta():
            raise BadInput("the token would expire at once; give it a longer life, or none")
        scope = sorted({fields.within("a workflow", fields.name, each) for each in workflows})
        if trials := [each for each in scope if is_trial(each)]:
            raise BadInput(f"{trials[0]} belongs to a drill, which makes its own tokens")
        refuse_secrets("the name of the token or of a workflow", name, *scope)
        person = _person(kind, user.strip(), name)
        lock_job("tokens")
        if Token.objects.filter(name=name, revoked_at=None).exists():
            raise BadInput(f"there is already a token named {name}; revoke it, or choose another name")
        secret = PREFIX + secrets.token_hex(SECRET_BYTES)
        token = Token.objects.create(
            name=name,
            kind=kind,
            secret_hash=hash_of_secret(secret),
            workflows=scope,
            user=person,
            created_by=actor.name,
            expires_at=timezone.now() + lifetime if lifetime else None,
        )
        _record("token.added", actor, token)
        return secret


def add_drill_token(drill: Drill, name: str, kind: Token.Kind, expires_at: datetime | None, workflow: str = "") -> str:
    """One that a drill makes for itself, or for a trial's worker."""
    secret = PREFIX + secrets.token_hex(SECRET_BYTES)
    drill.tokens.create(
        name=name,
        kind=kind,
        secret_hash=hash_of_secret(secret),
        workflows=[workflow] if workflow else [],
        created_by=drill.opened_by,
        expires_at=expires_at,
    )
    return secret


def revoke_token(*, actor: Actor, name: str) -> None:
    name = _checked(name)
    with audit.refusals_logged("token.revoked", actor, {"token": name}):
        actor.require(Role.ADMIN)
        lock_job("tokens")
        token = Token.objects.filter(name=name, revoked_at=None).first()
        if not token:
            raise BadInput(f"there is no token named {name} to revoke")
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        # Those of the drills that it opened go with it.
        Token.objects.filter(drill__opened_by=name, revoked_at=None).update(revoked_at=token.revoked_at)
        _record("token.revoked", actor, token)


def list_tokens(*, actor: Actor) -> QuerySet[Token]:
    actor.require(Role.ADMIN)
    return Token.objects.filter(drill=None).select_related("user").order_by("-id")


def recognise(secret: str) -> Token:
    """The active token with this secret."""
    token = next(iter(fetch(Token, "secret_hash = {}", hash_of_secret(secret))), None)
    if not token:
        raise Refused("unauthenticated", "This console has no such token.")
    if token.status != "active":
        raise Refused("unauthenticated", f"The token is {token.status}.")
    return token


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name := name.strip()) or name.startswith(PREFIX):
        raise BadInput("a token's name is up to 150 letters, digits and @.+-_, and is not the token itself")
    return name


def _person(kind: Token.Kind, user: str, name: str) -> User | None:
    if kind != Token.Kind.USER:
        if user:
            raise BadInput(f"a {kind} token belongs to no user")
        return None
    wanted = fields.within("the user", fields.exact_name, user or name)
    person = User.objects.filter(username__iexact=wanted, is_active=True).first()
    if not person:
        raise BadInput(f"there is no active user named {wanted}; name the user for whom the token acts")
    return person


def _record(kind: str, actor: Actor, token: Token) -> None:
    detail = {
        "token": token.name,
        "token_kind": token.kind,
        "workflows": token.workflows,
        "user": token.user.username if token.user else None,
        "expires_at": format_time(token.expires_at) if token.expires_at else None,
    }
    audit.record(kind, actor, detail)
