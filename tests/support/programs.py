"""Finds the programs that some tests need."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Program:
    title: str
    commands: tuple[str, ...]
    install: str
    places: tuple[str, ...] = ()  # Patterns below /, for packages that stay off PATH.

    def find(self):
        on_path = (shutil.which(command) for command in self.commands)
        elsewhere = (path for place in self.places for path in sorted(Path("/").glob(place), reverse=True))
        return next((Path(path) for path in (*on_path, *elsewhere) if path), None)


POSTGRESQL = Program(
    "PostgreSQL",
    ("initdb",),
    "`apt install postgresql` or `brew install postgresql`",
    ("usr/lib/postgresql/*/bin/initdb", "usr/pgsql-*/bin/initdb", "opt/homebrew/opt/postgresql*/bin/initdb"),
)
REDIS = Program("Redis", ("redis-server", "valkey-server"), "`apt install redis-server` or `brew install redis`")
DOVECOT = Program("Dovecot", ("dovecot",), "`apt install dovecot-imapd`", ("usr/sbin/dovecot",))
GO = Program("Go", ("go",), "`apt install golang-go golang-golang-x-mod-dev`")
CHROMIUM = Program(
    "Chromium",
    ("chromium", "chromium-browser", "google-chrome"),
    "`apt install chromium` or `brew install --cask google-chrome`",
    (
        "Applications/Chromium.app/Contents/MacOS/Chromium",
        "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ),
)


def require(program):
    """The program's path. Without it the test is skipped, or fails in CI, where a skip would hide it."""
    return program.find() or do_without(f"{program.title} was not found. Install it with {program.install}.")


def do_without(message):
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
