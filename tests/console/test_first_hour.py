"""From a team's own database to a short queue, with the commands that they would type."""

import os
import pty
import subprocess

import pytest

from tests.readers.langgraph.lab import Lab
from tests.support import threads
from tests.support.console import COMMAND, error_line
from tests.support.journals import interrupted

HEALTHY = 60
BY_TEAM = ("--workflow-key", "team")


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    threads.fill(lab, HEALTHY)
    return lab.database


def queued(report):
    return sorted(run["run"] for run in report["runs"] if run["needs_a_person"])


def test_only_the_killed_threads_are_queued_under_the_drafted_policy(console, database, tmp_path):
    draft, policy = console.ok("policy", "suggest", database, *BY_TEAM), tmp_path / "policy.toml"
    assert f"same arguments in {HEALTHY // 4} runs" in draft
    policy.write_text(draft)
    untouched = console.json("check", database, "--policy", policy, *BY_TEAM)
    assert len(queued(untouched)) == HEALTHY // 4 + 3, "a repeated call is harmless only if a person says so"

    policy.write_text(threads.marked_read_only(draft, "read_order"))
    console.ok("policy", "apply", policy)
    console.ok("import", database, *BY_TEAM)
    assert queued(console.json("runs")) == threads.KILLED
    lines = console.ok("runs").splitlines()
    assert lines[0] == f"{HEALTHY + 3} runs; 3 need a person."
    assert lines[2].startswith(f"support / {threads.KILLED[0]}")
    assert [line for line in lines if "healthy" in line] == []


def test_the_longest_prefix_outranks_metadata_which_outranks_the_one_name(console, database):
    prefixes = ["--workflow-prefix", "killed-=dead", "--workflow-prefix", "killed-after=paid"]
    runs = console.json("check", database, *prefixes, *BY_TEAM, "--workflow", "rest")["runs"]
    workflows = {run["run"]: run["workflow"] for run in runs}
    assert [workflows[name] for name in (*threads.KILLED, "healthy-0")] == ["paid", "dead", "dead", "support"]
    runs = console.json("check", database, "--workflow-key", "absent", "--workflow", "rest")["runs"]
    assert {run["workflow"] for run in runs} == {"rest"}


def test_since_leaves_old_threads_out_and_says_so(console, database):
    report = console.json("check", database, "--since", "2999-01-01")
    assert report["runs"] == []
    assert f"{HEALTHY + 3} runs were last active before" in report["warnings"][-1]


@pytest.mark.parametrize("words", [("--since", "yesterday"), ("--since", "2026-02-30"), ("--workflow-prefix", "a")])
def test_a_bad_choice_is_one_line(console, database, words):
    assert words[1] in error_line(console.run("import", database, *words))


def test_a_terminal_gets_a_progress_bar_and_a_script_does_not(console, tmp_path):
    journal = tmp_path / "journal.jsonl"
    journal.write_text(interrupted().text)
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        subprocess.run([COMMAND, "import", journal], env=console.env | {"TERM": "xterm"}, stderr=stderr, check=True)
        assert b"Storing" in os.read(shown.fileno(), 65536)
    assert console.run("import", journal).stderr == ""
