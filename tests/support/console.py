"""Runs the installed `recovery-console` command as a user would."""

import itertools
import json
import os
import re
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import PATIENCE_SECONDS, Process

COMMAND = Path(sysconfig.get_path("scripts"), "recovery-console")


def is_console_variable(name):
    return name in ("DATABASE_URL", "REDIS_URL") or name.startswith(("RECOVERY_", "DJANGO_", "CELERY_"))


class Server(Process):
    @property
    def url(self):
        """The printed address, without a closing slash."""
        found = re.search(r"serving at (http://\S+)/\n", self.output)
        return found and found[1]

    @property
    def setup_url(self):
        found = re.search(r"http://\S+/setup/\S+", self.output)
        return found and found[0]


class Console:
    """One installation: a home, and any other variables, as in `Console(home, DATABASE_URL=url)`."""

    def __init__(self, home, **env):
        self.home = Path(home)
        inherited = {name: value for name, value in os.environ.items() if not is_console_variable(name)}
        self.env = inherited | {"RECOVERY_HOME": str(home)} | {name: str(value) for name, value in env.items()}
        self._numbers = itertools.count(1)

    def run(self, *words, stdin="", timeout=2 * PATIENCE_SECONDS):
        """The finished process, whatever its exit status."""
        command = [COMMAND, *map(str, words)]
        return subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True, timeout=timeout)

    def ok(self, *words, stdin=""):
        """The output of a command that must succeed."""
        done = self.run(*words, stdin=stdin)
        assert done.returncode == 0, f"exit {done.returncode}: {done.stderr}"
        return done.stdout

    def json(self, *words):
        return json.loads(self.ok(*words, "--json"))

    def start(self, *words):
        """A command in the background, for a `with` block."""
        return Process([COMMAND, *words], self._log(words[0]), env=self.env)

    @contextmanager
    def serve(self, bind="127.0.0.1:0"):
        with Server([COMMAND, "serve", "--bind", bind], self._log("serve"), env=self.env) as server:
            server.wait_for(lambda: server.url, "printing its address")
            yield server

    def _log(self, name):
        return self.home.with_name(f"{self.home.name}-{name}-{next(self._numbers)}.log")


def error_line(done):
    """The one line that a refused command must print."""
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    return done.stderr
