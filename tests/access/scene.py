"""One of everything that an address can name, and every kind of caller."""

import json
import re
from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.exporting import Format, Order
from recovery.models import PolicyVersion, QueueName, Role, Source, Token, Topic
from recovery.readers.base import Choices
from recovery.selectors.drills import statement_for
from recovery.selectors.runs import view_of
from recovery.services import (
    accounts,
    approvals,
    handoff,
    releases,
    retention,
    runs,
    settling,
    sources,
    subscriptions,
    teamwork,
    tokens,
    upload_queue,
    webhooks,
)
from recovery.services.bulk import jobs
from recovery.services.exporting.jobs import request_export
from tests.access.routes import PAGES, TABLE
from tests.api.callers import PROCESS, Caller, Callers
from tests.support.drills import Drilling
from tests.support.journals import KEY, Journal, interrupted
from tests.web.visitors import Visitor

METRICS_TOKEN = "metrics-token-0123456789"
OURS = "our-own"  # In the name of each run.
ARGUMENTS = {"order_id": "PRIVATE-1042", "amount_cents": 4900}
EVERYTHING = {"topics": Topic.values, "queues": QueueName.values}


def in_doubt(name):
    journal = interrupted(name).add("fact.observed", name="balance", value="PRIVATE-fact").add("x.note", a="PRIVATE")
    journal.dispatched("paid", arguments=["PRIVATE-earlier"]).completed("paid", result="PRIVATE-result")
    journal.dispatched(arguments=ARGUMENTS).add("action.uncertain", action=KEY, error="504 for PRIVATE-1042")
    return journal.add("run.stopped", reason="TimeoutError: no answer for PRIVATE-1042")


