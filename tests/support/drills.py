"""A drill that a test conducts through the API, and reports written by hand."""

import msgspec

from recovery.domain.drills import report as r
from recovery.models import Drill, Run
from tests.api.callers import PROCESS, Caller
from tests.support.journals import START, Journal

AFTER_EFFECT = r.Boundary("after-effect:issue_refund", r.BoundaryKind.AFTER_EFFECT, "issue_refund", "issue_refund")
BEFORE_SEND = r.Boundary("before-send:issue_refund", r.BoundaryKind.BEFORE_SEND, "issue_refund", "issue_refund")
EFFECT = r.Effect("PRIVATE refund of 49.00", "5" * 32)
TRACE = [r.Line(0.5, "process 1", "PRIVATE sent the refund")]


def created(response):
    assert response.status_code == 201, response.content
    return response.json()


class Drilling:
    def __init__(self, opener, workflow="refunds", version="3"):
        opened = created(opener.post("drills", {"workflow": workflow, "version": version}))
        self.id, self.caller = opened["id"], Caller(opened["token"])
        self.workflow, self.version = workflow, version

    def trial(self, **changes):
        return Trying(self, created(self.caller.post(f"drills/{self.id}/trials", {"policy": changes})))

    def report_of(self, *trials):
        """Each trial is the options of `trial_result`."""
        workflow = self.trial().workflow
        facts = {"inputs": {"order": "PRIVATE"}, "receipts": {"refund:1042": "PRIVATE"}, "artifacts": {}}
        baseline = r.Baseline(
            workflow=workflow, run="order-1042", trace=TRACE, effects=[EFFECT], cost=r.Cost(200, 1, 1.5), **facts
        )
        report = r.Report(
            workflow=self.workflow,
            version=self.version,
            started_at=START,
            seconds=9.0,
            status=r.Status.PASS,
            baseline=baseline,
            boundaries=[AFTER_EFFECT, BEFORE_SEND],
            trials=[trial_result(workflow, **each) for each in trials or [{}]],
            untested=[r.Untested(BEFORE_SEND.id, "it was not chosen")],
        )
        return msgspec.json.decode(msgspec.json.encode(report))

    def finish(self, *trials):
        self.caller.send(f"drills/{self.id}/report", self.report_of(*trials))
        return Drill.objects.get(pk=self.id)


def trial_result(workflow, effects="pass", evidence="PRIVATE evidence", blocker=None, **fields):
    """It always calls itself a pass."""
    passed = r.Result(r.Status.PASS, [evidence])
    usual = {
        "boundary": AFTER_EFFECT.id,
        "runs": ["order-1042"],
        "interrupted": True,
        "checkpoint": "langgraph",
        "resumed_by": ["resume"],
        "results": r.Results(passed, passed, r.Result(r.Status(effects), [evidence]), passed),
        "blockers": [r.Blocker(r.BlockerKind(blocker), "PRIVATE twice")] if blocker else [],
        "cost": r.Cost(300, 1, 4.0),
        "repeated": ["PRIVATE model call"],
        "effects": [EFFECT],
        "trace": TRACE,
    }
    return r.Trial(workflow=workflow, status=r.Status.PASS, **usual | fields)


class Trying:
    def __init__(self, drilling, opened):
        self.drilling, self.number, self.workflow = drilling, opened["number"], opened["workflow"]
        self.worker = Caller(opened["worker_token"], **{"Recovery-Process": PROCESS})
        self.journal = Journal(workflow=self.workflow).started().checkpoint()

    def vary(self, **changes):
        return self.drilling.caller.post(f"drills/{self.drilling.id}/trials/{self.number}/policy", changes)

    def killed(self, world, **dispatch):
        """Its run, which died at a checkpoint or else just after a permit."""
        self.worker.send("records", self.journal.raw)
        if dispatch:
            self.permit = self.worker.send("permits", self.journal.dispatched(**dispatch).raw[-1])
        world.wait(seconds=1)
        self.worker.send("records", self.journal.add("orchestrator.state", state="stopped").raw[-1])
        return Run.objects.get(workflow=self.workflow)
