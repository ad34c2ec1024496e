"""The demo's policy, as texts for `policy apply`."""

from pathlib import Path

from examples import payments

REFUNDING_WORKFLOWS = ("refund-agent", "returns", "recall-refunds")

_SUPPLIER_PAYOUTS = """
[workflows.supplier-payouts]
versions = ["2"]
permissions = [{permissions}]

[workflows.supplier-payouts.tools.pay_invoice]
title = "Payment of {{amount_cents:cents}} EUR to {{supplier}}, invoice {{invoice}}"
permission = "bank.transfer"
"""
REVOCATION = _SUPPLIER_PAYOUTS.format(permissions='"invoices.read"')


def first_policy(payments_url: str) -> str:
    """What the runs started under, before REVOCATION."""
    return "".join(
        [
            Path(__file__).with_name("policy.toml").read_text(),
            _SUPPLIER_PAYOUTS.format(permissions='"invoices.read", "bank.transfer"'),
            payments.destination_toml(payments_url),
            'timeout = "60s"\n',  # The demo holds one answer back.
            *map(payments.lookup_toml, REFUNDING_WORKFLOWS),
        ]
    )
