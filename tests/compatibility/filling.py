"""A little of everything that a console stores."""

import base64
from pathlib import Path
from unittest import mock

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Run, Token
from recovery.services import accounts, approvals, authenticators, imports, runs, settling, teamwork, tokens, webhooks
from recovery.services.sealing import seal_all
from tests.api.callers import Caller, Callers
from tests.support.codes import code_for
from tests.support.drills import Drilling
from tests.support.journals import KEY, Journal, interrupted
from tests.support.workers import Worker

DATA = Path(__file__).parents[1] / "data"
TOKEN = tokens.PREFIX + "0" * 48
TOTP_SECRET = b"fixture-totp-secret!"
TOTP_KEY = base64.b32encode(TOTP_SECRET).decode()


def fill(world):
    world.policy(tool="approval = true")
    world.user("auditor", "auditor", email="auditor@example.com", sees_arguments=True)
    with mock.patch("secrets.token_hex", return_value=TOKEN.removeprefix(tokens.PREFIX)):
        tokens.add_token(actor=world.admin, name="auditor", kind=Token.Kind.USER)
    accounts.deactivate(actor=world.admin, name=world.outsider.name)
    webhooks.add_webhook(actor=world.admin, url="http://127.0.0.1:9/wake")
    _recover_a_live_run(world)
    doubt = _load(world, interrupted("in-doubt").dispatched("other", arguments={"order_id": "7", "name": "Zoë"}))
    world.do(settling.dispose, doubt, key="other", choice=Choice(Disposition.SKIP))
    teamwork.assign(actor=world.operator, item=doubt, to="approver", comment="Please look")
    teamwork.save_filter(actor=world.operator, name="Refunds", queue="runs", query="workflow=refunds")
    _load(world, Journal("waiting").started().checkpoint().planned("asked").approval("requested", key="asked"))
    world.do(runs.resume, _load(world, interrupted("granted")), objective_applies=True)
    _import(DATA / "compatibility" / "journal.jsonl")
    _import(min((DATA / "samples" / "langgraph").rglob("*.sqlite")))


def _recover_a_live_run(world):
    first = Worker(world)
    first.journal.started().checkpoint().planned()
    first.send()
    world.do(approvals.grant_approval, first.run, actor=world.approver, key=KEY)
    assert first.ask().answer == "go"
    world.wait(minutes=20)
    world.do(settling.dispose, first.run, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    world.do(runs.resume, first.run, objective_applies=True)
    second = Worker(world, process="second")
    second.claim()
    second.journal.add("run.completed")
    second.send()


def _load(world, journal):
    (path := world.folder / f"{journal.run}.jsonl").write_text(journal.text)
    _import(path)
    return Run.objects.get(name=journal.run)


def _import(path):
    """By its name alone, so that no folder of this machine is stored."""
    report = imports.import_paths(actor=accounts.COMMAND_LINE, paths=[path], base=path.parent)
    assert [file.error for file in report.files] == [None]


def add_what_came_later(world):
    user = world.user("approver")
    with mock.patch("secrets.token_bytes", return_value=TOTP_SECRET):
        offered = authenticators.offer(user)
    authenticators.enrol(user, offered=offered, code=code_for(TOTP_KEY))
    Drilling(Caller(Callers(world).token("drill"))).finish()
    seal_all()
