"""`serve` reaches its first page nearly as soon as the bare app, and in little more memory."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import httpx

from benchmarks.bare import Bare
from benchmarks.frame import Ratio, throwaway_console
from benchmarks.frame.durable import durable_postgres
from benchmarks.frame.turns import in_turns
from tests.support.processes import Process, free_port

SETTLING_SECONDS = 5  # Memory is read once the embedded worker has started and swept.
PASSWORD = "only for this benchmark"


def measure() -> Iterator[Ratio]:
    with durable_postgres() as postgres, throwaway_console(DATABASE_URL=postgres.new_database()) as console:
        # Both run from compiled bytecode, as installed packages do. The round that warms them up writes it.
        console.env.pop("PYTHONDONTWRITEBYTECODE", None)
        console.env["PYTHONPYCACHEPREFIX"] = str(console.home.with_name("bytecode"))
        console.ok("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)
        bare, log = Bare(console.env["DATABASE_URL"], console.env), console.home.with_name("bare.log")
        contenders = {
            "console": partial(_start, lambda port: console.start("serve", "--bind", f"127.0.0.1:{port}"), "/", {}),
            "bare": partial(_start, lambda port: bare.start(port, log), "/rows", bare.headers),
        }
        samples = in_turns(contenders, int(os.environ.get("BENCH_ROUNDS", 9)))
    ours, theirs = ([median(each) for each in zip(*samples[name], strict=True)] for name in contenders)
    yield Ratio("from `serve` to its first page, against the bare app", ours[0], theirs[0], "s", at_most=1.9)
    yield Ratio("its memory", ours[1], theirs[1], "MiB", at_most=1.9)


def _start(launch: Callable[[int], Process], path: str, headers: dict[str, str]) -> tuple[float, float]:
    """The seconds until the page has arrived, and the memory a little later."""
    port = free_port()
    with httpx.Client(headers=headers, follow_redirects=True, timeout=120, trust_env=False) as client:
        started = time.perf_counter()
        with launch(port) as server:
            while not _listens(port):
                if server.popen.poll() is not None:
                    raise RuntimeError(f"the server ended:\n{server.output}")
                time.sleep(0.005)
            client.get(f"http://127.0.0.1:{port}{path}").raise_for_status()
            seconds = time.perf_counter() - started
            client.close()  # An open connection would hold up its stopping.
            time.sleep(SETTLING_SECONDS)
            return seconds, _memory_mib(server.popen.pid)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _memory_mib(pid: int) -> float:
    """The resident memory of a process and its descendants. A page that they share is counted once."""
    processes = [Path(f"/proc/{each}/smaps_rollup").read_text().splitlines()[1:] for each in _family(pid)]
    kib = [{name: int(size) for name, size, _ in map(str.split, lines)} for lines in processes]
    # Pss would also share libraries with whatever else is running, so those count as in the process that has most.
    return (sum(each["Pss_Anon:"] for each in kib) + max(each["Rss:"] - each["Anonymous:"] for each in kib)) / 1024


def _family(leader: int) -> Iterator[int]:
    """A server is started in a process group of its own."""
    for pid in (int(each.name) for each in Path("/proc").iterdir() if each.name.isdecimal()):
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == leader:
                yield pid
