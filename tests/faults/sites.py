"""What the faults strike, besides the production stack: the embedded server, and a disk of its own."""

import errno
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.console import Console
from tests.support.processes import free_port


class NoDisk(Exception):
    """This user may not mount one."""


class Embedded:
    """`serve` on SQLite, with the same `kill` and `start` as a Stack."""

    def __init__(self, folder, *, data=None, **env):
        """The logs go in `folder`, and so does the console's home unless `data` is given."""
        self.console = Console(folder / "home", **env, **({"RECOVERY_HOME": data} if data else {}))
        self._address, self._serving, self._server = f"127.0.0.1:{free_port()}", ExitStack(), None
        self.url = f"http://{self._address}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self, *_):
        self._server = self._serving.enter_context(self.console.serve(self._address))

    def kill(self, *_):
        self._server.kill()
        self._serving.close()


@contextmanager
def small_disk(megabytes):
    """A new, empty folder that is a file system in memory."""
    with tempfile.TemporaryDirectory(prefix="recovery-disk-") as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        try:
            subprocess.run(command, capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise NoDisk(f"a tmpfs cannot be mounted: {getattr(error, 'stderr', error)}".strip()) from None
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(ballast):
    """Takes whatever is free on a `small_disk`."""
    assert ballast.parent.is_mount()
    with ballast.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
