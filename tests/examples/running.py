"""The demo's real process, and what a newcomer reads from its output."""

import os
import re
import sys
from contextlib import contextmanager

from examples.demo.processes import ROOT
from tests.support.processes import Process


class RunningDemo(Process):
    def __init__(self, folder, module="examples.demo", with_drill=False, **env):
        self.temporary = folder / "temporary"
        self.temporary.mkdir(parents=True)
        env = os.environ | {"TMPDIR": str(self.temporary)} | {name: str(value) for name, value in env.items()}
        options = [] if with_drill else ["--no-drill"]
        super().__init__([sys.executable, "-m", module, *options], folder / "demo.log", cwd=ROOT, env=env)

    def printed(self, pattern):
        return re.search(pattern, self.output, re.MULTILINE)[1]

    @property
    def url(self):
        return self.printed(r"^Recovery Console +(\S+)/$")

    @property
    def payments_url(self):
        return self.printed(r"^Payments ledger +(\S+)/$")

    def password(self, name):
        return self.printed(rf"^  {name} +(\S+)$")

    def assert_nothing_is_left(self):
        try:
            os.killpg(self.popen.pid, 0)
        except ProcessLookupError:
            assert list(self.temporary.iterdir()) == []
            assert "Traceback" not in self.output, self.output
        else:
            raise AssertionError("a process of the demo outlived it")


@contextmanager
def ready_demo(folder, module="examples.demo", with_drill=False, **env):
    with RunningDemo(folder, module, with_drill, **env) as demo:
        demo.wait_for_output("Ctrl-C ends the demo")
        yield demo
