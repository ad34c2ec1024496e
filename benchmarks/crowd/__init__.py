"""Two stores with the same mix of runs, one small and one large. BENCH_RUNS sets the larger size."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.crowd.journals import RUNS
from benchmarks.frame import throwaway_console
from benchmarks.frame.durable import durable_postgres
from benchmarks.frame.rigs import kept
from tests.support.console import Console

SMALL = 10_000
ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Crowd:
    runs: int
    console: Console

    def start(self, job: str, *arguments: object) -> "subprocess.Popen[str]":
        """One of the jobs in `__main__`, with Django set up for this store."""
        command = [sys.executable, "-m", __name__, job, *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=ROOT, env=self.console.env, stdin=pipe, stdout=pipe, text=True)

    def run(self, job: str, *arguments: object) -> str:
        with self.start(job, *arguments) as process:
            output, _ = process.communicate()
        if process.returncode:
            raise RuntimeError(f"`{job}` ended with status {process.returncode}")
        return output


@cache
def crowds() -> tuple[Crowd, Crowd]:
    """Filled once, for all the benchmarks of a run."""
    large = int(os.environ.get("BENCH_RUNS", 1_000_000)) // RUNS * RUNS
    if large <= SMALL:
        raise SystemExit(f"BENCH_RUNS must be at least {SMALL + RUNS:,}")
    postgres = kept.enter_context(durable_postgres())
    return _filled(postgres.new_database(), SMALL), _filled(postgres.new_database(), large)


def _filled(database_url: str, runs: int) -> Crowd:
    crowd = Crowd(runs, kept.enter_context(throwaway_console(DATABASE_URL=database_url)))
    crowd.run("fill", runs)
    return crowd
