"""Registering and changing sources. `polling` reads them."""

import os
from datetime import timedelta
from pathlib import Path

import msgspec
from django.conf import settings
from django.utils import timezone

from recovery.destinations.credentials import CREDENTIAL, Credential
from recovery.destinations.errors import Unreadable
from recovery.domain import fields as f
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject
from recovery.models import Actor, Role, Source
from recovery.readers.choices import Choices
from recovery.readers.redaction import refuse_secrets
from recovery.services import audit
from recovery.services.import_jobs import encoded
from recovery.services.locks import lock_job
from recovery.services.waking import wake

SHORTEST_INTERVAL = timedelta(seconds=5)
LONGEST_INTERVAL = timedelta(days=7)


def add_source(
    *, actor: Actor, name: str, kind: Source.Kind, location: str, every: timedelta, choices: Choices
) -> Source:
    with audit.refusals_logged("source.added", actor, {}):
        actor.require(Role.ADMIN)
        name = f.within("the name", f.name, name)
        refuse_secrets("the name", name)
        if kind == Source.Kind.FOLDER:
            permitted_folder(location)
        else:
            # Only the workers need to have it set. The error never repeats the text, which may be a URL.
            f.within("the location of a database", CREDENTIAL["secret_env?"], location)
        if not SHORTEST_INTERVAL <= every <= LONGEST_INTERVAL:
            raise BadInput(f"the interval must be from {SHORTEST_INTERVAL.seconds}s to {LONGEST_INTERVAL.days}d")
        lock_job("sources")
        if Source.objects.filter(name=name).exists():
            raise BadInput(f"there is a source named {name} already")
        source = Source.objects.create(
            name=name, kind=kind, location=location, every=every, choices=encoded(choices), due_at=timezone.now()
        )
        detail = {"kind": str(kind), "location": location, "every_seconds": every.total_seconds()}
        audit.record("source.added", actor, {**_named(source), **detail, **msgspec.to_builtins(choices)})
        wake("poll_source", source.pk)
        return source


def import_now(*, actor: Actor, source: Source) -> None:
    """During a poll, another follows it."""
    with audit.refusals_logged("source.requested", actor, _named(source)):
        actor.require(Role.ADMIN)
        if not Source.objects.filter(pk=source.pk).exclude(due_at=None).update(due_at=timezone.now()):
            raise Refused("not_applicable", "This source is paused. Resume it first.")
        audit.record("source.requested", actor, _named(source))
        wake("poll_source", source.pk)


def set_paused(*, actor: Actor, source: Source, paused: bool) -> None:
    kind = "source.paused" if paused else "source.resumed"
    with audit.refusals_logged(kind, actor, _named(source)):
        actor.require(Role.ADMIN)
        changing = Source.objects.filter(pk=source.pk, due_at__isnull=not paused)
        if changing.update(due_at=None if paused else timezone.now(), lease="", leased_until=None, stage=""):
            audit.record(kind, actor, _named(source))
            wake("poll_source", source.pk)


def remove_source(*, actor: Actor, source: Source) -> None:
    """The runs that it imported stay."""
    with audit.refusals_logged("source.removed", actor, _named(source)):
        actor.require(Role.ADMIN)
        if row := Source.objects.select_for_update().filter(pk=source.pk).first():
            row.delete()
            audit.record("source.removed", actor, _named(source))


def _named(source: Source) -> JsonObject:
    return {"source": source.name}


def permitted_folder(location: str) -> Path:
    """Its real path. Asked at every poll, since a link or the roots may have changed."""
    if not settings.RECOVERY_SOURCE_ROOTS:
        raise BadInput("no folder may be a source until RECOVERY_SOURCE_ROOTS names the folders that they lie under")
    if not location.isprintable() or not Path(location).is_absolute():
        raise BadInput("give the folder's full path")
    folder = Path(os.path.realpath(location))
    if not any(folder.is_relative_to(os.path.realpath(root)) for root in settings.RECOVERY_SOURCE_ROOTS):
        raise BadInput(f"the folder is not under {' or '.join(settings.RECOVERY_SOURCE_ROOTS)} (RECOVERY_SOURCE_ROOTS)")
    return folder


def database_url(variable: str) -> str:
    try:
        return Credential(variable, None).read() or ""
    except Unreadable as error:
        raise BadInput(f"{error} in the worker's environment") from None
