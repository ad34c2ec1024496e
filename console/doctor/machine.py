"""What can be judged without the database."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db import connection

from console import environment
from console.broker import why_broker_fails
from console.doctor.findings import Finding
from console.exposure import unsafe_settings
from recovery.destinations.credentials import FOLDER_VARIABLE, PREFIX

BROKER_SECONDS = 3
MIN_FREE_BYTES = 1024**3
MIN_TOKEN_LENGTH = 20
# Those that the settings do not read: credentials', and the client's.
OTHER_VARIABLES = {FOLDER_VARIABLE, *(f"RECOVERY_{name}" for name in ("URL", "TOKEN", "SPOOL", "JOURNAL", "PROCESS"))}


def examine() -> Iterator[Finding]:
    for check in (_variables, _security, _folders, _broker, _metrics):
        yield from check()


def _variables() -> Iterator[Finding]:
    known = environment.asked_for | OTHER_VARIABLES
    for name in sorted(os.environ.keys() - known):
        if name.startswith("RECOVERY_") and not name.startswith(PREFIX):
            near = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(name, known, 1, 0.85))
            yield Finding("warn", "environment", f"{name} is set, and has no effect{near}")


def _security() -> Iterator[Finding]:
    if settings.RECOVERY_PRODUCTION:
        faults = [Finding("FAIL", "security", fault) for fault in unsafe_settings()]
        yield from faults or [Finding("ok", "security", "production mode, with safe settings")]
    else:
        shared = settings.REDIS_URL or connection.vendor == "postgresql"
        words = "RECOVERY_PRODUCTION is not set, so the console serves only on loopback"
        yield Finding("warn" if shared else "ok", "security", words)
        if settings.DEBUG:
            yield Finding("warn", "security", "RECOVERY_DEBUG is on, so an error shows code and data")
    if connection.vendor == "postgresql" and not environment.text("RECOVERY_SECRET_KEY"):
        yield Finding("warn", "secret key", "RECOVERY_SECRET_KEY is not set, so each machine makes up its own key")


def _folders() -> Iterator[Finding]:
    home, heads = settings.RECOVERY_HOME, settings.RECOVERY_AUDIT_HEADS
    written = {"RECOVERY_HOME": home, "RECOVERY_AUDIT_HEADS": heads, "TMPDIR": Path(tempfile.gettempdir())}
    for name, folder in written.items():
        nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            yield Finding("FAIL", "folders", f"{folder} ({name}) cannot be written by this user")
        elif (free := shutil.disk_usage(nearest).free) < MIN_FREE_BYTES:
            yield Finding("warn", "folders", f"{folder} ({name}) has only {free // 1024**2} MiB free")
    if home.stat().st_mode & 0o077:
        yield Finding("warn", "folders", f"{home} (RECOVERY_HOME) is open to other users; give it mode 700")
    readable = [("RECOVERY_SOURCE_ROOTS", root) for root in settings.RECOVERY_SOURCE_ROOTS]
    for name, path in [*readable, (FOLDER_VARIABLE, environment.text(FOLDER_VARIABLE))]:
        if path and not (os.access(path, os.R_OK | os.X_OK) and Path(path).is_dir()):
            yield Finding("FAIL", "folders", f"{path} ({name}) is no folder that this user can read")


def _broker() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        yield Finding("ok", "broker", "no REDIS_URL, so `serve` runs its own worker and beat")
    elif why := why_broker_fails(settings.REDIS_URL, BROKER_SECONDS):
        if password := urlsplit(settings.REDIS_URL).password:
            why = why.replace(password, "***").replace(unquote(password), "***")
        yield Finding("FAIL", "broker", f"Redis at REDIS_URL cannot be used, so work waits for the next sweep: {why}")
    else:
        yield Finding("ok", "broker", "Redis answers")


def _metrics() -> Iterator[Finding]:
    token = settings.RECOVERY_METRICS_TOKEN
    if token and len(token) < MIN_TOKEN_LENGTH:
        yield Finding("warn", "metrics", f"RECOVERY_METRICS_TOKEN is shorter than {MIN_TOKEN_LENGTH} characters")
    elif not token and settings.RECOVERY_PRODUCTION:
        yield Finding("warn", "metrics", "RECOVERY_METRICS_TOKEN is not set, so /metrics is off")
