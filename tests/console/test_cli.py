import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from console import cli
from recovery.domain.errors import BadInput, Refused
from tests.support.console import COMMAND, Console, error_line
from tests.support.processes import free_port


def test_help_lists_every_command(console):
    assert {line.split()[0] for line in console.ok("--help").splitlines() if line} >= set(cli.COMMANDS)


def test_version_is_the_installed_one(console):
    assert console.ok("--version") == f"recovery-console {version('recovery-console')}\n"


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_a_command_explains_itself_without_creating_a_database(console, name):
    assert console.ok(name, "--help").startswith(f"usage: recovery-console {name}")
    assert not list(console.home.glob("*.sqlite3"))


def test_check_loads_no_django_and_creates_no_home(tmp_path):
    console = Console(tmp_path / "home", PYTHONPROFILEIMPORTTIME=1)
    done = console.run("check", "--help")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "console.cli" in imported
    assert not imported & {"django", "celery"}
    assert not console.home.exists()


def test_an_unknown_command_or_option_is_named(console):
    assert "'sevre' is not a command" in error_line(console.run("sevre"))
    assert "--jsno" in error_line(console.run("runs", "--jsno"))


@pytest.mark.parametrize(
    ("error", "status", "printed"),
    [
        (BadInput("no\n\x1b[2J", file="a", line=3), 2, "recovery-console: a, line 3: no\\n\\x1b[2J\n"),
        (Refused("taken", "That name is taken."), 2, "recovery-console: That name is taken.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_command_that_fails_prints_at_most_one_line(monkeypatch, capsys, error, status, printed):
    def fail(name, arguments):
        raise error

    monkeypatch.setattr(cli, "_run", fail)
    assert cli.main(["runs"]) == status
    assert capsys.readouterr().err == printed


def test_a_closed_pipe_is_quiet(console):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, "runs", "--json"], env=console.env, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_first_commands_may_start_at_once(console_on_each_database):
    with ThreadPoolExecutor(3) as pool:
        finished = list(pool.map(console_on_each_database.run, ["runs"] * 3))
    assert [(done.returncode, done.stderr) for done in finished] == [(0, "")] * 3


def test_python_files_in_the_current_folder_are_never_run(console, tmp_path):
    for module in ("sqlite3", "msgspec", "pytz", "yaml", "celeryconfig"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('ran a file of the user')")
    done = subprocess.run([COMMAND, "runs"], env=console.env, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_unreachable_database_is_one_line_without_the_password(tmp_path):
    console = Console(tmp_path / "home", DATABASE_URL=f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/books")
    line = error_line(console.run("runs"))
    assert "cannot use the database books" in line
    assert "hunter2" not in line


def test_a_damaged_database_is_one_line(console):
    console.home.mkdir()
    (console.home / "console.sqlite3").write_text("not a database " * 100)
    assert "file is not a database" in error_line(console.run("runs"))


def test_a_database_in_a_missing_folder_is_one_line(tmp_path):
    console = Console(tmp_path / "home", DATABASE_URL=f"sqlite:///{tmp_path}/missing/db")
    assert "its folder cannot be written" in error_line(console.run("runs"))


def test_a_home_that_cannot_be_made_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    assert "as RECOVERY_HOME" in error_line(Console(tmp_path / "file" / "home").run("runs"))
