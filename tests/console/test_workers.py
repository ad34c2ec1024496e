import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import servers
from tests.support.console import Console, error_line
from tests.support.processes import Process, free_port

ROOT = Path(__file__).parents[2]
SWEPT = "finished recovery.tasks.sweep"


def probe(console, *words):
    command = [sys.executable, "-m", "tests.console.probe", *words]
    return Process(command, console.home.with_name("probe.log"), env=console.env, cwd=ROOT)


def test_serve_sweeps_with_no_redis_whatever_celery_variables_say(tmp_path):
    other_broker = f"redis://127.0.0.1:{free_port()}"
    console = Console(tmp_path / "home", RECOVERY_SWEEP_SECONDS=0.1, CELERY_BROKER_URL=other_broker)
    with probe(console, "serve", "--bind", "127.0.0.1:0") as server:
        server.wait_for(lambda: server.output.count(SWEPT) >= 3, "three sweeps")
        assert server.stop() == 0
    assert "Traceback" not in server.output


def test_worker_and_beat_sweep_on_postgresql_and_outlive_a_restart_of_redis(tmp_path, postgres):
    port = free_port()
    console = Console(
        tmp_path / "home",
        DATABASE_URL=postgres.new_database(),
        REDIS_URL=f"redis://127.0.0.1:{port}/0",
        RECOVERY_SWEEP_SECONDS=0.2,
    )
    with probe(console, "worker") as worker, console.start("beat") as beat:
        with servers.redis(port):
            worker.wait_for_output(SWEPT)
        worker.wait_for_output("Connection to broker lost")
        before = worker.output.count(SWEPT)
        with servers.redis(port):
            worker.wait_for(lambda: worker.output.count(SWEPT) > before + 2, "sweeping again")
            assert (worker.stop(), beat.interrupt()) == (0, 0)


def test_publishing_gives_up_when_redis_is_down(tmp_path):
    console = Console(tmp_path / "home", REDIS_URL=f"redis://127.0.0.1:{free_port()}/0")
    publish = "from console.celery import SWEEP_TASK, app; app.send_task(SWEEP_TASK)"
    done = subprocess.run([sys.executable, "-c", publish], env=console.env, capture_output=True, text=True, timeout=60)
    assert done.stderr.splitlines()[-1].startswith("kombu.exceptions.OperationalError")


def test_with_redis_serve_leaves_tasks_to_the_other_commands(tmp_path, redis_url):
    with Console(tmp_path / "home", REDIS_URL=redis_url).serve() as server:
        server.wait_for_output("`recovery-console worker` and `recovery-console beat`")
        assert server.stop() == 0


@pytest.mark.parametrize("name", ["worker", "beat"])
def test_without_redis_the_command_says_what_to_run(console, name):
    assert "`serve` runs its own worker and beat" in error_line(console.run(name))
