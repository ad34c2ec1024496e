"""Temporary folders for users' files, which hold unmasked secrets. Those of a killed process are removed later."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "recovery-"
_SUFFIX = ".scratch"

if sys.platform == "win32":

    def _lock(folder: Path) -> int:
        raise BlockingIOError

else:
    import fcntl

    def _lock(folder: Path) -> int:
        """The system drops the lock when its process ends, however that happens."""
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(handle)
            raise
        return handle


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder, handle = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve(), None
    try:
        with suppress(OSError):  # Without locks it keeps a name that `remove_abandoned` leaves alone.
            handle = _lock(folder)
            folder = folder.rename(folder.with_name(folder.name + _SUFFIX))
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if handle is not None:
            os.close(handle)


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):
            handle = _lock(folder)
            if os.fstat(handle).st_uid == os.getuid():
                shutil.rmtree(folder, ignore_errors=True)
            os.close(handle)
