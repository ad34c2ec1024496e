import socket
import sys
from contextlib import suppress

import httpx
import pytest

from console.server import parse_bind
from recovery.domain.errors import BadInput
from tests.support.console import Console, Server, error_line

HTMX = "/static/django_htmx/django-htmx.js"

WITH_A_TASK_RUNNING = """
import time
from console import cli, workers

workers.wait_for_running_tasks = lambda seconds: time.sleep(seconds) or print("finished", flush=True)
cli.main(["serve", "--bind", "127.0.0.1:0"])
"""

INTERRUPTING = """
import os, pkgutil, signal, sys, time
from console.cli import main

path, _, name = sys.argv[1].rpartition(".")
owner = pkgutil.resolve_name(path)
real = getattr(owner, name)

def interrupted(self):
    os.killpg(0, signal.SIGINT)
    time.sleep(1)
    real(self)

setattr(owner, name, interrupted)
main(["serve", "--bind", "127.0.0.1:0"])
"""


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    console = Console(tmp_path_factory.mktemp("server") / "home", RECOVERY_ALLOWED_HOSTS="console.test")
    with console.serve() as server:
        yield server


def test_a_new_console_prints_a_link_to_create_the_first_admin(server):
    assert server.setup_url.startswith(f"{server.url}/setup/")


def test_static_files_are_served_without_being_collected(server):
    assert get(server.url + HTMX).status_code == 200


def test_only_allowed_hosts_are_answered(server):
    assert get(f"{server.url}/nothing/", headers={"Host": "console.test"}).status_code == 404
    assert get(f"{server.url}/nothing/", headers={"Host": "other.test"}).status_code == 400


def test_a_browser_runs_no_inline_script(server, page):
    page.goto(f"{server.url}/nothing/")
    page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("ending", ["stop", "interrupt"])
def test_a_signal_ends_the_server_cleanly_and_frees_its_port(console, ending):
    with console.serve() as server:
        get(server.url + HTMX)
        greeting = server.output
        assert getattr(server, ending)() == 0
        assert server.output == greeting
    with pytest.raises(httpx.ConnectError):
        get(server.url)


@pytest.mark.slow
def test_a_connection_that_outlasts_the_grace_does_not_get_the_server_killed(console, tmp_path):
    """As one does that a browser has opened ahead of need."""
    with Server([sys.executable, "-c", WITH_A_TASK_RUNNING], tmp_path / "log", env=console.env) as server:
        server.wait_for(lambda: server.url, "printing its address")
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as stalled:
            stalled.sendall(b"GET / HT")
            get(server.url + HTMX)
            greeting = server.output
            assert (server.stop(), server.output) == (0, f"{greeting}finished\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment",
    [
        "gunicorn.workers.base.Worker.init_signals",  # Before the web process has handlers.
        "concurrent.futures.thread.ThreadPoolExecutor._adjust_thread_count",  # It holds its pool's lock.
    ],
)
def test_ctrl_c_is_clean_at_an_awkward_moment(console, tmp_path, moment):
    with Server([sys.executable, "-c", INTERRUPTING, moment], tmp_path / "log", env=console.env) as server:
        server.wait_for(lambda: server.url, "printing its address")
        with suppress(httpx.TransportError):
            get(server.url + HTMX)
        assert server.wait() == 0
        assert server.output.endswith("Ctrl-C stops it.\n")


def test_a_busy_port_is_one_line(console):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}" in error_line(console.run("serve", "--bind", address))


def test_a_bind_names_a_host_and_a_port():
    assert parse_bind("localhost:80") == ("localhost", 80)
    assert parse_bind("[::1]:0") == ("[::1]", 0)


@pytest.mark.parametrize("text", ["", "8000", ":8000", "localhost", "localhost:65536", "::1:80", "a..b:80", "a:-1"])
def test_any_other_bind_is_refused(text):
    with pytest.raises(BadInput, match="--bind must be HOST:PORT"):
        parse_bind(text)
