"""A real PostgreSQL server, written by the real saver, read live and through real dumps."""

import gzip
import subprocess
from urllib.parse import urlsplit

import psycopg
import pytest

from recovery.domain.errors import BadInput
from recovery.readers.langgraph import read_database
from tests.readers.langgraph.lab import Lab, email, nested, refund
from tests.readers.langgraph.reading import SAMPLES, runs_in, shown
from tests.support import programs
from tests.support.processes import free_port

ODD = "März\t'quoted' \\ \"name\";\n-- line"
DISTRACTIONS = r"""
    CREATE TABLE "a note" (body text);
    INSERT INTO "a note" VALUES (E'it''s;\nCOPY public.checkpoints (thread_id) FROM stdin;\n\\.');
    CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $body$ BEGIN -- it's
    INSERT INTO checkpoints VALUES ('x'); END $body$;
"""
SAMPLE = (SAMPLES / "postgres_dump_mixed" / "dump.sql").read_text(encoding="utf-8")


def on(thread):
    return {"configurable": {"thread_id": thread}}


def snapshots(runs):
    return {found.run: found.snapshot for found in runs}


def live(url, **options):
    return snapshots(read_database(url, print, **options))


def dumped(url, folder, *options):
    pg_dump = programs.require(programs.POSTGRESQL).resolve().with_name("pg_dump")
    subprocess.run([pg_dump, *options, "-f", folder / "dump", url], check=True)
    return snapshots(runs_in(folder).values())


@pytest.fixture(scope="module")
def url(postgres, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"), postgres.new_database())
    lab.run(lab.agent([refund("O'Neil \\ é")]), config=on(ODD))
    lab.run(nested(lab.agent([refund("a")], gate="batched")), config=on("waiting"))
    lab.run_killed(lab.agent([email("b"), refund("c")]), "c", once_saved=["b"])
    with psycopg.connect(lab.postgres_url) as connection:
        connection.execute(DISTRACTIONS)
    return lab.postgres_url


def test_a_live_database_shows_each_thread(url):
    assert {run: shown(snapshot) for run, snapshot in live(url).items()} == {
        ODD: {"O'Neil \\ é": "completed"},
        "waiting": {"a": "awaiting_approval"},
        "thread-1": {"b": "completed", "c": "outcome_unknown"},
    }


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--inserts",
        "--column-inserts --quote-all-identifiers",
        "--rows-per-insert=3 --on-conflict-do-nothing",
        "--data-only --inserts",
        "--clean --create",
        "--compress=6",
    ],
)
def test_every_form_of_plain_dump_reads_as_the_live_database_does(url, tmp_path, options):
    assert dumped(url, tmp_path, *options.split()) == live(url)


def test_a_custom_format_dump_says_how_to_convert_it(url, tmp_path):
    with pytest.raises(BadInput, match="pg_restore"):
        dumped(url, tmp_path, "--format=custom")


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM checkpoint_writes WHERE thread_id = 'thread-1' AND channel = 'messages'",
        "UPDATE checkpoint_writes SET blob = '\\x90' WHERE thread_id = 'thread-1' AND idx < 0",
    ],
)
def test_a_stamp_changes_with_the_writes_of_its_own_thread(postgres, tmp_path, change):
    lab = Lab(tmp_path / "lab", postgres.new_database())
    for thread in ("thread-1", "thread-2"):
        lab.run(lab.agent([refund("a")], gate="batched"), config=on(thread))
    known = {(found.run, found.stamp) for found in read_database(lab.postgres_url, print)}
    assert live(lab.postgres_url, skip=lambda *seen: seen in known) == {}
    with psycopg.connect(lab.postgres_url) as connection:
        connection.execute(change)
    assert live(lab.postgres_url, skip=lambda *seen: seen in known).keys() == {"thread-1"}


def test_threads_of_two_schemas_are_kept_apart(postgres, tmp_path):
    lab = Lab(tmp_path / "lab", postgres.new_database())
    lab.run(lab.agent([refund("a")]))
    with psycopg.connect(lab.postgres_url) as connection:
        connection.execute('ALTER SCHEMA public RENAME TO "Team A"; CREATE SCHEMA public')
    assert live(lab.postgres_url).keys() == {"thread-1"}
    lab.run(lab.agent([refund("b")]))
    assert live(lab.postgres_url).keys() == {"thread-1", "Team A/thread-1"}
    assert dumped(lab.postgres_url, tmp_path) == live(lab.postgres_url)


def test_one_read_sees_one_moment(postgres, tmp_path):
    lab = Lab(tmp_path, postgres.new_database())
    build = lab.chain("send", asks=["send"])
    for thread in "ab":
        lab.run(build, {"steps": []}, on(thread))
    before, reading = live(lab.postgres_url), read_database(lab.postgres_url, print)
    next(reading)
    lab.run(build, {"steps": []}, on("b"))
    assert snapshots(reading)["b"] == before["b"] != live(lab.postgres_url)["b"]


def test_a_database_without_the_tables_is_named_as_such(postgres):
    with pytest.raises(BadInput, match="no LangGraph tables"):
        live(postgres.new_database())


def test_no_error_shows_the_password(url):
    server = urlsplit(url)
    for bad in (
        url.replace(server.password, "FAKE-password"),
        f"postgresql://u:FAKE-password@127.0.0.1:{free_port()}/d",
        f"postgresql://u:FAKE-password%zz@127.0.0.1:{server.port}/d",
        "FAKE-password",
    ):
        with pytest.raises(BadInput) as raised:
            live(bad)
        assert "FAKE-password" not in str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [SAMPLE.replace("\n", "\r\n").encode("utf-16"), SAMPLE.encode("utf-8-sig"), gzip.compress(SAMPLE.encode())],
    ids=["PowerShell", "byte-order mark", "gzip"],
)
def test_a_dump_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "dump").write_bytes(saved)
    assert snapshots(runs_in(tmp_path).values()) == snapshots(runs_in(SAMPLES / "postgres_dump_mixed").values())


@pytest.mark.parametrize("end", ["COPY public.checkpoints ", "parallel\t"])
def test_a_dump_that_is_cut_short_is_refused(tmp_path, end):
    (tmp_path / "dump.sql").write_text(SAMPLE[: SAMPLE.rindex(end)], encoding="utf-8")
    with pytest.raises(BadInput, match=r"dump\.sql, line \d+: the dump is cut short"):
        runs_in(tmp_path)


def test_another_applications_dump_is_not_claimed(tmp_path):
    (tmp_path / "dump.sql").write_text(SAMPLE.replace("checkpoint_writes", "orders"), encoding="utf-8")
    assert runs_in(tmp_path) == {}
