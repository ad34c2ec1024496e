import subprocess
import sys
import tempfile

from recovery.readers.scratch import remove_abandoned, scratch_folder

KILLED = """
import os
from recovery.readers.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "secret").write_text("hunter2")
    os.kill(os.getpid(), 9)
"""


def test_a_killed_process_s_folder_is_removed_and_a_living_one_s_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", KILLED])
    assert list(tmp_path.glob("*/secret"))
    with scratch_folder() as living:
        remove_abandoned()
        assert list(tmp_path.iterdir()) == [living]
    assert list(tmp_path.iterdir()) == []
