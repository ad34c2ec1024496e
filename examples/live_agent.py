"""A refund agent in plain Python, protected by recovery-client. It can pause or kill itself at a named point.

    python -m examples.live_agent policy --payments URL > policy.toml
    python -m examples.live_agent start 1042 --payments URL --kill-at after-effect
    python -m examples.live_agent work --payments URL

`start` and `work` need RECOVERY_URL and RECOVERY_TOKEN. With RECOVERY_JOURNAL instead, `start` writes a file.
"""

import argparse
import json
import logging
import os
import signal
import sys
import threading

import recovery_client
from examples import payments

POINTS = ("before-permit", "after-permit", "after-effect", "after-receipt")
PERMISSIONS = ("payments.refund", "email.send")


class Trap:
    """Where the process kills itself, or waits for SIGUSR1 with its heartbeats going."""

    def __init__(self, kill_at: str | None = None, pause_at: str | None = None) -> None:
        self._kill_at, self._pause_at = kill_at, pause_at
        self._go_on = threading.Event()
        if pause_at:
            signal.signal(signal.SIGUSR1, lambda *_: self._go_on.set())

    def reach(self, point: str) -> None:
        if point == self._kill_at:
            print(f"killed at {point}", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        if point == self._pause_at:
            print(f"paused at {point}; `kill -USR1 {os.getpid()}` goes on", flush=True)
            while not self._go_on.wait(0.1):
                pass


class Agent:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.trap = options, Trap(options.kill_at, options.pause_at)
        self.console = recovery_client.Console()
        self.refund = self.console.tool(key="refund:{order_id}")(self.issue_refund)
        self.notify = self.console.tool(key="notice:{order_id}")(self.notify_customer)

    def issue_refund(self, order_id: str, amount_cents: int) -> payments.Refund:
        self.trap.reach("after-permit")
        refund = payments.refund(self.options.payments, order_id, amount_cents, recovery_client.stamp())
        self.trap.reach("after-effect")
        return refund

    def notify_customer(self, order_id: str, refund_id: str) -> None:
        print(f"told the customer of order {order_id} about refund {refund_id}", flush=True)

    def handle(self, order_id: str) -> None:
        """The same code starts a run and resumes one: a call that is already done returns its earlier result."""
        workflow, version, objective = self.options.workflow, self.options.version, f"Refund order {order_id}"
        with self.console.run(
            workflow, f"order-{order_id}", version=version, objective=objective, permissions=PERMISSIONS
        ) as run:
            self.trap.reach("before-permit")
            refund = self.refund(order_id, self.options.amount)
            self.trap.reach("after-receipt")
            run.checkpoint(completed_steps=["refund"], next_action="notify")
            self.notify(order_id, refund["id"])
        print(f"finished order {order_id}", flush=True)

    def work(self) -> None:
        worker = recovery_client.Worker(
            self.console,
            self.options.workflow,
            version=self.options.version,
            resume=lambda grant: self.handle(grant.run.split("-")[1]),
            credentials=issue_credentials,
            poll_every=0.3,
        )
        print("waiting for grants", flush=True)
        worker.serve(grants=self.options.grants)


def issue_credentials(offer: recovery_client.Offer) -> recovery_client.Credentials:
    """Stands in for an identity provider, which may issue less than it is asked for."""
    return recovery_client.Credentials([name for name in offer.permissions if name in PERMISSIONS])


def unprotected(options: argparse.Namespace) -> None:
    """The same work without the client. Killed after the effect and started again, it pays twice."""
    trap = Trap(options.kill_at, options.pause_at)
    payments.refund(options.payments, options.order, options.amount)
    trap.reach("after-effect")
    print(f"finished order {options.order}", flush=True)


def policy(url: str, workflow: str) -> str:
    name = json.dumps(workflow)
    return f"""{payments.destination_toml(url)}
[workflows.{name}]
versions = ["3"]
permissions = {json.dumps(PERMISSIONS)}
stale_after = "5s"
startup_grace = "2s"
action_timeout = "10s"

[workflows.{name}.tools.notify_customer]
permission = "email.send"

[workflows.{name}.tools.issue_refund]
permission = "payments.refund"
destination = "payments"
{payments.lookup_toml(workflow)}"""


def parse_options() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--payments", required=True, metavar="URL", help="what `python -m examples.payments` prints")
    common.add_argument("--workflow", default="refunds")
    common.add_argument("--version", default="3")
    common.add_argument("--amount", type=int, default=4900, help="in cents")
    common.add_argument("--kill-at", choices=POINTS)
    common.add_argument("--pause-at", choices=POINTS)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    start = verbs.add_parser("start", parents=[common], help="refund one order")
    start.add_argument("order", type=lambda text: str(int(text)), help="its number")
    start.add_argument("--unprotected", action="store_true", help="without the client")
    work = verbs.add_parser("work", parents=[common], help="wait for grants and finish their runs")
    work.add_argument("--grants", type=int, help="end after this many")
    verbs.add_parser("policy", parents=[common], help="print a policy for this agent")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("recovery_client").setLevel(logging.INFO)
    try:
        if options.verb == "policy":
            print(policy(options.payments, options.workflow))
        elif options.verb == "work":
            Agent(options).work()
        elif options.unprotected:
            unprotected(options)
        else:
            Agent(options).handle(options.order)
    except (recovery_client.RecoveryError, recovery_client.RunStopped, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
