import re
from datetime import timedelta

import pytest

from recovery.domain.errors import BadInput, Refused
from recovery.domain.policy import WorkflowPolicy
from recovery.models import AuditEntry, Role, Token, User
from recovery.readers.redaction import mask_text
from recovery.services.accounts import COMMAND_LINE
from recovery.services.tokens import add_token, revoke_token
from tests.api.callers import Caller, ok, refusal
from tests.support.console import error_line
from tests.support.world import PASSWORD

UNKNOWN = (401, "unauthenticated")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer rcon_0", "Bearer a b", "Bearer é", "Basic YTpi"])
def test_a_request_needs_a_known_token(db, header):
    for path in ("grants", "me"):
        response = Caller(Authorization=header).get(path)
        assert (refusal(response), response["WWW-Authenticate"]) == (UNKNOWN, "Bearer")


def test_a_token_is_kept_nowhere_and_masked_on_sight(api):
    secret = api.token("worker")
    assert secret[5:] not in str([*Token.objects.values(), *AuditEntry.objects.values()])
    assert mask_text(f"ran with {secret} today", WorkflowPolicy()) == "ran with [masked] today"


def test_a_token_expires(api, world):
    worker = api.new_worker(lifetime=timedelta(hours=1))
    ok(worker.get("grants"))
    world.wait(hours=1)
    assert refusal(worker.get("grants")) == UNKNOWN


def test_a_revoked_token_is_refused_at_once_and_frees_its_name(api, world):
    ok(api.worker.get("grants"))
    revoke_token(actor=world.admin, name="worker-1")
    add_token(actor=world.admin, name="worker-1", kind=Token.Kind.WORKER)
    assert refusal(api.worker.get("grants")) == UNKNOWN
    changes = AuditEntry.objects.filter(actor="admin").order_by("id")
    assert [(each.kind, each.detail["token"]) for each in changes] == [
        ("token.revoked", "worker-1"),
        ("token.added", "worker-1"),
    ]


def test_a_user_token_has_its_users_present_roles_within_its_workflows(api, world):
    user = world.user("dana", Role.OPERATOR)
    script = api.person(user.actor, workflows=["refunds", "payroll"])
    user.roles.update(role=Role.APPROVER, workflow="refunds")
    user.roles.create(role=Role.AUDITOR, workflow="billing")
    assert script.read("me")["roles"] == [{"role": "approver", "workflow": "refunds"}]
    User.objects.filter(pk=user.pk).update(is_active=False)
    assert refusal(script.get("me")) == UNKNOWN


def test_a_worker_token_reads_nothing_of_peoples(api):
    for path in ("me", "runs", "runs/1", "actions", "queues", "audit", "policy", "grants/gr-1/decision-file"):
        assert refusal(api.worker.get(path)) == (403, "forbidden")


def test_only_an_admin_changes_tokens(api, world):
    api.token("worker")
    with pytest.raises(Refused, match="admin"):
        add_token(actor=world.operator, name="mine", kind=Token.Kind.WORKER)
    with pytest.raises(Refused, match="admin"):
        revoke_token(actor=world.operator, name="worker-1")
    assert Token.objects.get().status == "active"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"name": "worker-1"}, "already a token"),
        ({"name": "two words"}, "letters, digits"),
        ({"workflows": [" "]}, "must not be empty"),
        ({"lifetime": timedelta()}, "expire at once"),
        ({"user": "admin"}, "belongs to no user"),
        ({"kind": Token.Kind.USER}, "no active user named new"),
    ],
)
def test_a_token_that_makes_no_sense_is_refused(api, given, cause):
    api.token("worker")
    with pytest.raises(BadInput, match=cause):
        add_token(actor=COMMAND_LINE, **{"name": "new", "kind": Token.Kind.WORKER, **given})


def test_the_command_prints_only_the_token_then_lists_and_revokes_it(console):
    console.ok("user", "add", "dana", "--role", "operator", stdin=PASSWORD)
    printed = console.ok("token", "add", "dana", "--kind", "user", "--workflow", "refunds", "--expires", "90d")
    assert re.fullmatch(r"rcon_[0-9a-f]{48}\n", printed)
    assert printed.strip() not in error_line(console.run("token", "revoke", printed.strip()))
    console.ok("token", "revoke", "dana")
    assert re.search(r"\ndana +user +dana +revoked +\S+ \S+ UTC +refunds\n", console.ok("token", "list"))


def test_the_page_shows_a_new_token_once_and_revokes_it(world, client):
    client.force_login(world.user(world.admin.name))
    made = client.post(
        "/tokens/", {"name": "agents", "kind": "worker", "workflows": "refunds, payroll", "lifetime": "7d"}
    )
    (secret,) = re.findall(r"rcon_\w+", made.text)
    assert "no-store" in made["Cache-Control"]
    assert Caller(secret).read("grants", workflow="payroll") == {"grants": []}
    assert secret not in client.get("/tokens/").text
    assert "not a duration" in client.post("/tokens/", {"name": "b", "kind": "worker", "lifetime": "soon"}).text
    assert "Revoked agents" in client.post("/tokens/revoke/", {"name": "agents"}, follow=True).text
    assert refusal(Caller(secret).get("grants")) == UNKNOWN


def test_the_page_is_for_admins(api, world, client):
    api.token("worker")
    client.force_login(world.user(world.operator.name))
    adding, revoking = {"name": "mine", "kind": "worker"}, {"name": "worker-1"}
    responses = client.get("/tokens/"), client.post("/tokens/", adding), client.post("/tokens/revoke/", revoking)
    assert [each.status_code for each in responses] == [403] * 3
    assert Token.objects.get().status == "active"