class Scene:
    """Its runs are all of the workflow `refunds`. Each argument, result, error and fact holds the word PRIVATE."""

    def __init__(self, world, receiver_url):
        self.world, self.callers = world, Callers(world)
        self.agent = Caller(self._token("agents", "worker", "refunds"), **{"Recovery-Process": PROCESS})
        self.opener = Caller(self._token("drills", "drill", "refunds"))
        self.rows = self._work() | self._drills() | self._set_up(receiver_url)
        export = request_export(actor=world.auditor, order=Order(Format.CSV, effects=True))
        self.rows |= {"exports": export.pk, "queues": "unknown", "setup": "made-up"}

    def _token(self, name, kind, *workflows):
        return tokens.add_token(actor=self.world.admin, name=name, kind=Token.Kind(kind), workflows=workflows)

    def _work(self):
        world = self.world
        run = world.load(in_doubt(f"{OURS}-order-1042"))
        action, maker = run.actions.get(key=KEY), world.user("maker", Role.OPERATOR).actor
        proposal = world.do(settling.dispose, run, maker, key=KEY, choice=Choice(Disposition.SKIP))
        teamwork.comment(actor=maker, item=action, text="Seen")
        waiting = world.load(interrupted(f"{OURS}-waiting").planned(arguments=ARGUMENTS).approval("requested"))
        approved = world.load(interrupted(f"{OURS}-approved").planned(arguments=ARGUMENTS).approval("requested"))
        world.do(approvals.grant_approval, approved, world.approver, key=KEY, renew=True)
        granted, by_hand = world.load(interrupted(f"{OURS}-granted")), world.load(interrupted(f"{OURS}-by-hand"))
        for each in (granted, by_hand):
            world.do(runs.resume, each, objective_applies=True)
        claim = world.do(handoff.claim_by_hand, by_hand)
        self.agent.send("records", Journal("live").started().planned(arguments=ARGUMENTS).raw)
        file = SimpleUploadedFile(
            "more.jsonl", interrupted(f"{OURS}-uploaded").dispatched(arguments=ARGUMENTS).text.encode()
        )
        upload = upload_queue.queue_upload(actor=world.operator, files=[file], choices=Choices(), only_draft=True)
        upload_queue.import_upload(upload.pk)
        return {
            "runs": run.pk,
            "actions": action.pk,
            "approvals": waiting.actions.get().pk,
            "proposals": proposal.pk,
            "grants": view_of(granted).assessment.run.grant.id,
            "handed off": claim.grant,
            "claims": claim.pk,
            "import": upload.pk,
            "bulk": jobs.preview(actor=world.operator, operation="skip", kind="action", rows=[action]).pk,
        }

    def _drills(self):
        drill = Drilling(self.opener).finish()
        releases.sign_release(actor=self.world.approver, drill=drill, seen=statement_for(drill).digest)
        self.drilling = Drilling(self.opener)
        self.report = self.drilling.report_of()
        return {"drills": drill.pk, "running drill": self.drilling.id}

    def _set_up(self, receiver_url):
        admin, kind = self.world.admin, Source.Kind.FOLDER
        (folder := self.world.folder / "source").mkdir()
        where = {"location": str(folder), "every": timedelta(minutes=1), "choices": Choices()}
        channel = subscriptions.add_channel(actor=admin, name="#on-call", variable="RECOVERY_SECRET_CHAT", **EVERYTHING)
        return {
            "sources": sources.add_source(actor=admin, name="drop", kind=kind, **where).pk,
            "webhooks": webhooks.add_webhook(actor=admin, url=f"{receiver_url}/wake").pk,
            "channels": channel.pk,
            "retention": retention.place_hold(actor=admin, workflow="refunds", reason="A dispute").pk,
            "policy": PolicyVersion.objects.earliest("pk").pk,
            "users": self.world.operator.user_id,
        }

    def cast(self):
        """Each caller's name in the table, how it signs, and its client."""
        world, both = self.world, (Role.OPERATOR, Role.APPROVER)
        people = {role.value: getattr(world, role.value) for role in Role} | {
            "blindfolded": world.user("blindfolded", *both, sees_arguments=False).actor,
            "outsider": world.user("outsider", *both, Role.AUDITOR, workflows=["payroll"]).actor,
            "deactivated": world.user("deactivated", *Role).actor,
        }
        narrowed = self.callers.person(world.user("everywhere", *Role).actor, workflows=["payroll"])
        bearers = {
            "worker token": self.agent,
            "another workflow's worker token": self.callers.new_worker(workflows=["payroll"]),
            "monitor token": self.callers.monitor,
            "drill token": self.opener,
            "a drill's own token": self.drilling.caller,
            "another workflow's drill token": Caller(self._token("other-drills", "drill", "payroll")),
            "metrics token": Caller(METRICS_TOKEN),
            "revoked token": Caller(self._token("revoked", "worker")),
        }
        cast = [
            ("signed out", "session", Visitor().client),
            *((name, "session", Visitor(actor).client) for name, actor in people.items()),
            *((name, "token", self.callers.person(actor).client) for name, actor in people.items()),
            ("outsider", "narrowed token", narrowed.client),
            *((name, "token", caller.client) for name, caller in bearers.items()),
        ]
        accounts.deactivate(actor=world.admin, name="deactivated")
        tokens.revoke_token(actor=world.admin, name="revoked")
        for _, _, client in cast:
            client.handler.enforce_csrf_checks = False
        return cast

    def address(self, pattern):
        route, first = TABLE[pattern], pattern.removeprefix("api/v1/").partition("/")[0]
        path = re.sub("<.+?>", lambda _: str(self.rows[route.row or first]), pattern.replace("<int:number>", "1"))
        return f"/{path}?{route.query}".removesuffix("?")

    def request(self, client, method, pattern, **headers):
        sends = TABLE[pattern].sends
        sends = sends(self) if callable(sends) else sends
        if method == "GET" and pattern in PAGES and TABLE[pattern].logged:  # As if the form had been sent this way.
            return client.get(self.address(pattern), None if TABLE[pattern].query else sends, headers=headers)
        if method != "POST":
            return client.generic(method, self.address(pattern), headers=headers)
        if pattern.startswith("api/"):
            return client.post(self.address(pattern), json.dumps(sends), "application/json")
        return client.post(self.address(pattern), sends)


def text_of(response):
    return (b"".join(response.streaming_content) if response.streaming else response.content).decode(errors="replace")
