"""Fake secrets go in by every door. Each holds the word PLANTED, which must come out nowhere."""

import json
import logging
from contextlib import suppress
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection

from recovery import tasks
from recovery.domain.errors import BadInput
from recovery.domain.exporting import Format
from recovery.models import Action, BulkJob, Proposal, Role, Run, Source, Token, Upload
from recovery.selectors.drills import statement_for
from recovery.selectors.runs import view_of
from recovery.services import messaging, polling, tokens, upload_queue, webhooks
from recovery.services.bulk import working
from recovery.services.sealing import seal_all
from recovery.web.queues import QUEUES
from tests.access.routes import TABLE
from tests.access.scene import METRICS_TOKEN, text_of
from tests.api.callers import Caller
from tests.support.drills import Drilling
from tests.support.journals import KEY, Journal, interrupted, policy_text
from tests.support.receivers import smtp_receiver
from tests.web.visitors import Visitor

pytestmark = pytest.mark.slow


def key(door):
    """Known by its shape."""
    return f"sk_live_PLANTED0{door}0123456789"


def journal(door):
    secret, hidden = key(door), {"password": f"PLANTED-{door}", "url": f"postgres://app:PLANTED-{door}-url@db/shop"}
    arguments = {"order_id": secret, "amount_cents": 1, "headers": {"Authorization": f"Bearer PLANTED-{door}-1"}}
    made = Journal(door).started(owner=secret)
    made.checkpoint(objective=f"Use {secret}", decisions=[hidden], evidence=[{"name": "token", "version": secret}])
    made.add("action.planned", action="done", tool="issue_refund", arguments=hidden)
    made.completed("done", receipt={"id": "re_1", **hidden}, result=hidden).add("x.note", **hidden)
    made.planned(f"ask:{secret}", arguments=hidden | {"n": 1}).approval("requested", key=f"ask:{secret}")
    made.dispatched(arguments=arguments).add("action.uncertain", action=KEY, error=f"401 for {secret}")
    return made.add("fact.observed", name="api_key", value=f"PLANTED-{door}-fact").add("run.stopped", reason=secret)


def plant_in_records(scene, person):
    world = scene.world
    world.load(journal("imported"))
    world.import_text(f'{{"workflow": "refunds", "type": "{key("broken")}"}}\n')
    live = journal("sent")
    scene.agent.send("records", [each for each in live.raw if each["type"] != "action.dispatched"][:5])
    yield scene.agent.post("records", {"type": key("refused"), "workflow": "refunds", "run": "r", "at": key("time")})
    yield scene.agent.post("permits", Journal("permit").started().dispatched(arguments={"key": key("permit")}).raw)
    report = {
        "sandbox": key("box"),
        "workflow_version": "3",
        "permissions": [key("claim")],
        "facts": {"a": key("fact")},
    }
    yield scene.agent.post(f"grants/{scene.rows['grants']}/claim", report)
    person.post("/import/", {"files": SimpleUploadedFile(f"{key('name')}.jsonl", journal("uploaded").text.encode())})
    upload_queue.import_upload(Upload.objects.latest("pk").pk)
    yield person.post("/api/v1/imports", {"files": SimpleUploadedFile("a.jsonl", journal("posted").text.encode())})
    (world.folder / "source" / f"{key('file')}.jsonl").write_text(journal("polled").text)
    polling.poll_source(Source.objects.get().pk)
    assert Run.objects.filter(name__in=["imported", "sent", "permit", "uploaded", "posted", "polled"]).count() == 6


def plant_in_drills(scene, person):
    drill = Drilling(scene.opener, version=key("version")).finish({"evidence": key("evidence")})
    person.post(f"/drills/{drill.pk}/sign/", {"seen": statement_for(drill).digest, "reason": key("remark")})
    yield scene.drilling.caller.post(f"drills/{scene.drilling.id}/trials", {"policy": {"objective": key("trial")}})
    scene.drilling.caller.send(f"drills/{scene.drilling.id}/abandon", {"reason": key("abandoned")})


