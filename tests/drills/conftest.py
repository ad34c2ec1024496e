import json
import subprocess
from pathlib import Path

import pytest

from tests.support.console import COMMAND, Console

EXAMPLE = Path(__file__).parents[2] / "examples" / "monthly_report"
DRILL_SECONDS = 900


class Driller:
    """Drills the monthly report, or a changed copy of its file, on one running console."""

    def __init__(self, folder, url, env):
        self.folder, self.url, self.env = folder, url, env

    def file(self, *replacements, name="drill.toml"):
        text = (EXAMPLE / name).read_text().replace("${DRILL_HOME}", str(EXAMPLE))
        for script in ("office.py", "mail_server.py"):
            text = text.replace(script, f'"{EXAMPLE / script}"')
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (path := self.folder / name).write_text(text)
        return path

    def words(self, file, *options):
        return [COMMAND, "drill", file, "--console", self.url, *options]

    def run(self, file, *options, **env):
        words = self.words(file, *options)
        return subprocess.run(words, env=self.env | env, capture_output=True, text=True, timeout=DRILL_SECONDS)

    def trial(self, file, only, status, **env):
        done = self.run(file, "--json", "--only", only, **env)
        assert done.returncode == status, done.stderr + done.stdout
        (trial,) = json.loads(done.stdout)["trials"]
        return trial


@pytest.fixture(scope="session")
def driller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drills")
    console = Console(folder / "home", RECOVERY_SWEEP_SECONDS=0.25, OFFICE_FOLDER=folder, NO_PROXY="127.0.0.1")
    policy = folder / "policy.toml"
    policy.write_text((EXAMPLE / "policy.toml").read_text().replace("${DRILL_SCRATCH}", str(folder)))
    console.ok("policy", "apply", policy)
    token = console.ok("token", "add", "ci", "--kind", "drill").strip()
    with console.serve() as server:
        yield Driller(folder, server.url, console.env | {"RECOVERY_DRILL_TOKEN": token})
