"""Source that the plain-Python agents of these tests share."""

EXAMPLE = ("-m", "examples.live_agent")

PRELUDE = """
import os, signal, sys, threading, time
import recovery_client
from examples import payments

WORKFLOW, PAYMENTS = os.environ["WORKFLOW"], os.environ["PAYMENTS_URL"]
console = recovery_client.Console()

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def wait_for_file(path):
    while not os.path.exists(path):
        time.sleep(0.02)

def pay(order_id, amount_cents):
    return payments.refund(PAYMENTS, order_id, amount_cents, recovery_client.stamp())

@console.tool(key="refund:{order_id}")
def issue_refund(order_id, amount_cents):
    return pay(order_id, amount_cents)

def credentials(offer):
    return recovery_client.Credentials(offer.permissions)

def serve(resume, grants=1, **options):
    options = {"version": "3", "credentials": credentials, "poll_every": 0.1} | options
    recovery_client.Worker(console, WORKFLOW, resume=resume, **options).serve(grants=grants)
"""
