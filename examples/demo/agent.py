"""The demo's live agent, which refunds a batch of orders under recovery-client. The demo relays what it prints.

`start` dies between paying one refund and recording its receipt. `work` waits for grants, and runs the same code.
"""

import argparse
import os
import signal
import time

import recovery_client
from examples import payments

WORKFLOW, RUN, VERSION = "recall-refunds", "kettle-recall", "1"
PERMISSION = "payments.refund"
ORDERS = {"3001": 3900, "3002": 3900, "3003": 7800, "3004": 3900, "3005": 11700}  # In cents.
FATAL_ORDER = "3003"
PACE_SECONDS = 2  # Slow enough to watch.


class Agent:
    def __init__(self, payments_url: str, *, dies_at: str | None = None) -> None:
        self.payments_url, self.dies_at = payments_url, dies_at
        self.console = recovery_client.Console()
        # The workflow's scope also covers a new run that is started in this one's place.
        self.refund = self.console.tool(key="refund:{order_id}", scope="workflow")(self.issue_refund)
        self.sent: set[str] = set()

    def issue_refund(self, order_id: str, amount_cents: int) -> payments.Refund:
        refund = payments.refund(self.payments_url, order_id, amount_cents, recovery_client.stamp())
        self.sent.add(order_id)
        print(f"The agent paid order {order_id}.", flush=True)
        if order_id == self.dies_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return refund

    def refund_all(self) -> None:
        objective = f"Refund the {len(ORDERS)} orders of a recalled kettle"
        with self.console.run(
            WORKFLOW, RUN, version=VERSION, owner="customer-support", objective=objective, permissions=[PERMISSION]
        ) as run:
            for done, order_id in enumerate(ORDERS):
                run.checkpoint(completed_steps=[f"refund-{each}" for each in list(ORDERS)[:done]])
                self._refund(order_id)
        print(f"The agent finished {RUN}.", flush=True)

    def _refund(self, order_id: str) -> None:
        try:
            self.refund(order_id, ORDERS[order_id])
        except recovery_client.Skipped:
            print(f"A person skipped order {order_id}.", flush=True)
            return
        if order_id in self.sent:
            time.sleep(PACE_SECONDS)
        else:
            print(f"Order {order_id} is already paid, so the agent sent nothing.", flush=True)

    def work(self) -> None:
        worker = recovery_client.Worker(
            self.console,
            WORKFLOW,
            version=VERSION,
            resume=lambda _grant: self.refund_all(),
            credentials=lambda offer: recovery_client.Credentials([*{PERMISSION}.intersection(offer.permissions)]),
            poll_every=1,
        )
        print(f"A new worker is waiting. Once {RUN} is under Ready, open it and press Resume.", flush=True)
        worker.serve()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.demo.agent", description=__doc__)
    parser.add_argument("verb", choices=["start", "work"])
    parser.add_argument("payments", metavar="URL")
    given = parser.parse_args()
    if given.verb == "start":
        Agent(given.payments, dies_at=FATAL_ORDER).refund_all()
    else:
        Agent(given.payments).work()


if __name__ == "__main__":
    main()
