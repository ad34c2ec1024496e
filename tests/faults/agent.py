"""The load: a client process that refunds one order after another, and notes each record that is acknowledged.

It starts no more runs once the file `enough` is in its folder, and goes on claiming grants until it is killed.
"""

import itertools
import json
import logging
import random
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import recovery_client as client
from examples import payments
from recovery_client.context import current_run

WORKFLOW = "refunds"
PERMISSION = "payments.refund"
TOOLS = ("issue_refund", "issue_large_refund")
MOST_RUNS = 5000


def policy(url):
    tools = (
        f'[workflows.{WORKFLOW}.tools.{tool}]\npermission = "{PERMISSION}"\ndestination = "payments"\n'
        f"approval = {json.dumps('large' in tool)}\n{payments.lookup_toml(WORKFLOW, tool=tool)}"
        for tool in TOOLS
    )
    return f"""{payments.destination_toml(url, settle="1s")}
[workflows.{WORKFLOW}]
versions = ["1"]
permissions = ["{PERMISSION}"]
stale_after = "20s"
startup_grace = "5s"
action_timeout = "5s"
resume = "when_ready"
{"".join(tools)}"""


class Agent:
    def __init__(self, name, folder, payments_url):
        self.name, self.folder, self.payments_url = name, folder, payments_url
        self.console = client.Console(spool_folder=folder / "spool")
        self.tools = [self.console.tool(name=tool, key="refund:{order_id}")(self.pay) for tool in TOOLS]
        self._request, self.console.transport.request = self.console.transport.request, self.request

    def request(self, path, body=None, **options):
        answer = self._request(path, body, **options)
        if path in ("/records", "/permits"):
            with (self.folder / f"{self.name}.acknowledged").open("a") as notes:
                notes.write("".join(f"{each['run']} {each['epoch']} {each['seq']} {each['type']}\n" for each in body))
        return answer

    def pay(self, order_id: str, amount_cents: int):
        """Two in five end in doubt, so that only Celery's sweep and look-ups can get their runs going again."""
        fate = _number(order_id) % 5 if current_run().epoch == 1 else 0
        if fate == 1:
            raise TimeoutError("the request was lost")
        refund = payments.refund(self.payments_url, order_id, amount_cents, client.stamp())
        if fate == 2:
            raise TimeoutError("the reply was lost")
        return refund

    def handle(self, order_id):
        with suppress(TimeoutError), self.console.run(WORKFLOW, order_id, version="1", permissions=[PERMISSION]):
            self.tools[_number(order_id) % 4 == 0](order_id, 4900)

    def start_runs(self):
        for number in itertools.takewhile(lambda _: not (self.folder / "enough").exists(), range(MOST_RUNS)):
            with suppress(client.RunStopped):
                self.handle(f"{self.name}-{number}")
            time.sleep(random.uniform(0.2, 1))
        print("starts no more runs", flush=True)

    def serve(self):
        threading.Thread(target=self.start_runs, daemon=True).start()
        client.Worker(
            self.console,
            WORKFLOW,
            version="1",
            resume=lambda grant: self.handle(grant.run),
            credentials=lambda offer: client.Credentials(offer.permissions),
            concurrency=2,
        ).serve()


def _number(order_id):
    return int(order_id.rpartition("-")[2])


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    Agent(sys.argv[1], Path(sys.argv[2]), sys.argv[3]).serve()
