"""What the demo prints once it is ready."""

import shlex
import sys
from pathlib import Path

from examples.demo.stage import KILLED_ORDER, Demo

_GUIDE = """
Recovery Console   {url}/
Payments ledger    {payments_url}/

Sign in as         with the password
{people}

A LangGraph agent has just been killed while refunding order {order}. Its checkpoint does not say whether
it paid, and a plain resume would pay again.

1. As operator, open order-{order} under Stuck runs. Its issue_refund action shows what the payment service
   told Celery. On the run, attest what the files cannot show, resume, claim the grant and download the
   decision file.
2. Apply it, in another terminal in this folder. The ledger still shows one refund for order {order}.
     {python} -m examples.refund_graph apply ~/Downloads/decision_order_{order}.py \\
       --checkpoints {checkpoints} --payments {payments_url}
3. Under Import, upload this file, with its -wal file if one is beside it. The run is then completed.
     {checkpoints}
4. Under Outcome unknown, the ledger shows another amount for order 2093, and an email cannot be looked up.
   Skipping either, or doing it again, is a risk that the approver must second.
5. As approver, answer the expired approval. As auditor, export a run's recovery log.

Also stuck: a refund that never arrived, a revoked permission, changed evidence and a run ready to resume.
Ctrl-C ends the demo and removes its files."""


def guide(demo: Demo) -> str:
    python = Path(sys.executable)
    return _GUIDE.format(
        url=demo.url,
        payments_url=demo.payments_url,
        people="\n".join(f"  {name:<17}{password}" for name, password in demo.passwords.items()),
        order=KILLED_ORDER,
        python=shlex.quote(str(python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python)),
        checkpoints=shlex.quote(str(demo.checkpoints)),
    )
