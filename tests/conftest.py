import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from tests.support import browser as chromium
from tests.support import journals, programs, servers
from tests.support.console import Console, is_console_variable

TESTS = Path(__file__).parent
WITHOUT_DJANGO = [TESTS / "audit", TESTS / "domain", TESTS / "readers", TESTS / "destinations"]
DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption(
        "--database",
        choices=["sqlite", "postgresql"],
        default="sqlite",
        help="the store behind Django; postgresql runs only the tests that use it",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    for name in filter(is_console_variable, list(os.environ)):
        del os.environ[name]
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        return  # Its workers would read the settings with what they inherit from it, and so share one home.
    home = os.environ["RECOVERY_HOME"] = tempfile.mkdtemp(prefix="recovery-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    if on_postgresql(config):
        # No server is there. The real address is filled in once a test needs one.
        os.environ["DATABASE_URL"] = f"postgresql://{quote(home, safe='')}/postgres"
    if needs_django(config):
        import django

        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        django.setup()
        let_flush_empty_the_audit_log()


def let_flush_empty_the_audit_log():
    from django.db.backends.base.operations import BaseDatabaseOperations

    from recovery.models.guards import unguarded

    flush = BaseDatabaseOperations.execute_sql_flush

    def flush_unguarded(operations, statements):
        with unguarded(operations.connection):
            flush(operations, statements)

    BaseDatabaseOperations.execute_sql_flush = flush_unguarded


def pytest_runtest_setup(item):
    """Each test's database starts empty, which beside the last test's signed heads would be a fork."""
    if uses_database(item):
        for name in ("audit-heads", "audit-key"):
            path = Path(os.environ["RECOVERY_HOME"], name)
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def on_postgresql(config):
    return config.getoption("--database") == "postgresql"


def needs_django(config):
    paths = [Path(argument.partition("::")[0]).resolve() for argument in config.args]
    return not paths or not all(any(path.is_relative_to(folder) for folder in WITHOUT_DJANGO) for path in paths)


def uses_database(item):
    return bool(item.get_closest_marker("django_db") or DATABASE_FIXTURES.intersection(item.fixturenames))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # The pages and the API have met SQLite by then, and the services both stores.
        second_pass = on_postgresql(config) and not item.path.is_relative_to(TESTS / "services")
        if second_pass or item.path.is_relative_to(TESTS / "live"):
            item.add_marker("slow")
    if on_postgresql(config):
        config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
        items[:] = filter(uses_database, items)


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, however many tests share it."""
    for reason in sorted({report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}):
        terminalreporter.write_line(reason, yellow=True)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if on_postgresql(request.config):
        from django.db import connection

        server = urlsplit(request.getfixturevalue("postgres").url)
        connection.settings_dict.update(
            HOST=server.hostname, PORT=server.port, USER=server.username, PASSWORD=server.password
        )


@pytest.fixture(scope="session")
def postgres():
    """A throwaway PostgreSQL server. `new_database()` gives the URL of an empty database."""
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_url():
    with servers.redis() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it lasts, Playwright's event loop keeps `asyncio.run` from working in this thread."""
    with chromium.launch(programs.require(programs.CHROMIUM)) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page with cookies of its own. For a second person, open another with `browser.new_page()`."""
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        context.set_default_timeout(chromium.TIMEOUT_SECONDS * 1000)
        yield context.new_page()


@pytest.fixture
def console(tmp_path):
    """The real command, with an empty home of its own."""
    return Console(tmp_path / "home")


@pytest.fixture
def world(db, tmp_path):
    """A console whose clock stands still at `journals.LATER` until a test moves it."""
    from recovery.services import setbacks
    from tests.support.world import World

    with time_machine.travel(journals.LATER, tick=False) as clock:
        yield World(tmp_path, clock)
    set_aside = list(setbacks._until)
    setbacks._until.clear()
    assert not set_aside, "the sweep only logs that it could not derive these runs"
