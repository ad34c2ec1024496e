import json

import pytest

import recovery_client
from examples.payments import Ledger


class Shop:
    """An agent in journal-file mode. A new one with the same folder is a restart."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "journal.jsonl"
        self.ledger = Ledger(folder / "ledger.sqlite")
        self.console = recovery_client.Console(journal=self.path)
        self.refund = self.console.tool(key="refund:{order_id}", name="issue_refund")(self.pay)

    def pay(self, order_id, amount_cents=4900):
        return self.ledger.add(order_id, amount_cents, stamp=recovery_client.stamp())

    def run(self, name="order-1042", **options):
        return self.console.run("refunds", name, version="3", **options)

    def restarted(self):
        return Shop(self.folder)

    def records(self, prefix=""):
        records = map(json.loads, self.path.read_text().splitlines())
        return [record for record in records if record["type"].startswith(prefix)]

    def types(self, prefix=""):
        return [record["type"] for record in self.records(prefix)]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
