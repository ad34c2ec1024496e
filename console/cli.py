"""The `recovery-console` command. It imports only what the chosen command needs, so `check` never loads Django."""

import os
import signal
import sys
from pkgutil import resolve_name
from typing import NamedTuple

from console.collector import collector_paused
from recovery.domain.errors import BadInput, Refused

PROGRAM = "recovery-console"
EXIT_ERROR = 2


class Command(NamedTuple):
    summary: str
    main: str | None = None  # A function from arguments to an exit status. Without one: the management command.


COMMANDS = {
    "check": Command("say whether the runs in some files are safe to resume; stores nothing", "console.check:main"),
    "drill": Command("interrupt a workflow at each boundary, and judge its recovery", "console.drill.command:main"),
    "serve": Command("run the console", "console.server:main"),
    "import": Command("store the runs in some files"),
    "runs": Command("report on the stored runs"),
    "export": Command("export recovery logs and the audit log, for an auditor"),
    "policy": Command("load the policy that runs are held to"),
    "user": Command("add, unlock or deactivate a user, or change how they sign in"),
    "token": Command("add, list or revoke the tokens of agents and scripts"),
    "webhook": Command("add, list or remove webhooks, or show their delivery log"),
    "audit": Command("check the sealed log, print its key or its head, or change its key"),
    "verify": Command("check an exported log; needs no database or network", "console.verify:main"),
    "retention": Command("erase the content of old runs, or place a legal hold"),
    "rebuild": Command("recompute the derived tables and report any difference"),
    "doctor": Command("say what is misconfigured", "console.doctor:main"),
    "backup": Command("copy the embedded store into one file", "console.backups:backup_main"),
    "restore": Command("put a backup back, and put every unfinished run in doubt", "console.backups:restore_main"),
    "move": Command("move the embedded store to PostgreSQL", "console.move:main"),
    "fence": Command("after a restore by other means, put every unfinished run in doubt", "console.backups:fence_main"),
    "worker": Command("run a Celery worker (with REDIS_URL)", "console.workers:worker_main"),
    "beat": Command("run Celery's scheduler (with REDIS_URL)", "console.workers:beat_main"),
}

HELP = """\
usage: {program} COMMAND [ARGUMENTS]

Recover interrupted AI-agent runs without repeating an effect.

commands:
{commands}

options:
  -h, --help  show this help; after a command, show that command's
  --version   show the version

environment:
  RECOVERY_HOME  the console's own files (default: ~/.local/share/recovery-console)
  DATABASE_URL   a PostgreSQL database (default: SQLite, in RECOVERY_HOME)
  REDIS_URL      a Redis server for Celery (default: a worker inside `serve`)
"""


def main(argv: list[str] | None = None) -> int:
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()  # A closed pipe must show here, not while Python exits.
    except (BadInput, Refused) as error:
        print(f"{PROGRAM}: {_one_line(str(error))}", file=sys.stderr)
        return EXIT_ERROR
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _dispatch(argv: list[str]) -> int:
    match argv:
        case [name, *arguments] if name in COMMANDS:
            return _run(name, arguments)
        case ["help", name] if name in COMMANDS:
            return _run(name, ["--help"])
        case ["-h" | "--help" | "help", *_]:
            print(_help(), end="")
            return 0
        case ["--version"]:
            from importlib.metadata import version

            print(PROGRAM, version(PROGRAM))
            return 0
        case [name, *_]:
            raise BadInput(f"{name!r} is not a command; choose from {', '.join(COMMANDS)}")
        case _:
            print(_help(), end="", file=sys.stderr)
            return EXIT_ERROR


def _run(name: str, arguments: list[str]) -> int:
    if target := COMMANDS[name].main:
        with collector_paused():
            command = resolve_name(target)
        status: int = command(arguments)
        return status
    with collector_paused():
        from console.management import run_command

    return run_command(PROGRAM, name, arguments)


def _help() -> str:
    commands = "\n".join(f"  {name:<10}{command.summary}" for name, command in COMMANDS.items())
    return HELP.format(program=PROGRAM, commands=commands)


def _one_line(text: str) -> str:
    """An error may quote a file, whose control characters must not reach the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
