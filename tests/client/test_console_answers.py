"""Answers that a real console gives only in a race, or that come from a proxy in front of it."""

import itertools
import json

import httpx
import pytest

import recovery_client as rc
from recovery_client import worker
from tests.client.test_permits import CALL, forks, in_a_child

HOLD = {"epoch": 1, "fenced": False, "heartbeat_every": 60, "permissions": [], "read_only_tools": []}
GO = {"answer": "go", "stamp": "stamp-1", "send_within": 600}
PROBING = {"answer": "needs_approval", "code": "probing", "reason": "price:tea is being read again"}


class Scripted:
    """Gives each path's replies in turn, and keeps the records that it accepts."""

    def __init__(self, folder, replies, *, limit=2**22, **options):
        self.replies, self.limit, self.records = {path: iter(each) for path, each in replies.items()}, limit, []
        self.console = rc.Console("http://127.0.0.1", "token", spool_folder=folder, **options)
        self.console.transport._http = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(self))

    def __call__(self, request):
        path = request.url.path.rpartition("/")[2]
        if len(request.content) > self.limit:
            return httpx.Response(413, text="<h1>Request Entity Too Large</h1>")
        if path in ("records", "permits"):
            self.records += json.loads(request.content)
        reply = next(self.replies[path]) if path in self.replies else {"runs": [HOLD], **HOLD}
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply | {"hold": HOLD})

    def run(self):
        return self.console.run("refunds", "order-1042", version="3")


def test_an_approved_call_waits_for_the_probes_however_short_the_wait_for_approvers(tmp_path):
    polls = [{"status": "pending"}, {"status": "granted"}]
    with Scripted(tmp_path, {"permits": [PROBING, GO], "approvals": polls}, approval_wait=0).run() as run:
        assert run.call(CALL, rc.stamp) == "stamp-1"


@pytest.mark.parametrize("status", ["pending", "granted"])
def test_a_wait_for_the_probes_ends_and_says_what_it_was_for(tmp_path, status):
    poll = {"status": status, "reason": PROBING["reason"]}
    replies = {"permits": itertools.repeat(PROBING), "approvals": itertools.repeat(poll)}
    site = Scripted(tmp_path, replies, approval_wait=0, patience=0.3)
    with pytest.raises(rc.ApprovalPending, match="price:tea"), site.run() as run:
        run.call(CALL, pytest.fail)


def test_a_grant_that_was_claimed_too_early_is_not_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "SET_ASIDE_SECONDS", float("inf"))
    offer = {"grant": "g-1", "workflow": "refunds", "run": "order-1042", "kind": "resume", "permissions": []}
    claims = [
        httpx.Response(409, json={"code": "probing"}),
        offer | {"epoch": 1, "completed_steps": [], "actions": [], "limits": {}},
    ]
    site, resumed = Scripted(tmp_path, {"grants": [{"grants": [offer]}] * 200, "claim": claims}), []
    options = {"resume": resumed.append, "credentials": lambda _: rc.Credentials([]), "poll_every": 0.01}
    rc.Worker(site.console, "refunds", version="3", **options).serve(grants=1)
    assert [grant.id for grant in resumed] == ["g-1"]


def test_a_proxys_size_limit_holds_up_no_receipt_and_opens_no_gap(tmp_path):
    site = Scripted(tmp_path, {"permits": [GO]}, limit=2000)
    with site.run() as run:
        with pytest.raises(rc.ConsoleError):
            run.call(rc.Tool("upload").call({"text": "x" * 2000}), pytest.fail)
        run.call(CALL, lambda: "re_1")
    assert [record["seq"] for record in site.records] == [1, 2, 3, 4, 5, 6]
    assert (site.records[4]["receipt"], list(tmp_path.iterdir())) == ("re_1", [])


@forks
def test_a_forked_child_does_not_use_its_parents_connections(tmp_path, monkeypatch):
    site = Scripted(tmp_path, {"grants": [httpx.Response(404)]})
    own = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(Scripted(tmp_path, {})))
    monkeypatch.setattr(httpx, "Client", lambda **_: own)
    assert in_a_child(lambda: site.console.transport.request("/grants")) is None


def test_an_address_with_a_password_is_refused_and_not_quoted():
    with pytest.raises(rc.UsageError, match="password") as refused:
        rc.Console("http://dana:hunter2@127.0.0.1", "token")
    assert "hunter2" not in str(refused.value)
