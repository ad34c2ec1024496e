"""The demo's child processes. They share its process group, so whatever ends the group ends them."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
CONSOLE = Path(sysconfig.get_path("scripts"), "recovery-console")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 15
GLANCE_SECONDS = 0.25

Child = subprocess.Popen[str]


@dataclass(frozen=True)
class Serving:
    url: str
    exit_status: Callable[[], int | None]  # None while it runs.


# Given a folder and a port, it sets up the store's environment, and gives the way to serve once the store is filled.
Serve = Callable[[], AbstractContextManager[Serving]]
Layout = Callable[[Path, int], AbstractContextManager[Serve]]


class DemoFailed(Exception):
    pass


def interrupt_on_stop_signals() -> None:
    """The first raises KeyboardInterrupt. Later ones are ignored, so that they cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)


def port_or_any(port: int) -> int:
    """The port if it is free, and otherwise 0, which asks for any free one."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port


@contextmanager
def child(*command: object, **options: Any) -> Iterator[Child]:
    words = [str(word) for word in command]
    options.setdefault("stdout", subprocess.PIPE)
    with Child(words, cwd=ROOT, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


def lines(process: Child, *, meanwhile: Callable[[], None]) -> Iterator[str]:
    """What it prints, until it ends. `meanwhile` is called even while it is silent."""
    unfinished = b""
    while process.stdout:
        meanwhile()
        if select.select([process.stdout], [], [], GLANCE_SECONDS)[0]:
            # Not readline, whose buffer would hide lines from select.
            if not (chunk := os.read(process.stdout.fileno(), 4096)):
                return
            *whole, unfinished = (unfinished + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)


@contextmanager
def doomed_agent(order: str, checkpoints: Path, payments_url: str) -> Iterator[None]:
    """A LangGraph run that kills itself just after paying. It runs beside the block, whose end waits for that."""
    checkpoints.parent.mkdir(parents=True, exist_ok=True)
    options = ("--kill", "after", "--checkpoints", checkpoints, "--payments", payments_url)
    with child(sys.executable, "-m", "examples.refund_graph", "run", order, *options, stderr=subprocess.STDOUT) as run:
        yield
        output, _ = run.communicate()
        if run.returncode != -signal.SIGKILL:
            raise DemoFailed(f"the LangGraph agent did not reach its refund:\n{output}")


def embedded(_folder: Path, port: int) -> AbstractContextManager[Serve]:
    return nullcontext(lambda: _console(port_or_any(port)))


@contextmanager
def _console(port: int) -> Iterator[Serving]:
    """`recovery-console serve`, and its address once it is serving. Its errors go to our terminal."""
    with child(CONSOLE, "serve", "--bind", f"127.0.0.1:{port}") as server:
        address = server.stdout and re.search(r"http://[\d.:]+", server.stdout.readline())
        if not address:
            raise DemoFailed("the console did not start")
        yield Serving(address[0], server.poll)
