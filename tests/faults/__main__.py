"""Kills a console's processes and fills its disk while agents use it, then checks that nothing was lost or repeated."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.faults import trials
from tests.faults.sites import NoDisk

TRIALS = {
    "production": (trials.kill_production, 200),
    "embedded": (trials.kill_embedded, 20),
    "full-sqlite": (trials.fill_sqlite, 3),
    "full-postgresql": (trials.fill_postgresql, 3),
}


def passes(name, faults):
    trial, usual = TRIALS[name]
    folder, started = Path(tempfile.mkdtemp(prefix="recovery-faults-")), time.monotonic()
    print(f"{name}: logs are in {folder}, which is kept if it fails", flush=True)
    try:
        report = trial(folder, faults or usual)
    except NoDisk as error:
        print(f"{name}: NOT RUN, since {error}")
        shutil.rmtree(folder)
        return True
    print(*(f"  {what:34}{count:7,}" for what, count in report.counts.items()), *report.problems, sep="\n")
    print(f"{name}: {'FAILED' if report.problems else 'passed'} in {time.monotonic() - started:.0f} s", flush=True)
    if not report.problems:
        shutil.rmtree(folder)
    return not report.problems


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--only", choices=TRIALS, action="append", help="default: all")
    parser.add_argument("--faults", type=int, metavar="N", help="kills or fillings in each trial")
    options = parser.parse_args()
    if options.faults is not None and options.faults < 1:
        parser.error("--faults must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no process or mount is left behind.
    results = [passes(name, options.faults) for name in options.only or TRIALS]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
