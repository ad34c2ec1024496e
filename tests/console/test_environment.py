import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured

from console import environment


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_default_home_is_a_private_folder_of_the_user(monkeypatch, tmp_path):
    monkeypatch.setenv("RECOVERY_HOME", "")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert environment.home() == tmp_path / ".local/share/recovery-console"
    assert mode(environment.home()) == 0o700


def test_racing_starts_agree_on_one_private_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        [key] = set(pool.map(environment.secret_key, [tmp_path] * 32))
    [file] = tmp_path.iterdir()
    assert len(key) >= 50
    assert (file.read_text(), mode(file)) == (key, 0o600)


def test_a_key_in_the_environment_is_used_as_it_is_and_not_stored(monkeypatch, tmp_path):
    monkeypatch.setenv("RECOVERY_SECRET_KEY", "$HOME")
    assert environment.secret_key(tmp_path) == "$HOME"
    assert not list(tmp_path.iterdir())


def test_a_database_url_keeps_its_password_and_options(monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", "postgres://ada:a%2Fb%40c@127.0.0.1:6000/books?sslmode=require")
    database = environment.database(tmp_path)
    assert (database["PASSWORD"], database["PORT"], database["NAME"]) == ("a/b@c", 6000, "books")
    assert database["OPTIONS"].items() >= {"connect_timeout": 5, "sslmode": "require"}.items()


def test_sqlite_named_by_a_url_locks_like_the_default(monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    assert environment.database(tmp_path)["OPTIONS"]["transaction_mode"] == "IMMEDIATE"


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "mysql://ada:hunter2@localhost/books",
        "postgresql://ada:hunter2@localhost",
        "postgresql://ada:hunter2@localhost:port/books",
        "postgresql://ada:12/hunter2@localhost/books",
        "postgresql://ada:hunter2@[::1/books",
        "sqlite://:memory:",
        "sqlite://",
    ],
)
def test_a_bad_database_url_is_refused_and_not_repeated(monkeypatch, tmp_path, url):
    monkeypatch.setenv("DATABASE_URL", url)
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL must look like") as refusal:
        environment.database(tmp_path)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("url", ["localhost:1", "amqp://localhost", "redis://:a/b@localhost", "redis://localhost/x"])
def test_a_bad_redis_url_is_refused(monkeypatch, url):
    monkeypatch.setenv("REDIS_URL", url)
    with pytest.raises(ImproperlyConfigured, match="REDIS_URL must look like"):
        environment.redis_url()


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_interval_is_refused(monkeypatch, value):
    monkeypatch.setenv("RECOVERY_SWEEP_SECONDS", value)
    with pytest.raises(ImproperlyConfigured, match="RECOVERY_SWEEP_SECONDS must be a number"):
        environment.seconds("RECOVERY_SWEEP_SECONDS", default=2)
