"""Starts Django for a command, and turns what an operator can put right into one-line errors."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, load_command_class
from django.db import Error as DatabaseError

from console.collector import collector_paused
from console.schema import disconnect, prepare_store
from recovery.domain.errors import BadInput, Refused

DJANGO_OPTIONS = {
    "--force-color",
    "--no-color",
    "--pythonpath",
    "--settings",
    "--skip-checks",
    "--traceback",
    "--verbosity",
    "--version",
}


@contextmanager
def django_started() -> Iterator[None]:
    # Not setdefault: the shell may be set up for another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    try:
        with collector_paused():
            django.setup()
        logging.captureWarnings(settings.RECOVERY_JSON_LOGS)
        try:
            yield
        finally:
            disconnect()
    except (CommandError, ImproperlyConfigured) as error:
        raise BadInput(_flat(error)) from error
    except DatabaseError as error:
        if settings.DEBUG:
            raise
        raise Refused("database_error", explain(error)) from error


def run_command(program: str, name: str, arguments: list[str]) -> int:
    """Runs one of the app's management commands. To end with another status than 0, it raises SystemExit."""
    with django_started():
        with collector_paused():
            command = load_command_class("recovery", name)
        command.suppressed_base_arguments = DJANGO_OPTIONS
        try:
            options = vars(command.create_parser(program, name).parse_args(arguments))
        except CommandError as error:
            raise BadInput(f"{_flat(error).removeprefix('Error: ')} (see `{program} {name} --help`)") from error
        prepare_store()
        # Django's checks would import every page, and they have already run in `make lint`.
        command.execute(*options.pop("args", ()), **options | {"skip_checks": True})
    return 0


def explain(error: DatabaseError) -> str:
    database = settings.DATABASES["default"]
    cause = " ".join(str(error).partition("\n")[0].split())
    if password := database.get("PASSWORD"):
        cause = cause.replace(str(password), "***")
    return f"cannot use the database {database['NAME']}: {cause}"


def _flat(error: Exception) -> str:
    return " ".join(str(error).split())
