import os
import socket
from pathlib import Path

import pytest

from tests.destinations.services import github, mail, s3, stripe


@pytest.fixture(scope="module", autouse=True)
def no_ambient_settings():
    """The SDKs that write to the test services must not find this machine's keys, proxies or metadata service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "NETRC"):
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture
def dead_port():
    """Held but not listening, so that it cannot be anyone else's."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def secret(monkeypatch):
    """Sets a credential, and gives the setting that names it."""

    def name(value, variable="RECOVERY_SECRET_OTHER"):
        monkeypatch.setenv(variable, value)
        return {"secret_env": variable}

    return name


@pytest.fixture
def stripe_api(secret, dead_port):
    with stripe.FakeStripe(secret, dead_port) as service:
        yield service


@pytest.fixture
def github_api(secret, dead_port):
    with github.FakeGitHub(secret, dead_port) as service:
        yield service


@pytest.fixture
def store(secret, dead_port):
    with s3.Store(secret, dead_port) as service:
        yield service


@pytest.fixture(scope="session")
def dovecot():
    with mail.dovecot() as server:
        yield server


@pytest.fixture
def mailbox(dovecot, secret, dead_port):
    with mail.Account(dovecot, secret, dead_port) as account:
        yield account


@pytest.fixture
def plugin(monkeypatch):
    """A package that adds a kind, laid out as pip installs it."""
    from recovery.destinations import kinds

    monkeypatch.syspath_prepend(Path(__file__).with_name("plugin"))
    kinds.added.cache_clear()
    yield
    kinds.added.cache_clear()
