"""Runs the benchmarks, prints their tables, keeps the figures as JSON, and fails if a target is missed."""

import json
import os
import platform
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import benchmarks
from benchmarks.frame.ratios import Ratio, table


def main(argv: Sequence[str] | None = None) -> int:
    known = [each.name for each in iter_modules(benchmarks.__path__) if not each.ispkg and each.name[0] != "_"]
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--into", type=Path, default=Path("build/bench"), help="default: %(default)s")
    given = parser.parse_args(argv)
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    ratios = [ratio for name in given.names or known for ratio in _run(name, given.into)]
    met = sum(ratio.met for ratio in ratios)
    print(f"{met} of {len(ratios)} targets met")
    return int(met < len(ratios) or not ratios)


def _run(name: str, folder: Path) -> list[Ratio]:
    print(name, flush=True)
    ratios: list[Ratio] = list(import_module(f"benchmarks.{name}").measure())
    print(*table(ratios), "", sep="\n", flush=True)
    figures = {
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": {"system": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version()},
        "ratios": [asdict(ratio) | {"value": ratio.value, "met": ratio.met} for ratio in ratios],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(figures, indent=2) + "\n")
    return ratios


if __name__ == "__main__":
    raise SystemExit(main())
