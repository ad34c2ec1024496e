"""Throwaway PostgreSQL and Redis servers on free loopback ports."""

import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import programs
from tests.support.processes import Process, free_port


@dataclass(frozen=True)
class Postgres:
    url: str  # The superuser's, without a database name.

    def new_database(self):
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


@contextmanager
def postgres():
    initdb = programs.require(programs.POSTGRESQL).resolve()
    with tempfile.TemporaryDirectory(prefix="recovery-postgres-") as name:
        folder, password = Path(name), secrets.token_hex(12)
        (folder / "password").write_text(password)
        options = {"cwd": folder, "env": os.environ | {"LC_ALL": "C"}, **_unprivileged(folder, folder / "password")}
        create = [
            initdb,
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "-N",
        ]
        created = subprocess.run(create, capture_output=True, text=True, **options)
        assert created.returncode == 0, created.stderr
        port = free_port()
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with Process(command, folder / "log", stop_signal=signal.SIGINT, **options) as process:
            process.wait_for_output("ready to accept connections")
            yield Postgres(f"postgresql://postgres:{password}@127.0.0.1:{port}")


@contextmanager
def redis(port=None):
    program, port = programs.require(programs.REDIS), port or free_port()
    with tempfile.TemporaryDirectory(prefix="recovery-redis-") as folder:
        command = [program, "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with Process(command, Path(folder, "log"), cwd=folder) as process:
            process.wait_for_output("Ready to accept connections")
            yield f"redis://127.0.0.1:{port}/0"


def _unprivileged(*paths):
    """PostgreSQL refuses to run as root, so root hands the paths and the process to `nobody`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in paths:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