def plant_by_typing(scene, person):
    """Whatever a form answers may show its sender what they typed, so only what is kept counts."""

    def decide(run, path, **typed):
        return person.post(path, {"version": view_of(run).version, "reason": key("reason"), **typed}).status_code

    run = Run.objects.get(name="imported")
    action, asked = run.actions.get(key=KEY), run.actions.get(key__startswith="ask")
    settled = {"disposition": "happened", "receipt": key("receipt"), "result": json.dumps({"token": "PLANTED-result"})}
    spare = scene.world.load(interrupted("spare"))
    statuses = [
        decide(run, f"/actions/{action.pk}/dispose/", **settled),
        decide(run, f"/actions/{action.pk}/dispose/", **settled | {"result": ""}),
        decide(run, f"/approvals/{asked.pk}/deny/"),
        decide(run, f"/team/runs/{run.pk}/assign/", to="operator", text=key("comment")),
        decide(spare, f"/runs/{spare.pk}/new-run/", name=key("successor")),
    ]
    assert statuses == [400, 302, 302, 302, 302]  # A result with a secret could not be handed back, so it is refused.
    for path, typed in {
        f"/actions/{action.pk}/acknowledge/": {"flag": key("flag"), "version": view_of(run).version},
        f"/team/runs/{run.pk}/assign/": {"to": key("assignee")},
        f"/filters/save/?queue=runs&owner={key('filter')}": {"title": key("title")},
        "/audit/exports/": {"format": "csv", "references": key("reference"), "run": key("run"), "by": key("by")},
        "/notifications/": {"workflows": key("interest")},
        "/policy/": {"text": policy_text(f'objective = "{key("policy")}"')},
        "/users/": {"name": key("user"), "password": "PLANTED-password", "roles": "auditor"},
        "/tokens/": {"name": key("token"), "kind": "worker"},
        "/tokens/revoke/": {"name": key("revoked")},
        "/webhooks/": {"url": f"http://127.0.0.1/hook?token={key('webhook')}"},
        "/channels/": {"name": key("channel"), "variable": "RECOVERY_SECRET_OTHER"},
        "/sources/": {"name": key("source"), "kind": "folder", "location": scene.world.folder, "every": "1m"},
        "/retention/": {"workflow": key("held"), "reason": "Why"},
        f"/retention/holds/{scene.rows['retention']}/release/": {"reason": key("released")},
        "/destinations/test/": {"name": key("destination")},
    }.items():
        assert person.post(path, typed).status_code in (200, 302, 400, 409), path
    person.post(f"/bulk/?queue=unknown&owner={key('origin')}", {"operation": "skip", "scope": "all"})
    person.post("/bulk/?queue=unknown", {"operation": "skip", "scope": "all"})
    job = BulkJob.objects.latest("pk")
    person.post(f"/bulk/{job.pk}/", {"item": list(job.items.values_list("pk", flat=True)), "reason": key("bulk")})
    working.work_on(job.pk)
    Visitor().client.post("/login/", {"username": "PLANTED-as-a-name", "password": "PLANTED-wrong"})
    person.get(f"/search/?q={key('search')}"), person.get(f"/no-such-page/?token={key('address')}")
    person.cookies.pop("messages", None)


def plant_in_refusals(scene):
    """A refusal is logged with what was asked for, which nothing has checked yet."""
    foreign = Journal("foreign", workflow=key("workflow")).started().dispatched().raw
    for path in ("records", "permits"):
        assert scene.agent.post(path, foreign).status_code == 403
    selection = {name: key(f"ordered{name}") for name in ("workflow", "run", "by", "kind", "tool")}
    for path, body in (("exports", selection), ("audit/feed", {"workflow": key("fed")})):
        assert scene.callers.operator.post(path, body).status_code == 403
    with suppress(BadInput):
        call_command("export", "--tool", key("tool"), "--out", str(scene.world.folder / "by-tool.csv"))


