"""The refund agent on each framework, under the real drill command."""

import json
import os
from urllib.error import HTTPError

import pytest

from examples import payments
from examples.demo.processes import ROOT

# Each process imports its framework, so a whole drill takes minutes. WHOLE_DRILLS=1 makes every trial.
CHOSEN = {
    "langgraph": ["after-effect", "change-input"],
    "openai-agents": ["after-effect", "after-accept"],
    "agent-framework": ["after-effect", "revoke-permission"],
}


@pytest.mark.slow
@pytest.mark.parametrize("framework", CHOSEN)
def test_the_refund_agent_passes_its_drill(console, framework):
    only = [] if os.environ.get("WHOLE_DRILLS") else [f"--only={name}" for name in CHOSEN[framework]]
    done = console.run("drill", ROOT / "examples" / "refund_drills" / f"{framework}.toml", "--json", *only, timeout=900)
    report = json.loads(done.stdout)
    assert len(report["trials"]) >= len(CHOSEN[framework])
    assert "after-accept" in [each["id"] for each in report["boundaries"]]
    for trial in report["trials"]:
        assert (trial["status"], trial["checkpoint"], len(trial["effects"])) == ("pass", framework, 1), trial


def test_the_payment_service_refuses_a_revoked_key(tmp_path):
    with payments.serve(tmp_path / "ledger.sqlite") as service:
        service.needs_key, old = True, payments.new_key(service.url)
        service.ledger.set_revoked(True)
        for key in (old, "unknown", ""):
            with pytest.raises(HTTPError, match="401"):
                payments.refund(service.url, "1042", 4900, key=key)
        paid = payments.refund(service.url, "1042", 4900, key=payments.new_key(service.url))
        assert service.ledger.refunds() == [paid]
