"""Throwaway servers and consoles, and what a command costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import programs, servers
from tests.support.console import COMMAND, Console

_MAXRSS_PER_MIB = 1024**2 if sys.platform == "darwin" else 1024

kept = ExitStack()  # What several benchmarks share. It is closed after the last.


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


@contextmanager
def throwaway_postgres() -> Iterator[servers.Postgres]:
    """`new_database()` gives a URL. The server does not sync to disk."""
    if not programs.POSTGRESQL.find():
        raise SystemExit(f"This benchmark needs PostgreSQL. Install it with {programs.POSTGRESQL.install}.")
    with servers.postgres() as server:
        yield server


@contextmanager
def throwaway_console(**env: object) -> Iterator[Console]:
    """An empty, migrated console, as in `throwaway_console(DATABASE_URL=url)`. `with console.serve()` starts it."""
    with tempfile.TemporaryDirectory(prefix="recovery-bench-") as folder:
        console = Console(Path(folder, "home"), **env)
        console.ok("runs")
        yield console


def usage_of(console: Console, *words: object) -> Usage:
    """Runs a command that must succeed, however long it takes. A database server's share is not counted."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen([COMMAND, *map(str, words)], env=console.env, stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode, seconds = os.waitstatus_to_exitcode(status), time.perf_counter() - started
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise RuntimeError(f"`{words[0]}` ended with status {process.returncode}:\n{printed[-2000:]}")
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / _MAXRSS_PER_MIB, printed)
