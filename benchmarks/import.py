"""Import keeps up with `bulk_create`, in linear time and flat memory. BENCH_RECORDS sets the largest size."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from statistics import median

from benchmarks.frame import Ratio, Usage, throwaway_console, usage_of
from benchmarks.frame.durable import durable_postgres
from tests.support.console import Console

ROUNDS = 3
GROWTH = 10
RECORDS_PER_RUN = 20
RUNS_AT_ONCE = 50
RUNS_PER_FILE = 5
START = datetime(2026, 3, 2, tzinfo=UTC)


def measure() -> Iterator[Ratio]:
    runs = int(os.environ.get("BENCH_RECORDS", 1_000_000)) // RECORDS_PER_RUN
    yield _against_bulk_create(runs // GROWTH)
    sizes = f"{runs * RECORDS_PER_RUN:,} against {runs // GROWTH * RECORDS_PER_RUN:,} records"
    for shape, write in (("one file", write_one_file), ("many files", write_many_files)):
        small, large = _import(write, runs // GROWTH), _import(write, runs)
        yield Ratio(f"{shape}: CPU time, {sizes}", large.cpu_seconds, small.cpu_seconds, "s", at_most=1.2 * GROWTH)
        yield Ratio(f"{shape}: peak memory", large.peak_mib, small.peak_mib, "MiB", at_most=1.5)


def _against_bulk_create(runs: int) -> Ratio:
    """The whole command by the clock, its start included. Each round has a new database."""
    imports, baselines = [], []
    with durable_postgres() as postgres:
        for _ in range(ROUNDS):
            with throwaway_console(DATABASE_URL=postgres.new_database()) as console:
                imports.append(_import_into(console, write_one_file, runs).seconds)
                command = [sys.executable, "-m", "benchmarks.frame.bulk_create"]
                baselines.append(float(subprocess.check_output(command, env=console.env)))
    rate, baseline = (runs * RECORDS_PER_RUN / median(each) for each in (imports, baselines))
    return Ratio("importing on PostgreSQL, against bulk_create", rate, baseline, "records/s", at_least=0.7)


def _import(write: Callable[[Path, int], None], runs: int) -> Usage:
    with throwaway_console() as console:
        return _import_into(console, write, runs)


def _import_into(console: Console, write: Callable[[Path, int], None], runs: int) -> Usage:
    folder = console.home.with_name("journals")
    folder.mkdir()
    write(folder, runs)
    usage = usage_of(console, "import", folder)
    stored = sum(int(line.split()[-3].replace(",", "")) for line in usage.output.splitlines())
    if stored != runs * RECORDS_PER_RUN:
        raise RuntimeError(f"{stored} records were stored, not {runs * RECORDS_PER_RUN}")
    return usage


def write_one_file(folder: Path, runs: int) -> None:
    """As a fleet of workers writes it, with their runs interleaved."""
    waves = (range(first, min(first + RUNS_AT_ONCE, runs)) for first in range(0, runs, RUNS_AT_ONCE))
    _write(folder / "fleet.jsonl", chain.from_iterable(map(_interleaved, waves)))


def write_many_files(folder: Path, runs: int) -> None:
    for first in range(0, runs, RUNS_PER_FILE):
        _write(folder / f"{first:07}.jsonl", _interleaved(range(first, min(first + RUNS_PER_FILE, runs))))


def _write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(lines)


def _interleaved(runs: range) -> Iterator[str]:
    return chain.from_iterable(zip(*map(_lines, runs), strict=True))


def _lines(number: int) -> Iterator[str]:
    for seq, (type, body) in enumerate(_story(number), 1):
        at = (START + timedelta(seconds=number + seq)).isoformat().replace("+00:00", "Z")
        record = {"workflow": "refunds", "run": f"order-{number}", "type": type, "at": at, "seq": seq, **body}
        yield json.dumps(record) + "\n"


def _story(number: int) -> Iterator[tuple[str, dict[str, object]]]:
    """Three steps, each with a call and a checkpoint. One run in a hundred does not reach its end."""
    yield "run.started", {"workflow_version": "3", "owner": "support"}
    steps = ["read_order", "issue_refund", "send_email"]
    for done, step in enumerate(steps, 1):
        action: dict[str, object] = {"action": f"{step}:{number}"}
        arguments = {"order_id": str(number), "amount_cents": 4900, "note": "The parcel arrived damaged."}
        yield "action.planned", {**action, "tool": step, "step": step, "arguments": arguments}
        yield "action.dispatched", action
        yield "action.completed", {**action, "receipt": f"re_{number}_{done}", "result": {"status": "succeeded"}}
        yield "usage", {"turns": 1, "tokens": 1200}
        yield "step.completed", {"step": step}
        saved = {"objective": f"Refund order {number}", "completed_steps": steps[:done], "permissions": ["refund"]}
        yield "checkpoint", {"checkpoint": f"cp-{done}", **saved}
    yield ("run.completed", {}) if number % 100 else ("run.stopped", {"reason": "out of memory"})
