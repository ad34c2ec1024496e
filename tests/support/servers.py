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
    with postgres_cluster() as (server, start), start():
        yield server


@contextmanager
def postgres_cluster(*, durable=False, disk=None):
    """A server that is not running yet, and a function that starts its process, again and again if need be."""
    initdb = programs.require(programs.POSTGRESQL).resolve()
    within = disk or ("/tmp" if os.geteuid() == 0 else None)  # `nobody` may not enter a TMPDIR of root's.
    with tempfile.TemporaryDirectory(prefix="recovery-postgres-", dir=within) as name:
        folder, password = Path(name), secrets.token_hex(12)
        (folder / "password").write_text(password)
        options = {"cwd": folder, "env": os.environ | {"LC_ALL": "C"}, **_unprivileged(folder, folder / "password")}
        access = ["-U", "postgres", "-A", "scram-sha-256", "--pwfile=password"]
        created = subprocess.run(
            [initdb, "-D", "data", *access, "-E", "UTF8", "-N"], capture_output=True, text=True, **options
        )
        assert created.returncode == 0, created.stderr
        port = free_port()
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]

        def start():
            process = Process(
                command + ([] if durable else ["-F"]), folder / "log", stop_signal=signal.SIGINT, **options
            )
            return process.once_it_prints("ready to accept connections")

        yield Postgres(f"postgresql://postgres:{password}@127.0.0.1:{port}"), start


@contextmanager
def redis(port=None):
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix="recovery-redis-") as folder, start_redis(port, Path(folder)):
        yield f"redis://127.0.0.1:{port}/0"


def start_redis(port, folder):
    command = [programs.require(programs.REDIS), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    return Process(command, folder / "redis.log", cwd=folder).once_it_prints("Ready to accept connections")


def _unprivileged(*paths):
    """PostgreSQL refuses to run as root, so root hands the paths and the process to `nobody`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in paths:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
