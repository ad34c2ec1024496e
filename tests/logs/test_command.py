from pathlib import Path

import pytest

from tests.logs.stories import paid, rows
from tests.support.console import error_line

pytestmark = pytest.mark.slow


@pytest.fixture
def stocked(console, tmp_path):
    (journal := tmp_path / "journal.jsonl").write_text(paid(1001, "re_1").text + paid(1002, "re_2").text)
    console.ok("import", journal)
    return console


def test_what_the_command_exports_verifies(stocked, tmp_path):
    key, head, out = stocked.ok("audit", "key").strip(), tmp_path / "head.txt", tmp_path / "out"
    head.write_text(stocked.ok("audit", "head"))
    (listed := tmp_path / "sample.txt").write_bytes("A-1002\r\nA-9\r\n".encode("utf-16"))
    told = stocked.ok("export", "--match", listed, "--since", "2026-03-02", "--since-head", head, "--out", out)
    assert "1 recovery log" in told and "not found: A-9" in told
    stocked.ok("verify", out, "--key", key, "--since-head", head)
    stocked.ok("export", "--effects", "--workflow", "refunds", "--out", out)
    assert [row["receipt"] for row in rows(out.read_bytes())] == ["re_1", "re_2"]
    check = ("verify", f"{out}.signed.jsonl", "--key", key, "--file", out)
    stocked.ok(*check)
    out.write_bytes(out.read_bytes().rpartition(b'"2"')[0])
    assert stocked.run(*check).returncode == 1


def test_a_refused_export_leaves_the_file_as_it_was(stocked, tmp_path):
    (out := tmp_path / "kept").write_text("earlier")
    assert "no run named" in error_line(stocked.run("export", "--run", "nobody", "--out", out))
    assert "cursor" in error_line(stocked.run("export", "--format", "jsonl", "--cursor", 999, "--out", out))
    assert "cannot be written" in error_line(stocked.run("export", "--out", tmp_path / "no" / "such"))
    assert "two files" in error_line(stocked.run("export", "--effects", "--out", tmp_path))
    assert (out.read_text(), list(tmp_path.glob(".export*"))) == ("earlier", [])


def test_the_guides_example_verifies_until_it_is_edited(console, tmp_path):
    example = Path(__file__).parents[2] / "docs" / "example"
    bundle, key = example / "order-1042.bundle.jsonl", example / "key.txt"
    assert "7 entries" in console.ok("verify", bundle, "--key", key)
    (copy := tmp_path / "copy").write_bytes(bundle.read_bytes().replace(b"re_77", b"re_78"))
    done = console.run("verify", copy, "--key", key)
    assert (done.returncode, "recovery-log-1-order-1042.json" in done.stdout + done.stderr) == (1, True)
