"""A drill's child processes. Each has a process group of its own, and none outlives the block that started it."""

import itertools
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from console.drill import strays
from console.drill.masking import masked
from recovery.readers.text import printable

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GLANCE_SECONDS = 0.01
MAX_OUTPUT_BYTES = 2**20
QUOTED_BYTES = 8000
QUOTED_CHARACTERS = 400


class CommandFailed(Exception):
    pass


class Child:
    def __init__(self, name: str, process: subprocess.Popen[bytes], log: Path, env: Mapping[str, str]) -> None:
        self.name, self._process, self._env = name, process, env
        self._out, self._err = log.with_suffix(".out"), log.with_suffix(".err")

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def output(self) -> str:
        if self._out.stat().st_size > MAX_OUTPUT_BYTES:
            raise CommandFailed(f"{self.name} printed more than the limit of {MAX_OUTPUT_BYTES} bytes")
        return self._out.read_text(encoding="utf-8", errors="replace")

    @property
    def last_words(self) -> str:
        """The end of its errors, or else of its output, fit to print and to store."""
        lines = (_tail(self._err) or _tail(self._out)).splitlines()
        lines = lines[-1:] if any(line.startswith("Traceback") for line in lines) else lines[-3:]
        return printable(masked(" / ".join(line.strip() for line in lines), self._env)[-QUOTED_CHARACTERS:])

    @property
    def crashed(self) -> bool:
        """Python exits with 1 after any exception. Only a failed `assert` means to say no."""
        errors = _tail(self._err)
        return "AssertionError" not in errors and bool(re.search(r'^ *File ".*", line \d+', errors, re.MULTILINE))

    @property
    def ending(self) -> str:
        status, said = self.status or 0, self.last_words
        how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return f"{self.name} {how}" + (f": {said}" if said else "")

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.status is None:
            if time.monotonic() > deadline:
                raise CommandFailed(self.overdue(seconds))
            time.sleep(GLANCE_SECONDS)

    def first_lines(self, count: int, seconds: float) -> list[str]:
        """Of a server, which says where it listens once it does."""
        deadline = time.monotonic() + seconds
        while len(lines := self.output.split("\n")) <= count:
            if self.status is not None:
                raise CommandFailed(self.ending)
            if time.monotonic() > deadline:
                raise CommandFailed(f"{self.name} printed no line within {seconds:g}s; it must, once it is ready")
            time.sleep(GLANCE_SECONDS)
        return [line.strip() for line in lines[:count]]

    def overdue(self, seconds: float) -> str:
        said = self.last_words
        return f"{self.name} did not end within {seconds:g}s and was killed" + (f": {said}" if said else "")


class Processes:
    def __init__(self, mark: str) -> None:
        self._mark, self._numbers = mark, itertools.count(1)

    @contextmanager
    def started(
        self, name: str, words: Sequence[str], *, cwd: Path, env: Mapping[str, str], logs: Path
    ) -> Iterator[Child]:
        number = next(self._numbers)
        mark, log = f"{self._mark}-{number}.", logs / f"{number:03}-{name.strip('`').replace(' ', '-')}"
        # Files, since a pipe would fill up, or be held open by a grandchild.
        with log.with_suffix(".out").open("wb") as out, log.with_suffix(".err").open("wb") as err:
            process = subprocess.Popen(
                words,
                cwd=cwd,
                env={**env, strays.MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        try:
            yield Child(name, process, log, env)
        finally:
            strays.kill_marked(mark, process.pid)
            process.wait()


@contextmanager
def guarded() -> Iterator[Processes]:
    mark = secrets.token_hex(8)
    command = [sys.executable, "-I", "-S", strays.__file__, mark]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
        yield Processes(mark)


@contextmanager
def interrupted_by_stop_signals() -> Iterator[None]:
    """The first raises KeyboardInterrupt. Later ones are ignored, so that they cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, interrupt) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - QUOTED_BYTES, 0))
        text = file.read(QUOTED_BYTES).decode(errors="replace")
    # Half a secret would not be recognised as one.
    return (text.partition("\n")[2] if start else text).strip()
