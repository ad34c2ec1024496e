"""Random journals that are dense in the cases where runs, epochs and actions affect each other."""

import random
from datetime import timedelta

from recovery.domain.times import format_time
from tests.support.journals import START, Journal, policy_text

KEYS = ["a", "b", "c", "d"]
STEPS = ["read", "refund", "notify"]
POLICIES = [
    policy_text("trust_reported_approvals = true"),
    policy_text('approval_ttl = "5m"\ncheckpoint_ttl = "20m"', "approval = true"),
    policy_text('action_timeout = "30s"', "repeatable = true"),
    "[workflows.refunds]",
]


def random_records(seed):
    """Records of up to four runs of one workflow, shuffled, with some lost and some repeated."""
    rng = random.Random(seed)
    names = [f"run-{number}" for number in range(rng.randint(1, 4))]
    records = [record for name in names for record in _journal(rng, name, names).records if rng.random() > 0.02]
    records += rng.sample(records, len(records) // 8)
    if rng.random() < 0.6:
        rng.shuffle(records)
    return records


def _journal(rng, name, names):
    journal = Journal(name, start=START + timedelta(minutes=rng.choice([0, 5, 26])))
    journal.started(**({"parent": rng.choice([*names, "unseen"])} if rng.random() < 0.35 else {}))
    for _ in range(rng.randint(1, 22)):
        journal.wait(seconds=rng.choices([0, 20, 300, 1500], [30, 10, 2, 0.4])[0])
        rng.choices(*zip(*_MOVES, strict=True))[0](rng, journal)
    return journal


def _plan(rng):
    return {
        "tool": rng.choices(["issue_refund", "read_order"], [6, 1])[0],
        "arguments": {"order_id": rng.choice("123")},
        **({"step": rng.choice(STEPS)} if rng.random() < 0.6 else {}),
        **({"scope": "workflow"} if rng.random() < 0.06 else {}),
    }


def _result(rng, journal):
    type = rng.choice(["completed", "completed", "completed", "failed", "uncertain", "not_sent"])
    fields = {"receipt": rng.choice(["re_1", "re_2", ""])} if type == "completed" else {"error": "no"}
    journal.add(f"action.{type}", action=rng.choice(KEYS), **fields)


def _approval(rng, journal):
    what = rng.choice(["requested", "requested", "granted", "granted", "granted", "denied", "revoked"])
    key = rng.choice(KEYS)
    journal.approval(what, id=f"ap-{key if rng.random() < 0.8 else rng.choice(KEYS)}", key=key)


def _checkpoint(rng, journal):
    pending = [{"step": step, "permissions": [rng.choice(["payments.refund", "mail.send"])]} for step in STEPS[1:]]
    evidence = [{"name": "price", "version": "1"}]
    steps = rng.sample(STEPS, rng.randint(0, 2))
    journal.checkpoint(f"cp-{rng.randint(1, 2)}", completed_steps=steps, pending_steps=pending, evidence=evidence)


def _from_an_old_worker(rng, journal):
    place = {"epoch": max(journal.epoch - 1, 1), "seq": rng.randint(2, 12)}
    journal.dispatched(rng.choice(KEYS), **_plan(rng), **place)


def _observation(rng, journal):
    at = format_time(journal.time + timedelta(minutes=rng.choice([0, 0, 10, 45])))
    type, fields = rng.choice(
        [
            ("heartbeat", {"epoch": journal.epoch}),
            ("fact.observed", {"name": "price", "value": rng.choice("12")}),
            ("orchestrator.state", {"state": rng.choice(["running", "waiting", "stopped", "stopped", "cancelled"])}),
            ("environment.reported", {"sandbox": "box", "workflow_version": "3", "files": {}, "permissions": []}),
        ]
    )
    journal.add(type, at=at, **fields)


_MOVES = [
    (lambda rng, journal: journal.planned(rng.choice(KEYS), **_plan(rng)), 4),
    (lambda rng, journal: journal.dispatched(rng.choice(KEYS), **_plan(rng)), 5),
    (_result, 5),
    (_approval, 4),
    (_checkpoint, 3),
    (lambda rng, journal: journal.add("step.completed", step=rng.choice(STEPS)), 2),
    (lambda rng, journal: journal.add("usage", cost=rng.choice([0.1, 0.2, 3])), 1),
    (lambda rng, journal: journal.resumed(), 0.7),
    (_from_an_old_worker, 0.5),
    (_observation, 2),
    (
        lambda rng, journal: journal.add(rng.choice(["run.stopped", "run.completed", "output.accepted"]), reason="-"),
        0.6,
    ),
]
