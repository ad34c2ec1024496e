import shutil
from pathlib import Path

import pytest

from recovery.domain.errors import BadInput
from recovery.readers import limits
from recovery.readers.langgraph import read_database
from tests.readers.journals import Read
from tests.readers.langgraph.lab import Lab

LARGE = {"messages": [{"role": "user", "content": "word " * 5000}]}
DATA = Path(__file__).parents[1] / "data"


def test_a_stored_value_past_the_limit_is_refused_in_either_database(tmp_path, postgres, monkeypatch):
    on_disk, live = Lab(tmp_path / "file"), Lab(tmp_path / "live", postgres.new_database())
    for lab in (on_disk, live):
        lab.run(lab.agent(), LARGE)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 20_000)
    (error,) = Read(on_disk.database).errors
    assert "larger than the limit of 20000 bytes" in error
    with pytest.raises(BadInput, match="larger than the limit of 20000 bytes"):
        list(read_database(live.postgres_url, print))


@pytest.mark.parametrize("sign", [b'"graph_signature_hash"', b'"$schemaVersion"', b"-- PostgreSQL database dump"])
def test_a_file_that_is_decoded_whole_is_refused_past_the_limit(tmp_path, monkeypatch, sign):
    files = (path for path in sorted(DATA.rglob("*")) if path.suffix in (".json", ".sql"))
    shutil.copy(next(path for path in files if sign in path.read_bytes()), tmp_path)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100)
    (error,) = Read(tmp_path).errors
    assert "larger than the limit of 100 bytes" in error
