"""The SQL kind against SQLite files and a real PostgreSQL server."""

import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from recovery.destinations.sql import postgres as postgres_reader
from recovery.destinations.sql import search
from recovery.destinations.sql import sqlite as sqlite_reader
from tests.destinations.asking import ARGUMENTS, STAMP, ask, unmet
from tests.support import programs, servers
from tests.support.processes import Process, free_port

PASSWORD = "reader-s3cret"
COLUMNS = "id text, stamp {stamp}, order_id integer, amount numeric(12, 2), created {time}"
PG_COLUMNS = COLUMNS.format(stamp="uuid", time="timestamptz")
LOOKUP = {
    "table": "refunds",
    "id": "id",
    "stamp": "stamp",
    "time": "created",
    "business_fields": ["order_id"],
    "match": {"order_id": "order_id", "amount_cents": "amount"},
}


class Shop:
    """A database with a writer's connection, in autocommit."""

    def __init__(self, writer, columns, **settings):
        self.run, self.settings = writer.execute, settings
        self.run(f"CREATE TABLE refunds ({columns})")
        self.run("CREATE TABLE account AS SELECT 'live' AS mode")

    def pay(self, id="re_1", amount=4900, table="refunds", created=None):
        self.run(f"INSERT INTO {table} VALUES ('{id}', '{STAMP}', 1042, {amount}, '{created or datetime.now(UTC)}')")

    def ask(self, settings=None, lookup=None, **question):
        common = {"kind": "sql", "retention": "forever", "control": {"table": "account", "expect": {"mode": "live"}}}
        return ask(common | self.settings | (settings or {}), LOOKUP | (lookup or {}), **question)


@pytest.fixture(autouse=True)
def short_wait_and_password(monkeypatch):
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", PASSWORD)
    for module in (postgres_reader, sqlite_reader):
        monkeypatch.setattr(module, "WRITER_WAIT_SECONDS", 0.1)


@contextmanager
def postgres_shop(url):
    """Read by a role that may only SELECT."""
    parts = urlsplit(url)
    role = f"reader_{parts.path[1:]}"
    with psycopg.connect(url, autocommit=True) as writer:
        writer.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        writer.execute(f"ALTER ROLE {role} SET default_transaction_isolation = 'repeatable read'")
        writer.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}")
        reader = f"postgresql://{role}@127.0.0.1:{parts.port}{parts.path}"
        yield Shop(writer, PG_COLUMNS, url=reader, secret_env="RECOVERY_SECRET_SHOP")


@pytest.fixture
def pg(postgres):
    with postgres_shop(postgres.new_database()) as shop:
        yield shop


@pytest.fixture
def lite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop #1.db", isolation_level=None)) as writer:
        yield Shop(writer, COLUMNS.format(stamp="text", time="text"), url=f"sqlite:///{tmp_path}/shop%20%231.db")


@pytest.fixture
def lite_wal(lite):
    lite.run("PRAGMA journal_mode = WAL")
    return lite


@pytest.fixture(params=["pg", "lite", "lite_wal"])
def shop(request):
    return request.getfixturevalue(request.param)


def test_rows_are_absent_then_found_then_duplicated(shop):
    assert (shop.ask().answer, shop.ask(stamp=None).answer) == ("absent", "unknown")
    shop.pay()
    for evidence in (shop.ask(), shop.ask(stamp=None)):
        assert (evidence.answer, evidence.receipt, evidence.result["amount"]) == ("found", "re_1", 4900)
    assert shop.ask(arguments=ARGUMENTS | {"amount_cents": 49.5}).answer == "conflict"
    shop.pay()
    assert (shop.ask().answer, shop.ask().effects) == ("conflict", 2)


def test_a_row_that_commits_late_is_never_absent(shop):
    shop.run("BEGIN")
    shop.pay()
    assert unmet(shop.ask()) == ["quiet"]
    shop.run("COMMIT")
    assert shop.ask().answer == "found"


def test_a_commit_just_before_the_check_for_writers_is_seen(shop, monkeypatch):
    def commit_first(inspect):
        return lambda *arguments: (shop.run("COMMIT"), inspect(*arguments))[1]

    for engine in (postgres_reader.Postgres, sqlite_reader.Sqlite):
        monkeypatch.setattr(engine, "inspect", commit_first(engine.inspect))
    shop.run("BEGIN")
    shop.pay()
    assert shop.ask().answer == "found"


def test_absence_needs_the_control_row_and_a_retention(shop):
    assert unmet(shop.ask({"control": None, "retention": None})) == ["control", "kept"]
    shop.run("UPDATE account SET mode = 'staging'")
    assert (shop.ask().error, shop.ask().answer) == (True, "unknown")


def test_a_misspelt_table_or_column_is_an_error(shop):
    for lookup in ({"stamp": "stmap"}, {"table": "refund"}):
        evidence = shop.ask(lookup=lookup)
        assert (evidence.answer, evidence.error) == ("unknown", True)


def test_a_journals_value_is_only_a_parameter(shop):
    shop.pay()
    lookup = {"business_fields": ["id"], "match": {"id": "id"}}
    evidence = shop.ask(lookup=lookup, stamp=None, arguments={"id": "' OR '%s' <> '"})
    assert (evidence.answer, evidence.error, evidence.receipts) == ("unknown", False, [])


