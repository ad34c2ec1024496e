"""`recovery-console`, with a line of output for every task that succeeds."""

import sys

from celery import signals

from console.cli import main


@signals.task_success.connect
def report(sender, **_):
    print(f"finished {sender.name}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
