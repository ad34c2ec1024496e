"""Starting, awaiting and ending the processes that tests run."""

import contextlib
import os
import signal
import socket
import subprocess
import time

PATIENCE_SECONDS = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """Polls until `condition()` is true, and returns its value."""
    pause = 0.03
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)  # Asking often would slow the server that is being waited for.
    return value


def _children(pid):
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True).stdout
    return [int(child) for child, parent in map(str.split, listed.splitlines()) if int(parent) == pid]


class Process:
    """A background process in a group of its own, with its output in a file. Leaving the `with` block ends it."""

    def __init__(self, command, log, *, stop_signal=signal.SIGTERM, **options):
        self.log = log
        self.stop_signal = stop_signal
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for(self, condition, what):
        """Like the function, but fails at once, with the output, if the process ends first."""

        def while_alive():
            ended = self.popen.poll() is not None
            if not (value := condition()) and ended:
                raise RuntimeError(f"{self.popen.args[0]} ended before {what}:\n{self.output}")
            return value

        return wait_for(while_alive, what)

    def wait_for_output(self, text):
        self.wait_for(lambda: text in self.output, f"printing {text!r}")

    def once_it_prints(self, text):
        """Gives the process when it is ready, and leaves none behind if it never is."""
        try:
            self.wait_for_output(text)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        """SIGKILL for it and all its children. PostgreSQL's lead groups of their own, so they are looked for."""
        if self.popen.poll() is not None:
            return
        self.popen.send_signal(signal.SIGSTOP)  # Or it could start another child meanwhile.
        for child in _children(self.popen.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait(PATIENCE_SECONDS)

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group. Returns the exit status."""
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.popen.wait(PATIENCE_SECONDS)

    def stop(self):
        """Returns the exit status."""
        self.popen.send_signal(self.stop_signal)
        return self.wait()

    def wait(self):
        try:
            return self.popen.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
