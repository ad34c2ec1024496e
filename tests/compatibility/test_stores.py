"""Each recorded version's databases and exports, opened by today's code."""

import json

import pytest

from console import cli
from tests.compatibility.shapes import breaks, shape_of
from tests.compatibility.stores import AUDIT_KEY, ENGINES, Store
from tests.compatibility.test_surface import VERSIONS, each_version

RENAMED = {("recovery_user", "deactivations"): "sessions_ended"}


def lost_rows(before, after):
    """Those that no longer have every value that they had."""
    return [
        (table, row)
        for table, rows in before.items()
        for row in ({RENAMED.get((table, name), name): value for name, value in each.items()} for each in rows)
        if not any(row.items() <= kept.items() for kept in after.get(table, []))
    ]


def format_of(path):
    """A table's columns by their places, or the shape of each line."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return dict(enumerate(lines[0].split(","))) if path.suffix == ".csv" else shape_of(*map(json.loads, lines))


def exports_in(folder):
    return sorted(path for path in folder.iterdir() if path.suffix in (".csv", ".jsonl"))


@pytest.mark.slow
@each_version
@pytest.mark.parametrize("engine", ENGINES)
def test_a_stored_database_opens_whole_and_means_the_same(request, tmp_path, version, engine):
    store = Store(tmp_path / "home", request.getfixturevalue("postgres") if engine == "postgresql" else None)
    store.load(version / f"{engine}.sql.gz")
    before = store.tables()
    assert "in-doubt" in store.console.ok("runs")
    assert lost_rows(before, store.tables()) == []

    store.play("tell", tmp_path)
    old, new = (json.loads((folder / "meaning.json").read_text()) for folder in (version, tmp_path))
    assert breaks(old, new) == []
    assert "Verified" in store.console.ok("audit", "check")
    for path in exports_in(version):
        assert breaks(format_of(path), format_of(tmp_path / path.name), path.name) == []


@pytest.mark.parametrize("version", [each for each in VERSIONS if exports_in(each)], ids=lambda path: path.name)
def test_recorded_exports_still_verify(version, tmp_path):
    def verify(path, *more):
        return cli.main(["verify", str(path), "--key", str(AUDIT_KEY.public), *map(str, more)])

    assert verify(version / "bundle.jsonl") == verify(version / "feed.jsonl") == 0
    assert verify(version / "effects.csv.signed.jsonl", "--file", version / "effects.csv") == 0
    (changed := tmp_path / "bundle.jsonl").write_bytes(
        (version / "bundle.jsonl").read_bytes().replace(b"by hand", b"by luck")
    )
    assert verify(changed) == 1
