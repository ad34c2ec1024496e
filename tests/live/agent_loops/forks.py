"""Real agent processes, forked from one that has already spent the seconds that importing a framework takes."""

import importlib
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

from tests.support.processes import PATIENCE_SECONDS, wait_for

PRELOAD = [__name__, "tests.live.agent_loops.openai_shop", "tests.live.agent_loops.framework_shop"]


class Fork:
    """`module.Shop(**script).act(verb)` in a process of its own."""

    def __init__(self, module, verb, script, env, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOAD)
        self._log = log
        log.touch()
        self.process = context.Process(target=_main, args=(module, verb, script, env, str(log)))
        self.process.start()

    @property
    def output(self):
        return self._log.read_text()

    def wait_for_output(self, text):
        wait_for(lambda: not self.process.is_alive() or text in self.output, text)
        assert text in self.output, self.output

    def ended(self, status=0):
        self.process.join(PATIENCE_SECONDS)
        assert self.process.exitcode == status, f"{self.process.exitcode}, not {status}:\n{self.output}"
        return self.output

    def killed(self):
        return self.ended(-signal.SIGKILL)


def _main(module, verb, script, env, log):
    os.environ.clear()
    os.environ.update(env)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
        stream.reconfigure(line_buffering=True)
    importlib.import_module(module).Shop(**script).act(verb)


@contextmanager
def forks(stage, module):
    started = []

    def fork(verb, **script):
        log = stage.folder / f"fork-{len(started)}.log"
        started.append(Fork(module, verb, {"folder": stage.folder} | script, stage.env, log))
        return started[-1]

    try:
        yield fork
    finally:
        for each in started:
            each.process.kill()
            each.process.join()
