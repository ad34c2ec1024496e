"""Resumes that policy makes by itself. The log says so."""

from django.db import transaction

from recovery.domain.claims import resumes_itself
from recovery.domain.grants import GrantKind
from recovery.models import Actor, Run
from recovery.services import audit, setbacks
from recovery.services.deciding import Decision
from recovery.services.locks import retry_on_deadlock
from recovery.services.runs import issue_grant
from recovery.services.store import Store

RESUMES_PER_SWEEP = 200
POLICY = Actor.system("the policy")


def resume_ready_runs() -> None:
    ready = Run.objects.filter(resumes_itself=True).order_by("since", "id")
    for workflow, name in setbacks.first_of(ready, RESUMES_PER_SWEEP):
        with setbacks.set_aside_on_failure(workflow, name):
            _resume(workflow, name)


@retry_on_deadlock
@transaction.atomic
def _resume(workflow: str, name: str) -> None:
    store = Store(workflow)
    store.include([name])
    store.read_whole([name])
    decision = Decision(POLICY, store, name, store.assess()[name], {"version": store.version(name), "automatic": True})
    if resumes_itself(decision.assessment):
        decision.reason('It was ready, and policy says resume = "when_ready".')
        issue_grant(decision, GrantKind.RESUME, automatic=True)
        decision.save()
        audit.record("run.resumed", POLICY, decision.detail, run=store.rows[name])
    else:
        store.save()
