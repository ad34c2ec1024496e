"""Plays a range of seeds on several processes, or replays one and prints what happened."""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import django

from tests.support.console import is_console_variable

SEEDS_PER_BATCH = 100


def seed_range(text):
    first, _, last = text.partition("-")
    if not (seeds := range(int(first), int(last or first) + 1)):
        raise ValueError
    return seeds


def play_batch(seeds, guard):
    from tests.simulation import guards, history, seams

    counts, histories, failures, started = Counter(), Counter(), [], time.process_time()
    with seams.installation() as installation, guards.without(guard):
        for seed in seeds:
            result = history.play(installation, seed)
            counts.update(result.counts)
            histories.update(result.counts.keys())
            failures += [result.report(guard)] if result.violations else []
    return counts, histories, failures, time.process_time() - started


def soak(seeds, processes, guard):
    size = min(SEEDS_PER_BATCH, -(-len(seeds) // processes))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    counts, histories, failed, seconds = Counter(), Counter(), 0, 0
    with ProcessPoolExecutor(processes, initializer=django.setup) as pool:
        for batch, played in zip(batches, pool.map(partial(play_batch, guard=guard), batches), strict=True):
            counts, histories = counts + played[0], histories + played[1]
            failed, seconds = failed + len(played[2]), seconds + played[3]
            print(*played[2], f"seeds {seeds[0]}-{batch[-1]}: {failed} failed", sep="\n", flush=True)
    print(f"\n{'':44}{'times':>9}{'histories':>11}")
    for event in sorted(counts, key=str.casefold):
        print(f"{event:44}{counts[event]:9,}{histories[event]:11,}")
    print(f"\n{len(seeds):,} histories, {failed:,} failed, {seconds / len(seeds):.2f} s of CPU each")
    return failed


def replay(seed, guard):
    from tests.simulation import guards, history, seams

    with seams.installation() as installation, guards.without(guard):
        result = history.play(installation, seed)
    print(*result.trace, result.report(guard) if result.violations else "no violation", sep="\n")
    return result.violations


def main():
    from tests.simulation.guards import GUARDS

    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default="1-10000", metavar="FIRST-LAST")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--replay", type=int, metavar="SEED")
    parser.add_argument("--without", choices=GUARDS, help="take this guard out of the product")
    options = parser.parse_args()
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    if options.replay is not None:
        return replay(options.replay, options.without)
    return soak(options.seeds, options.processes, options.without)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="recovery-simulation-") as home:
        for name in filter(is_console_variable, list(os.environ)):
            del os.environ[name]
        os.environ.update(RECOVERY_HOME=home, DJANGO_SETTINGS_MODULE="tests.settings")
        django.setup()
        sys.exit(bool(main()))
