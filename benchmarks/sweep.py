"""A sweep with nothing to do costs the same in a large store as in a small one. BENCH_RUNS sets the larger size."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.crowd import crowds
from benchmarks.frame import Ratio
from benchmarks.frame.turns import in_turns

WARM_UP = 10  # The first sweeps fold the tallies and seal the log, and so are not idle.


def measure() -> Iterator[Ratio]:
    small, large = crowds()
    with small.start("sweep") as one, large.start("sweep") as other:
        sweepers = {small: partial(_sweep, one), large: partial(_sweep, other)}
        samples = in_turns(sweepers, int(os.environ.get("BENCH_ROUNDS", 200)), warm_up=WARM_UP)
    took = {crowd: median(ms for ms, _ in each) for crowd, each in samples.items()}
    queries = median(count for _, count in samples[large])
    what = f"an idle sweep ({queries:g} queries), at {large.runs:,} runs against {small.runs:,}"
    yield Ratio(what, took[large], took[small], "ms", at_most=1.5)


def _sweep(process: "subprocess.Popen[str]") -> tuple[float, int]:
    if not (process.stdin and process.stdout):
        raise RuntimeError("the sweeping process has no pipes")
    print(file=process.stdin, flush=True)
    milliseconds, queries = process.stdout.readline().split()
    return float(milliseconds), int(queries)
