"""The bare app: the least that Django and DRF can do for an API that writes and a page that lists."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx

from console import environment, gunicorn_options
from tests.support.processes import Process, free_port

START_SECONDS = 120


class Bare:
    """Its tables, added to a database. It gets the console's gunicorn and database settings, and none of its code."""

    def __init__(self, database_url: str, env: Mapping[str, str] = os.environ) -> None:
        self.headers = {"Authorization": f"Bearer {(token := secrets.token_hex(24))}"}
        with patch.dict(os.environ, DATABASE_URL=database_url):
            given = {"database": environment.database(Path()), "gunicorn": gunicorn_options.OPTIONS, "token": token}
        self._env = {**env, "BARE": json.dumps(given)}
        # Run from this folder, so that it does not import this module, httpx and the tests' helpers.
        self._command, self._folder = [sys.executable, "-m", "app"], Path(__file__).parent
        subprocess.run(self._command, cwd=self._folder, env=self._env, check=True)

    def start(self, port: int, log: Path) -> Process:
        return Process([*self._command, f"127.0.0.1:{port}"], log, cwd=self._folder, env=self._env)


@contextmanager
def bare_app(database_url: str) -> Iterator[httpx.Client]:
    """The client has its address and token.

    `post("/entries/7")` locks row 7 of 1,000, as an agent locks its own run; `post("/entries")` locks row 1.
    `get("/rows")` is the page.
    """
    bare, port = Bare(database_url), free_port()
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory(prefix="recovery-bare-") as folder,
        bare.start(port, Path(folder, "log")) as server,
        httpx.Client(base_url=url, headers=bare.headers, timeout=START_SECONDS, trust_env=False) as client,
    ):
        server.wait_for_output("Ctrl-C stops it")
        yield client
