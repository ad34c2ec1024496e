"""Sets the demo up in a temporary folder, and takes all of it down again."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from console.management import django_started
from console.schema import migrate_if_needed
from examples import payments
from examples.demo import processes
from examples.demo.journals import write_journals

KILLED_ORDER = "1042"


@dataclass(frozen=True)
class Demo:
    url: str
    payments_url: str
    passwords: dict[str, str]  # By user name.
    checkpoints: Path  # The killed LangGraph run's.
    server: processes.Child


@contextmanager
def staged(port: int = 0, payments_port: int = 0) -> Iterator[Demo]:
    """Once in a process, since it starts Django on the temporary home."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="recovery-demo-")))
        _use_only(folder / "home")
        service = stack.enter_context(payments.serve(folder / "ledger.sqlite", processes.port_or_any(payments_port)))
        checkpoints = folder / "agent" / "checkpoints.sqlite"
        passwords = _seed(folder / "journals", checkpoints, service.url)
        server, url = stack.enter_context(processes.console(processes.port_or_any(port)))
        yield Demo(url, service.url, passwords, checkpoints, server)


def _use_only(home: Path) -> None:
    """The shell may be set up for a real console, which neither this process nor its children may reach."""
    for name in list(os.environ):
        if name in ("DATABASE_URL", "REDIS_URL") or name.startswith("RECOVERY_"):
            del os.environ[name]
    os.environ["RECOVERY_HOME"] = str(home)


def _seed(journals: Path, checkpoints: Path, payments_url: str) -> dict[str, str]:
    with ExitStack() as stack:
        with processes.doomed_agent(KILLED_ORDER, checkpoints, payments_url):
            stack.enter_context(django_started())
            from examples.demo import seeding  # Models can be imported only once Django has started.

            migrate_if_needed()
            passwords = seeding.add_people()
        write_journals(journals, payments_url)
        seeding.add_runs(payments_url, journals, checkpoints.parent)
    return passwords
