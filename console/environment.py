"""Reads and checks the environment for the settings. No error repeats a URL, since it may hold a password."""

import os
import secrets
import tempfile
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"
POOLED_POSTGRESQL = "console.postgresql"
STORE_NAME = "console.sqlite3"
POOL_SIZE = 16
POOL_WAIT_SECONDS = 10
SQLITE_BUSY_SECONDS = 60
CONNECT_SECONDS = 5
CONNECTION_AGE_SECONDS = 60
MAX_INTERVAL_SECONDS = 86_400


asked_for: set[str] = set()  # So that `doctor` can tell a misspelt variable.


def text(name: str) -> str:
    """A variable's value, taken literally. One that is empty counts as unset."""
    asked_for.add(name)
    return os.environ.get(name, "").strip()


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def flag(name: str) -> bool:
    return text(name).lower() in environ.Env.BOOLEAN_TRUE_STRINGS


def seconds(name: str, *, default: float) -> float:
    try:
        value = float(text(name) or default)
    except ValueError:
        value = 0
    if not 0 < value <= MAX_INTERVAL_SECONDS:
        raise ImproperlyConfigured(f"{name} must be a number of seconds, above 0 and at most {MAX_INTERVAL_SECONDS}")
    return value


def count(name: str, *, default: int) -> int:
    given = text(name) or str(default)
    if not (given.isdecimal() and len(given) <= 15 and int(given)):
        raise ImproperlyConfigured(f"{name} must be a whole number above 0")
    return int(given)


def home() -> Path:
    """The folder for the console's own files, created on first use."""
    data = text("XDG_DATA_HOME") or "~/.local/share"
    path = Path(text("RECOVERY_HOME") or f"{data}/recovery-console")
    try:
        path = path.expanduser().absolute()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except FileExistsError:
        raise _unusable_home(path, "it is not a folder") from None
    except OSError as error:
        raise _unusable_home(path, error.strerror) from None
    except RuntimeError:
        raise _unusable_home(path, "there is no such home folder") from None
    return path


def secret_key(home: Path) -> str:
    if key := text("RECOVERY_SECRET_KEY"):
        return key
    path = home / "secret-key"
    try:
        if not path.exists():
            _create_once(path, secrets.token_urlsafe(50))
        key = path.read_text(errors="replace").strip()
    except OSError as error:
        raise _unusable_home(home, error.strerror) from None
    if not key:
        raise ImproperlyConfigured(f"{path} is empty: delete it to have a new key made, which signs everyone out")
    return key


def database(home: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    default = {"ENGINE": SQLITE, "NAME": str(home / STORE_NAME)}
    config: dict[str, Any] = _parse_database(url) if url else default
    ours = _sqlite() if config["ENGINE"] == SQLITE else _postgresql()
    return config | ours | {"OPTIONS": ours["OPTIONS"] | config.get("OPTIONS", {})}


def _sqlite() -> dict[str, Any]:
    options = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        # SQLite has no row locks, so a transaction takes the write lock before it reads.
        "transaction_mode": "IMMEDIATE",
        "timeout": SQLITE_BUSY_SECONDS,
    }
    return {"CONN_MAX_AGE": CONNECTION_AGE_SECONDS, "CONN_HEALTH_CHECKS": True, "OPTIONS": options}


def _postgresql() -> dict[str, Any]:
    pool = {
        "min_size": 1,
        "max_size": count("RECOVERY_POOL_SIZE", default=POOL_SIZE),
        "timeout": POOL_WAIT_SECONDS,
        "reconnect_timeout": CONNECT_SECONDS,
        "num_workers": 1,
    }
    # A server that vanishes without a word is given up within about fifteen seconds.
    silence = {"keepalives_idle": 5, "keepalives_interval": 3, "keepalives_count": 3, "tcp_user_timeout": 15_000}
    options = {"connect_timeout": CONNECT_SECONDS, "pool": pool, **silence}
    return {
        "PREPARE": not flag("RECOVERY_NO_PREPARED_STATEMENTS"),
        "ENGINE": POOLED_POSTGRESQL,
        "CONN_MAX_AGE": 0,
        "CONN_HEALTH_CHECKS": False,
        "OPTIONS": options,
    }


def redis_url() -> str | None:
    url = text("REDIS_URL")
    if url and not _is_redis_url(url):
        raise ImproperlyConfigured(
            "REDIS_URL must look like redis://[:PASSWORD@]HOST:PORT/NUMBER, or rediss:// for TLS"
        )
    return url or None


def _is_redis_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        number = parts.path.strip("/") or "0"
        return parts.scheme in ("redis", "rediss") and bool(parts.hostname) and parts.port != 0 and number.isdecimal()
    except ValueError:
        return False


def _parse_database(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        with warnings.catch_warnings(action="ignore"):
            config: dict[str, Any] = environ.Env.db_url_config(url)
        # An unescaped / ? or # in a password pushes the rest of it into fields that errors print.
        password_spilled = config.get("ENGINE") == POSTGRESQL and "@" in parts.path + parts.query + parts.fragment
    except (ValueError, TypeError, ImproperlyConfigured):
        config, password_spilled = {}, False
    if password_spilled or config.get("ENGINE") not in (SQLITE, POSTGRESQL) or config["NAME"] in ("", ":memory:"):
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME or sqlite:////PATH,"
            " with special characters percent-encoded"
        )
    return config


def _create_once(path: Path, content: str) -> None:
    """Linking a finished file means that racing processes agree on one content, and none reads half of it."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # Created with mode 600.
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return


def _unusable_home(path: Path, cause: str | None) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"cannot use {path} as RECOVERY_HOME: {cause}")
