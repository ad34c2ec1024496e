import socket
import subprocess
import sys
from ipaddress import ip_network

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured

from console import security
from console.exposure import refuse_if_unsafe, unsafe_settings
from recovery.domain.errors import Refused
from tests.support.console import Console, error_line
from tests.support.world import PASSWORD

PRODUCTION = {"RECOVERY_PRODUCTION": 1, "RECOVERY_BASE_URL": "https://console.test", "RECOVERY_PROXIES": "127.0.0.1"}
OIDC = {
    "RECOVERY_OIDC_ISSUER": "https://id.test",
    "RECOVERY_OIDC_CLIENT_ID": "console",
    "RECOVERY_OIDC_ROLES": '{"sre": "operator"}',
}


@pytest.fixture
def safe(settings):
    settings.RECOVERY_PRODUCTION, settings.RECOVERY_BASE_URL = True, "https://console.test"
    settings.RECOVERY_PROXIES = [ip_network("10.0.0.0/8")]
    assert unsafe_settings() == []
    return settings


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("RECOVERY_PRODUCTION", False, "RECOVERY_PRODUCTION"),
        ("RECOVERY_BASE_URL", "http://console.test", "RECOVERY_BASE_URL"),
        ("RECOVERY_PROXIES", [], "RECOVERY_PROXIES"),
        ("RECOVERY_PROXIES", [ip_network("0.0.0.0/0")], "RECOVERY_PROXIES"),
        ("DEBUG", True, "RECOVERY_DEBUG"),
        ("SECRET_KEY", "change-me", "RECOVERY_SECRET_KEY"),
        ("ALLOWED_HOSTS", ["*"], "RECOVERY_ALLOWED_HOSTS"),
        ("RECOVERY_CSRF_ORIGINS", ["http://console.test"], "RECOVERY_CSRF_ORIGINS"),
    ],
)
def test_each_unsafe_setting_is_refused_by_name(safe, name, value, named):
    setattr(safe, name, value)
    with pytest.raises(Refused, match=named):
        refuse_if_unsafe("0.0.0.0")


def test_loopback_needs_nothing_unless_in_production_mode(settings):
    for host in ("127.0.0.1", "[::1]", "localhost"):
        refuse_if_unsafe(host)
    settings.RECOVERY_PRODUCTION = True
    with pytest.raises(Refused, match="in production mode"):
        refuse_if_unsafe("127.0.0.1")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RECOVERY_OIDC_ISSUER", "http://id.test"),
        ("RECOVERY_OIDC_CLIENT_ID", ""),
        ("RECOVERY_OIDC_ROLES", "sre"),
        ("RECOVERY_OIDC_TRUST_EMAIL", "ture"),
    ],
)
def test_a_bad_provider_setting_is_named(monkeypatch, name, value):
    for each in (OIDC | {name: value}).items():
        monkeypatch.setenv(*each)
    with pytest.raises(ImproperlyConfigured, match=name):
        security.provider()


@pytest.mark.slow
def test_serve_refuses_before_it_listens(console):
    assert "beyond loopback, with these settings" in error_line(console.run("serve", "--bind", "0.0.0.0:0"))


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, OIDC], ids=["local", "provider"])
def test_djangos_deployment_check_is_clean_in_production_mode(tmp_path, more):
    command = [sys.executable, "-m", "django", "check", "--deploy", "--settings", "console.settings"]
    done = subprocess.run(command, env=Console(tmp_path, **PRODUCTION, **more).env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("System check identified no issues (0 silenced).\n", "")


@pytest.mark.slow
def test_in_production_no_log_gets_a_link_or_what_a_malformed_request_held(tmp_path):
    with Console(tmp_path / "home", **PRODUCTION).serve() as server:
        for head in ("GET /setup/hunter2/", "GET / HTTP/1.1\r\nAuthorization Bearer hunter2"):
            with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
                connection.sendall(f"{head}\r\n\r\n".encode())
                assert b" 400 " in connection.recv(100)
        assert ("user add" in server.output, server.setup_url, "hunter2" in server.output) == (True, None, False)


@pytest.mark.slow
def test_behind_a_proxy_cookies_need_tls_and_a_lock_out_hits_one_client(tmp_path):
    console = Console(tmp_path / "home", **PRODUCTION, RECOVERY_LOCKOUT_FAILURES=1)
    console.ok("user", "add", "kim", "--role", "operator", stdin=PASSWORD)
    proxied = {"Host": "console.test", "X-Forwarded-Proto": "https", "Origin": "https://console.test"}
    with console.serve() as server:

        def sign_in(client, password):
            token = "t" * 32
            headers = proxied | {"X-Forwarded-For": client, "Cookie": f"csrftoken={token}", "X-CSRFToken": token}
            typed = {"username": "kim", "password": password}
            return httpx.post(f"{server.url}/login/", data=typed, headers=headers, timeout=60)

        assert httpx.get(f"{server.url}/login/", timeout=60).headers["Location"].startswith("https://")
        assert sign_in("192.0.2.1", "wrong").status_code == sign_in("192.0.2.1", PASSWORD).status_code == 429
        other = sign_in("192.0.2.2", PASSWORD)
        assert [cookie.endswith("Secure") for cookie in other.headers.get_list("Set-Cookie")] == [True, True]
        assert "max-age=" in other.headers["Strict-Transport-Security"]
        console.ok("user", "unlock", "kim")
        assert sign_in("192.0.2.1", PASSWORD).status_code == 302
