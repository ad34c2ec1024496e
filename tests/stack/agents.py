"""An agent in the test's own process, and what the stack's probes say."""

import httpx
from prometheus_client.parser import text_string_to_metric_families

import recovery_client
from examples import payments
from tests.live.harness import PERMISSIONS
from tests.support.processes import PATIENCE_SECONDS


class Agent:
    def __init__(self, stage, **options):
        self.stage, self.console = stage, stage.client(**options)
        self.refund = self.console.tool(key="refund:{order_id}")(self.issue_refund)

    def issue_refund(self, order_id, amount_cents=4900):
        paid = payments.refund(self.stage.payments_url, order_id, amount_cents, recovery_client.stamp())
        if order_id.startswith("unanswered"):
            raise TimeoutError
        return paid

    def run(self, name):
        about = {"version": "3", "owner": "support", "objective": "Refund", "permissions": PERMISSIONS}
        return self.console.run(self.stage.workflow, name, **about)


def get(url, **headers):
    return httpx.get(url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)


def metrics(stack, name="web-1"):
    """By name and label values, as in `metrics(stack)["recovery_queue_depth", "unknown"]`."""
    text = get(f"{stack.urls[name]}/metrics", Authorization=f"Bearer {stack.metrics_token}").text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(each.name, *each.labels.values()) if each.labels else each.name: each.value for each in samples}
