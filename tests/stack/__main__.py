"""`make stack`: the demo, on the production layout."""

import os
import sys
from contextlib import contextmanager

from examples.demo.__main__ import main
from examples.demo.processes import Serving, port_or_any
from tests.support import programs
from tests.support.stack import NAMES, OWN, SERVERS, Stack

LAYOUT = """
PostgreSQL, Redis, two web processes behind one address, two workers and beat are running.
Logs               {stack.folder}
Process ids        {ids}
Health             curl {stack.url}/readyz
Metrics            curl -H 'Authorization: Bearer {stack.metrics_token}' {stack.url}/metrics"""


@contextmanager
def on_the_stack(folder, port):
    with Stack(folder / "stack", port=port_or_any(port), names=SERVERS) as stack:
        os.environ.update(stack.env)

        @contextmanager
        def serve():
            stack.start(*OWN)
            ids = ", ".join(f"{name} {stack.processes[name].popen.pid}" for name in NAMES)
            print(LAYOUT.format(stack=stack, ids=ids), flush=True)
            # Killing a process to see what happens is part of the point, so that does not end the demo.
            yield Serving(stack.url, exit_status=lambda: None)

        yield serve


if __name__ == "__main__":
    for program in (programs.POSTGRESQL, programs.REDIS):
        if not program.find():
            sys.exit(f"The stack needs {program.title}. Install it with {program.install}.")
    sys.exit(main(on_the_stack))
