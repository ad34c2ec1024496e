import signal
import subprocess

import pytest

from tests.support.processes import Process, wait_for

pytestmark = pytest.mark.slow

# It ignores polite signals, and has a child in its group and another that has left it and lost its parent.
HANG = (
    'trap "" INT TERM HUP; sleep 600 & echo $! $$ >> "$PIDS"; '
    '"$DRILL_PYTHON" -c "import subprocess as s, sys; print(s.Popen(sys.argv[1:], start_new_session=True).pid)"'
    ' sleep 600 >> "$PIDS"; wait; '
)


def living(pids):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True).stdout
    return [state for state in listed.split() if not state.startswith("Z")]


def test_an_agent_that_hangs_on_resuming_fails_and_is_killed(driller, tmp_path):
    file = driller.file(("resume = '", f"resume = '{HANG}"), ("[env]", 'timeout = "15s"\n[env]'))
    trial = driller.trial(file, "after-read", 1, PIDS=str(tmp_path / "pids"))

    assert "did not end within 15s" in trial["results"]["task_state"]["evidence"][0]
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3
    assert not living(pids)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_drill_that_is_ended_leaves_no_process(driller, tmp_path, number, status):
    (noted := tmp_path / "pids").touch()
    file = driller.file(("start = '", f"start = '{HANG}"), ("serve = '", """serve = 'echo $$ >> "$PIDS"; exec """))
    env = driller.env | {"PIDS": str(noted), "TMPDIR": str(tmp_path)}
    with Process(driller.words(file), tmp_path / "log", env=env, stop_signal=number) as drill:
        drill.wait_for(lambda: len(noted.read_text().split()) == 4, "the agent's hanging")
        pids = noted.read_text().split()
        assert len(living(pids)) == 4
        assert drill.stop() == status

    if number == signal.SIGKILL:
        wait_for(lambda: not living(pids), "the guard")
    assert not living(pids)
    assert "Traceback" not in drill.output
