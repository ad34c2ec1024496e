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


def wait_for(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    pause = 0.03
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)  # Asking often would slow the server that is being waited for.
    return value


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

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group. Returns the exit status."""
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.popen.wait(PATIENCE_SECONDS)

    def stop(self):
        """Returns the exit status."""
        self.popen.send_signal(self.stop_signal)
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
