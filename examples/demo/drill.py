"""Drills the monthly report against the demo's console, while the rest of the demo goes on."""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from examples.demo import processes
from examples.demo.policy import MONTHLY_REPORT
from examples.demo.stage import Demo

WORKFLOW = "monthly-report"


@contextmanager
def drilling(demo: Demo, token: str) -> Iterator[None]:
    env = os.environ | {
        "RECOVERY_DRILL_TOKEN": token,
        "OFFICE_FOLDER": str(demo.folder),
        "TMPDIR": str(demo.folder),
        "no_proxy": "127.0.0.1",
    }
    command = (processes.CONSOLE, "drill", MONTHLY_REPORT / "drill.toml", "--console", demo.url)
    log, ending = demo.folder / "drill.log", threading.Event()

    def tell(process: processes.Child) -> None:
        # An interrupted drill ends a moment before the demo does, and that is no news.
        if (status := process.wait()) == 0:
            print(f"The monthly report has passed its drill: {demo.url}/drills/", flush=True)
        elif not ending.wait(1):
            print(f"The monthly report's drill ended with status {status}:\n{log.read_text()}", flush=True)

    with log.open("w") as file, processes.child(*command, env=env, stdout=file, stderr=subprocess.STDOUT) as process:
        threading.Thread(target=tell, args=(process,), daemon=True).start()
        try:
            yield
        finally:
            ending.set()
