"""The demo's policy, as texts for `policy apply`."""

from pathlib import Path
from urllib.parse import quote

from examples import payments

MONTHLY_REPORT = Path(__file__).parents[1] / "monthly_report"
REFUNDING_WORKFLOWS = ("refund-agent", "returns", "recall-refunds")

_SUPPLIER_PAYOUTS = """
[workflows.supplier-payouts]
versions = ["2"]
permissions = [{permissions}]

[workflows.supplier-payouts.tools.pay_invoice]
title = "Payment of {{amount_cents:cents}} EUR to {{supplier}}, invoice {{invoice}}"
permission = "bank.transfer"
"""
_SEND_EMAIL = """
[workflows.monthly-report.tools.send_email]
title = "Email to {to}: {subject}"
permission = "email.send"
"""
REVOCATION = _SUPPLIER_PAYOUTS.format(permissions='"invoices.read"')


def monthly_report(office: Path) -> str:
    """The policy of the drilled example, and a second way of sending that cannot be looked up."""
    text = (MONTHLY_REPORT / "policy.toml").read_text().replace("${DRILL_SCRATCH}", quote(str(office)))
    table = "[workflows.monthly-report]\n"
    return text.replace(table, f'{table}action_timeout = "10s"\n') + _SEND_EMAIL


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
