"""Sets the demo up in a temporary folder, and takes all of it down again."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from console.management import django_started
from console.schema import migrate_if_needed
from examples.demo import ledger, processes
from examples.demo.journals import write_journals

KILLED_ORDER = "1042"


@dataclass(frozen=True)
class Demo:
    url: str
    payments_url: str
    passwords: dict[str, str]  # By user name.
    checkpoints: Path  # The killed LangGraph run's.
    server: processes.Serving
    folder: Path
    narrator: ledger.Narrator


@contextmanager
def staged(
    port: int = 0, payments_port: int = 0, *, for_show: bool = False, layout: processes.Layout = processes.embedded
) -> Iterator[Demo]:
    """Once in a process, since it starts Django on the temporary home.

    `for_show` leaves the killed LangGraph run for `show.play` to import, and slows the look-up that settles it.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="recovery-demo-")))
        _use_only(folder / "home")
        serve = stack.enter_context(layout(folder, port))
        narrator, slow_order = ledger.Narrator(), KILLED_ORDER if for_show else None
        service = stack.enter_context(
            ledger.serve(folder / "ledger.sqlite", processes.port_or_any(payments_port), narrator, slow_order)
        )
        checkpoints = folder / "agent" / "checkpoints.sqlite"
        passwords = _seed(folder / "journals", checkpoints, service.url, import_checkpoints=not for_show)
        server = stack.enter_context(serve())
        yield Demo(server.url, service.url, passwords, checkpoints, server, folder, narrator)


def _use_only(home: Path) -> None:
    """The shell may be set up for a real console, which neither this process nor its children may reach."""
    for name in list(os.environ):
        if name in ("DATABASE_URL", "REDIS_URL") or name.startswith("RECOVERY_"):
            del os.environ[name]
    os.environ["RECOVERY_HOME"] = str(home)


def _seed(journals: Path, checkpoints: Path, payments_url: str, *, import_checkpoints: bool) -> dict[str, str]:
    with ExitStack() as stack:
        with processes.doomed_agent(KILLED_ORDER, checkpoints, payments_url):
            stack.enter_context(django_started())
            from examples.demo import seeding  # Models can be imported only once Django has started.

            migrate_if_needed()
            passwords = seeding.add_people()
        write_journals(journals, payments_url)
        seeding.add_runs(payments_url, journals.parent, journals)
        if import_checkpoints:
            seeding.import_runs(checkpoints.parent)
    return passwords
