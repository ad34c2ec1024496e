"""`make record-surface`: records this version under tests/data/compatibility. Other versions' folders stay."""

import gzip
import shutil
import tempfile
import tomllib
from pathlib import Path

from tests.compatibility import surface
from tests.compatibility.stores import ENGINES, ROOT, Store
from tests.support import servers


def record(folder, scratch):
    with servers.postgres() as postgres:
        for engine in ENGINES:
            store = Store(scratch / engine, postgres if engine == "postgresql" else None)
            store.play("fill", folder)
            store.dump(folder / f"{engine}.sql.gz")
        store.play("tell", folder)
    Store(scratch / "empty").play("surface", folder)
    for path in folder.iterdir():
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        if held := [each for each in (ROOT, Path.home(), tempfile.gettempdir()) if f"{each}/" in text]:
            raise SystemExit(f"{path.name} holds the path {held[0]}, so nothing was recorded")


def main():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "recorded")).mkdir()
        record(folder, Path(scratch))
        shutil.rmtree(surface.DATA / version, ignore_errors=True)
        shutil.copytree(folder, surface.DATA / version, copy_function=shutil.copyfile)
    print(f"Recorded version {version}.")


main()
