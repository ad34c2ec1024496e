"""Runs the benchmarks, prints their tables, keeps the figures as JSON, and fails if a target is missed."""

import json
import os
import platform
import traceback
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import benchmarks
from benchmarks.frame.ratios import Ratio, table
from benchmarks.frame.rigs import kept


def main(argv: Sequence[str] | None = None) -> int:
    known = [each.name for each in iter_modules(benchmarks.__path__) if not each.ispkg and each.name[0] != "_"]
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--into", type=Path, default=Path("build/bench"), help="default: %(default)s")
    given = parser.parse_args(argv)
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    with kept:
        results = {name: _run(name, given.into) for name in given.names or known}
    ratios = [ratio for each in results.values() for ratio in each or ()]
    met, broken = sum(ratio.met for ratio in ratios), [name for name, each in results.items() if each is None]
    if broken:
        print(f"Not measured, and each counted as one missed target: {', '.join(broken)}")
    print(f"{met} of {len(ratios) + len(broken)} targets met")
    return int(met < len(ratios) + len(broken) or not ratios)


def _run(name: str, folder: Path) -> list[Ratio] | None:
    """None if it broke, which must not cost the others their turn, or leave its last figures looking new."""
    print(name, flush=True)
    file = folder / f"{name}.json"
    file.unlink(missing_ok=True)
    try:
        ratios: list[Ratio] = list(import_module(f"benchmarks.{name}").measure())
    except Exception:
        traceback.print_exc()
        return None
    print(*table(ratios), "", sep="\n", flush=True)
    figures = {
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": {"system": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version()},
        "ratios": [asdict(ratio) | {"value": ratio.value, "met": ratio.met} for ratio in ratios],
    }
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(figures, indent=2) + "\n")
    return ratios


if __name__ == "__main__":
    raise SystemExit(main())
