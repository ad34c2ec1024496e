import psycopg
import pytest

from tests.support.console import Console
from tests.support.processes import free_port

pytestmark = pytest.mark.slow

POLICY = """
[destinations.shop]
kind = "stripe"
account = "acct_1"
live = false
secret_env = "RECOVERY_SECRET_SHOP"
"""


def findings(console, status):
    done = console.run("doctor")
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return done.stdout


def test_a_new_console_has_no_failure_and_is_not_created(console):
    assert "there is no store" in findings(console, 0)
    assert not (console.home / "console.sqlite3").exists()


def test_each_fault_is_named_and_no_password_is(tmp_path):
    console = Console(
        tmp_path / "home",
        DATABASE_URL=f"postgresql://recovery:first-password@127.0.0.1:{free_port()}/recovery",
        REDIS_URL=f"redis://:second-password@127.0.0.1:{free_port()}/0",
        RECOVERY_PRODUCTION=1,
        RECOVERY_BASE_ULR="https://console.example.com",
        RECOVERY_SOURCE_ROOTS=tmp_path / "absent",
    )
    printed = findings(console, 1)
    for words in (
        "did you mean RECOVERY_BASE_URL?",
        "RECOVERY_PROXIES does not name",
        "each machine makes up its own key",
        "(RECOVERY_SOURCE_ROOTS) is no folder",
        "Redis at REDIS_URL cannot be used",
        "cannot use the database recovery",
    ):
        assert words in printed
    assert "-password" not in printed


def test_a_machine_that_lacks_what_the_others_have_is_told(tmp_path, postgres, redis_url):
    url = postgres.new_database()
    first, second = (Console(tmp_path / name, DATABASE_URL=url, REDIS_URL=redis_url) for name in ("first", "second"))
    (tmp_path / "policy.toml").write_text(POLICY)
    first.ok("policy", "apply", tmp_path / "policy.toml")
    first.ok("audit", "key")
    with psycopg.connect(url) as database:
        database.execute("UPDATE recovery_storestate SET sweepers_key = 'another'")
    printed = findings(second, 1)
    for words in (
        "fsync is off",
        "`beat` and a `worker` must run",
        "give each process one RECOVERY_SECRET_KEY",
        "Give every machine the same key",
        "there is no admin",
        "shop: the credential RECOVERY_SECRET_SHOP is not set",
    ):
        assert words in printed