def notify(world):
    for seconds in (1, 60, 60):
        world.wait(seconds=seconds)
        world.ask()
        tasks.review_notices()
        for medium in messaging.wake_due_messages():
            messaging.send_due(medium)
        for webhook in webhooks.wake_due_webhooks():
            webhooks.deliver(webhook)


def everything_read(scene, person):
    rows = {"runs": Run, "actions": Action, "approvals": Action, "proposals": Proposal, "import": Upload}
    rows = {name: model.objects.values_list("pk", flat=True) for name, model in rows.items()} | {"queues": QUEUES}
    rows["drills"] = range(scene.rows["drills"], scene.rows["drills"] + 3)
    for pattern, route in TABLE.items():
        name = route.row or pattern.removeprefix("api/v1/").partition("/")[0]
        # A decision's address only leads back to its item.
        for row in (
            rows.get(name, [scene.rows.get(name)]) if "<" in pattern and not route.post else [scene.rows.get(name)]
        ):
            scene.rows[name] = row
            yield scene.address(pattern), text_of(scene.request(person, "GET", pattern))
    yield "metrics", text_of(Caller(METRICS_TOKEN).client.get("/metrics"))


def everything_exported(world, person):
    seal_all()
    for format in Format:
        call_command("export", "--format", format, "--out", str(path := world.folder / f"export.{format}"))
        yield path.name, path.read_text()
    call_command("export", "--effects", "--out", str(path := world.folder / "effects.csv"))
    yield path.name, path.read_text()
    for run in Run.objects.all():
        yield f"the log of {run.name}", text_of(person.post(f"/runs/{run.pk}/export/"))


def everything_stored():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            for row in cursor.fetchall():
                yield table, str([bytes(each) if isinstance(each, memoryview) else each for each in row])
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        yield from ((path.name, path.read_text("latin-1")) for path in database.parent.glob(f"{database.name}*"))


@pytest.mark.django_db(transaction=True)  # So that it all reaches the database's files.
def test_no_secret_comes_out_anywhere(scene, receiver, settings, caplog, capsys):
    caplog.set_level(logging.INFO)
    for name in ("console.requests", "django.request", "axes"):
        caplog.set_level(logging.INFO, name)
    world = scene.world
    person = Visitor(world.user("all", *Role, email="all@example.com").actor).client
    issued = tokens.add_token(actor=world.admin, name="issued", kind=Token.Kind.WORKER)
    with smtp_receiver() as mailbox:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.DEFAULT_FROM_EMAIL = "console@example.com"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
        answers = [*plant_in_records(scene, person), *plant_in_drills(scene, person)]
        plant_by_typing(scene, person)
        plant_in_refusals(scene)
        notify(world)
    assert mailbox.received and len({json.loads(body).get("type") is None for _, body in receiver.received}) == 2
    found = person.get("/api/v1/search", {"q": key("imported")}).json()
    assert (found["runs"], found["actions"]) == ([], [])
    call_command("runs", "--json")
    outputs = [
        *((f"the answer of {each.request['PATH_INFO']}", text_of(each)) for each in answers),
        *everything_read(scene, person),
        *everything_exported(world, person),
        *everything_stored(),
        *(("an email", str(mail)) for _, mail in mailbox.received),
        *(("a webhook or a chat message", body.decode()) for _, body in receiver.received),
        *(("the log", f"{each.getMessage()} {vars(each).get('fields')} {each.exc_text}") for each in caplog.records),
        ("the terminal", "".join(capsys.readouterr())),
    ]
    assert sum("[masked" in text for _, text in outputs) > 50
    leaks = {
        f"{place}: {text[max(at - 40, 0) : at + 30]!r}"
        for place, text in outputs
        for secret in ("planted", "private+key+", issued, METRICS_TOKEN, settings.SECRET_KEY.lower())
        if (at := text.lower().find(secret)) >= 0
    }
    assert not leaks, "\n".join(sorted(leaks))
