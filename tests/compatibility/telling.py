"""What a filled store means to the people and programs that use it."""

from django.core.management import call_command
from django.test import Client

from recovery.models import Authenticator, Run
from recovery.selectors.runs import view_of
from recovery.services import authenticators, sweeping
from tests.api.callers import Caller
from tests.compatibility.filling import TOKEN, TOTP_KEY
from tests.compatibility.shapes import shape_of
from tests.support.codes import code_for
from tests.support.world import PASSWORD

EXPORTS = {
    "bundle.jsonl": ["--format", "bundle"],
    "feed.jsonl": ["--format", "jsonl"],
    "entries.csv": [],
    "effects.csv": ["--effects"],
}


def meaning(world):
    sweeping.catch_up()
    auditor, runs = Caller(TOKEN), list(Run.objects.order_by("pk"))
    signs_in = {
        name: Client().post("/login/", {"username": name, "password": PASSWORD}).status_code == 302
        for name in ("operator", "outsider")
    }
    codes = {
        held.user.username: authenticators.spend_code(held.user, code_for(TOTP_KEY))
        for held in Authenticator.objects.all()
    }
    return {
        "runs": {f"{run.workflow} {run.name}": _judged(run) for run in runs},
        "queues": auditor.read("queues"),
        "signs in": signs_in,
        "second step": codes,
        "differences from a rebuild": [str(each) for each in world.differences()],
        "recovery log": shape_of(*(auditor.send(f"runs/{run.pk}/recovery-log") for run in runs)),
    }


def _judged(run):
    assessment = view_of(run).assessment
    return {
        "state": run.state,
        "blockers": " ".join(sorted(check.name for check in assessment.verdict.blockers)),
        "outcomes": {key: action.outcome for key, action in assessment.actions.items()},
    }


def export(folder):
    for name, options in EXPORTS.items():
        call_command("export", "--out", str(folder / name), *options)
