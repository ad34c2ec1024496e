"""The guide to restoring PostgreSQL, and the restores that the console notices by itself."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

import recovery_client
from tests.live.harness import ROOT
from tests.stack.agents import Agent
from tests.support import programs
from tests.support.console import COMMAND
from tests.support.stack import OWN

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs" / "backups.md").read_text().partition("\n## PostgreSQL\n")[2]
BACK_UP, RESTORE = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[:2]


def shell(stack, folder, script):
    path = os.pathsep.join([str(COMMAND.parent), str(programs.POSTGRESQL.find().resolve().parent), os.environ["PATH"]])
    env = stack.console.env | {"PATH": path, "ADMIN_URL": f"{stack.postgres.url}/postgres"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def by_the_guide(stack, folder):
    stack.kill(*OWN)
    shell(stack, folder, RESTORE)
    stack.start(*OWN)


def behind_the_consoles_back(stack, folder):
    script = """
        psql "$ADMIN_URL" -c 'CREATE DATABASE loaded OWNER recovery'
        pg_restore --single-transaction --no-owner --dbname="${DATABASE_URL%/*}/loaded" recovery.dump
        psql "$ADMIN_URL" -v ON_ERROR_STOP=1 -c 'ALTER DATABASE recovery ALLOW_CONNECTIONS false' \
          -c 'DROP DATABASE recovery WITH (FORCE)' -c 'ALTER DATABASE loaded RENAME TO recovery'
    """
    shell(stack, folder, script)


def from_a_template(stack, folder):
    """The copy's tables keep their ids."""
    stack.kill(*OWN)
    stack.end_sessions()
    script = """
        psql "$ADMIN_URL" -v ON_ERROR_STOP=1 -c 'CREATE DATABASE copied OWNER recovery TEMPLATE recovery' \
          -c 'DROP DATABASE recovery' -c 'ALTER DATABASE copied RENAME TO recovery'
    """
    shell(stack, folder, script)
    stack.start(*OWN)


def on_a_new_timeline(stack, _folder):
    """As recovery to a point in time ends, or a standby's promotion."""
    with psycopg.connect(f"{stack.postgres.url}/postgres", autocommit=True) as server:
        server.execute("ALTER SYSTEM SET restore_command = 'false'")
        (data,) = server.execute("SHOW data_directory").fetchone()
    stack.stop("postgres")
    Path(data, "recovery.signal").touch()
    Path(data, "recovery.signal").chmod(0o666)
    stack.start("postgres")


@pytest.mark.parametrize("restore", [by_the_guide, behind_the_consoles_back, from_a_template, on_a_new_timeline])
def test_after_a_restore_a_stale_worker_is_refused_and_the_run_is_in_doubt(stack, stage, tmp_path, restore):
    agent = Agent(stage)
    with suppress(recovery_client.Fenced), agent.run("restored") as run:
        run.checkpoint(completed_steps=[])
        agent.refund("remembered")
        shell(stack, tmp_path, BACK_UP)
        agent.refund("forgotten")
        restore(stack, tmp_path)
        with pytest.raises(recovery_client.Fenced):
            agent.refund("stale")
    assert [refund["order_id"] for refund in stage.paid()] == ["remembered", "forgotten"]
    found = stage.run("restored")
    assert found["verdict"] == "blocked"
    assert sum("the store was restored" in reason for reason in found["checks"]["effects"]["reasons"]) == 1
    order = {"version": found["version"], "objective_applies": True}
    assert stage.site.request("POST", f"/runs/{found['id']}/resume", json=order).status_code == 409
