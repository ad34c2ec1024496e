"""Runs where only the client is installed. It asks for one refund twice, and prints what it sent."""

import importlib.util

import recovery_client

assert not importlib.util.find_spec("django"), "the client must not bring the console's packages"
console = recovery_client.Console()


@console.tool(key="refund:{order_id}")
def issue_refund(order_id):
    print("sent", order_id)
    return {"id": "re_1"}


with console.run("installed", "live-run", version="1"):
    assert issue_refund("1042") == issue_refund("1042")