def test_more_rows_than_the_limit_is_not_a_whole_read(lite, monkeypatch):
    monkeypatch.setattr(search, "MAX_ROWS", 1)
    lite.pay()
    lite.pay("re_2", created="2020-01-01T00:00:00Z")
    assert lite.ask(stamp=None).answer == "unknown"


def test_a_time_without_a_zone_counts_only_if_policy_gives_one(lite):
    lite.pay(created=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}")
    assert lite.ask(stamp=None).answer == "unknown"
    assert lite.ask(lookup={"time_zone": "UTC"}, stamp=None).answer == "found"


def test_a_sqlite_file_is_neither_changed_nor_made(lite, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert lite.ask().answer == "absent"
    assert lite.ask({"url": f"sqlite:///{tmp_path}/typo.db"}).error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_locked_table_times_out(pg):
    pg.run("BEGIN; LOCK TABLE refunds")
    assert pg.ask({"timeout": "0.2s"}).error


def test_a_view_that_writes_is_stopped(pg):
    pg.run("""
        CREATE FUNCTION spoil() RETURNS text SECURITY DEFINER LANGUAGE sql
            AS $$ UPDATE account SET mode = 'spoilt' RETURNING mode $$;
        CREATE VIEW writing AS SELECT spoil() AS mode
    """)
    assert "read-only" in pg.ask({"control": {"table": "writing", "expect": {"mode": "spoilt"}}}).summary
    assert pg.run("SELECT mode FROM account").fetchall() == [("live",)]


def test_a_row_hidden_by_row_level_security_is_not_absent(pg):
    pg.pay()
    pg.run("ALTER TABLE refunds ENABLE ROW LEVEL SECURITY")
    assert pg.ask().summary == "not found (row-level security may hide the row)"


def test_a_view_or_an_unlogged_table_cannot_prove_absence(pg):
    pg.run("CREATE VIEW recent AS SELECT * FROM refunds; CREATE UNLOGGED TABLE scratch (LIKE refunds)")
    assert unmet(pg.ask(lookup={"table": "public.recent"})) == ["authoritative"]
    assert unmet(pg.ask(lookup={"table": "scratch"})) == ["kept"]


def test_an_open_write_to_a_child_table_is_seen(pg):
    pg.run("CREATE TABLE march () INHERITS (refunds)")
    pg.run("BEGIN")
    pg.pay(table="march")
    assert unmet(pg.ask()) == ["quiet"]


@pytest.mark.parametrize(("end", "expected"), [("ROLLBACK", []), ("COMMIT", ["kept"])])
def test_a_journaled_transaction_id_is_asked_about(pg, end, expected):
    pg.run("BEGIN")
    hints = {"xid": pg.run("SELECT pg_current_xact_id()::text").fetchone()[0]}
    assert unmet(pg.ask(hints=hints)) == ["quiet"]
    pg.run(end)
    evidence = pg.ask(hints=hints)
    assert (unmet(evidence), evidence.error) == (expected, False)


def test_only_the_named_credential_is_used_and_it_is_not_shown(pg, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert pg.ask({"secret_env": None}).error
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "authentication")
    assert "password [masked] failed" in pg.ask().summary


def test_the_consoles_environment_chooses_neither_the_server_nor_the_schema(pg, monkeypatch):
    pg.pay()
    with monkeypatch.context() as patch:
        for name, value in {"PGHOSTADDR": "no address", "PGPORT": "none", "PGOPTIONS": "-c search_path=other"}.items():
            patch.setenv(name, value)
        assert pg.ask().answer == "found"


@contextmanager
def standby_of(server):
    programs_folder = programs.require(programs.POSTGRESQL).resolve().parent
    with tempfile.TemporaryDirectory() as name:
        options, port = {"cwd": name, **servers._unprivileged(name)}, free_port()
        copy = [programs_folder / "pg_basebackup", "-d", server.url, "-D", "data", "-R", "-N", "-c", "fast"]
        subprocess.run(copy, check=True, capture_output=True, **options)
        start = [programs_folder / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        start.append("--max_prepared_transactions=1")
        with Process(start, Path(name, "log"), stop_signal=signal.SIGINT, **options) as process:
            process.wait_for_output("ready to accept read")
            yield lambda url: url.replace(f":{urlsplit(server.url).port}/", f":{port}/")


def test_neither_a_replica_nor_a_prepared_transaction_gives_absent():
    with servers.postgres() as primary, postgres_shop(url := primary.new_database()) as shop, standby_of(primary) as at:
        shop.settings["url"] = at(shop.settings["url"])
        assert shop.ask().summary == "not found (this is a replica, which may lag)"
        with psycopg.connect(at(url), autocommit=True) as promoted:
            shop.run = promoted.execute
            shop.run("SELECT pg_promote()")
            assert shop.ask().answer == "absent"
            shop.run("BEGIN")
            shop.pay()
            shop.run("PREPARE TRANSACTION 'refund'")
        assert unmet(shop.ask()) == ["quiet"]
