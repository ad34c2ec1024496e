"""The bare app: the least that Django and DRF can do for an API that writes, served as the console is."""

import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.processes import Process

ROOT = Path(__file__).parents[2]
START_SECONDS = 120


@contextmanager
def bare_app(database_url: str) -> Iterator[httpx.Client]:
    """Adds its tables to the database and serves. The client has its address and token: `client.post("/entries")`."""
    token = secrets.token_hex(24)
    env = os.environ | {"DATABASE_URL": database_url, "BARE_TOKEN": token}
    with tempfile.TemporaryDirectory(prefix="recovery-bare-") as folder:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
            command = [sys.executable, "-m", "benchmarks.bare", descriptor]
            server = Process(command, Path(folder, "log"), cwd=ROOT, env=env, pass_fds=[descriptor])
        headers = {"Authorization": f"Bearer {token}"}
        with server, httpx.Client(base_url=url, headers=headers, timeout=START_SECONDS, trust_env=False) as client:
            server.wait_for_output("Ctrl-C stops it")
            yield client
