"""What the demo prints once it is ready."""

import shlex
import sys
from pathlib import Path

from examples.demo import agent
from examples.demo.stage import KILLED_ORDER, Demo

_GUIDE = """
Recovery Console   {url}/
Payments ledger    {payments_url}/

Sign in as         with the password
{people}

Open both pages. The story starts when you sign in as operator, and is told here and on the ledger.

1. Open order-{order} under Outcome unknown. This LangGraph agent was killed, its checkpoint does not say whether
   it paid, and a plain resume would pay again. Watch Celery ask the payment service, and settle it.
2. Meanwhile a live agent is killed between paying a refund and recording it. Open {live_run} under Ready
   and press Resume. A new worker finishes the job, and the ledger shows each of its {orders} orders once.
3. Open order-{order} under Stuck runs. Attest what its files cannot show, resume, claim the grant and download
   the decision file. Apply it, in another terminal in this folder. Order {order} still has one refund.
     {python} -m examples.refund_graph apply ~/Downloads/decision_order_{order}.py \\
       --checkpoints {checkpoints} --payments {payments_url}
   Under Import, upload this file, with its -wal file if one is beside it. The run is then completed.
     {checkpoints}
4. Under Outcome unknown, the ledger shows another amount for order 2093, and an email cannot be looked up.
   Skipping either, or doing it again, is a risk that the approver must second.
5. As approver, answer the expired approval. As auditor, export a run's recovery log.
{drill}
Also stuck: a refund that never arrived, a revoked permission, changed evidence and a run ready to resume.
Ctrl-C ends the demo and removes its files.
"""
_DRILL = """\
6. The monthly report is being drilled now: killed at each boundary, and restored. In about a minute, open Drills.
   As approver, sign its release and export it.
"""


def guide(demo: Demo, *, with_drill: bool) -> str:
    python = Path(sys.executable)
    return _GUIDE.format(
        url=demo.url,
        drill=_DRILL if with_drill else "",
        payments_url=demo.payments_url,
        people="\n".join(f"  {name:<17}{password}" for name, password in demo.passwords.items()),
        order=KILLED_ORDER,
        live_run=agent.RUN,
        orders=len(agent.ORDERS),
        python=shlex.quote(str(python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python)),
        checkpoints=shlex.quote(str(demo.checkpoints)),
    )
