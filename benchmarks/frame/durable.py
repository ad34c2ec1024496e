"""A throwaway PostgreSQL that syncs every commit to disk, as production's does and the tests' does not."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.frame.rigs import throwaway_postgres
from tests.support import programs, servers
from tests.support.processes import Process, free_port

DURABILITY = ("fsync", "synchronous_commit", "full_page_writes")


@contextmanager
def durable_postgres() -> Iterator[servers.Postgres]:
    """The tests' server, stopped and started again without the option that turns syncing off."""
    with throwaway_postgres() as quick:
        data = Path(_setting(quick, "data_directory"))
        programs_folder = programs.require(programs.POSTGRESQL).resolve().parent
        options = {"cwd": data.parent, "env": os.environ | {"LC_ALL": "C"}, **servers._unprivileged()}
        subprocess.run([programs_folder / "pg_ctl", "stop", "--silent", "-D", data], check=True, **options)
        port = free_port()
        command = [programs_folder / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""]
        with Process(command, data.with_name("durable.log"), stop_signal=signal.SIGINT, **options) as process:
            process.wait_for_output("ready to accept connections")
            server = servers.Postgres(f"{quick.url.rpartition(':')[0]}:{port}")
            if off := [name for name in DURABILITY if _setting(server, name) != "on"]:
                raise RuntimeError(f"PostgreSQL is running without {', '.join(off)}")
            yield server


def _setting(server: servers.Postgres, name: str) -> str:
    with psycopg.connect(f"{server.url}/postgres") as connection:
        return str(connection.execute("SELECT current_setting(%s)", [name]).fetchall()[0][0])
