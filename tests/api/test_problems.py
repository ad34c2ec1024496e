import json
from contextlib import ExitStack

import httpx
import pytest

from recovery.api import access, bodies
from recovery.services import live, runs
from tests.api.callers import Caller, ok, refusal
from tests.support import servers
from tests.support.console import Console
from tests.support.journals import KEY, Journal, interrupted

COOKIE = "recovery_session=0123456789abcdef"


@pytest.mark.parametrize(
    "path",
    ["", "nowhere", "records/", "runs/-1", "runs/0", f"runs/{'9' * 30}", f"actions/{'9' * 5000}", "a%00b", "%ff"],
    ids=lambda path: path[:12],
)
def test_what_is_not_there_is_not_found(api, path):
    assert refusal(api.operator.get(path)) == (404, "not_found")


@pytest.mark.parametrize(
    ("method", "path", "allowed"), [("GET", "records", "POST"), ("DELETE", "runs", "GET"), ("POST", "schema", "GET")]
)
def test_a_wrong_method_is_told_the_right_one(method, path, allowed):
    response = Caller().client.generic(method, f"/api/v1/{path}")
    assert (refusal(response), allowed in response["Allow"]) == ((405, "method_not_allowed"), True)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{",
        "[]",
        b'{"workflow": "\xff"}',
        '{"workflow": "\\ud800", "run": "a", "epoch": 1}',
        '{"workflow": "refunds", "run": "a\\u0000", "epoch": 1}',
        '{"workflow": "refunds", "run": "a", "epoch": 99999999999999999999999}',
        '{"note": ' + "[" * 100_000,
    ],
    ids=range(8),
)
def test_a_bad_body_is_bad_input(api, body):
    assert refusal(api.worker.post("heartbeats", body)) == (400, "bad_input")


AWKWARD = ['"a\\u0000b"', "9" * 400, "9" * 5000, "1e999", "[" * 100 + "]" * 100, '{"\\u0000": 1}']


@pytest.mark.parametrize("value", AWKWARD, ids=range(len(AWKWARD)))
def test_an_awkward_value_is_kept_or_refused_but_never_a_crash(api, world, value):
    world.do(runs.resume, world.load(interrupted("granted")), objective_applies=True)
    run, grant = world.load(interrupted().dispatched()), api.worker.read("grants")["grants"][0]["grant"]
    said = {"action": KEY, "disposition": "happened", "receipt": "@", "result": "@", "reason": "Seen"}
    report = {"sandbox": "box", "workflow_version": "3", "permissions": ["payments.refund"], "facts": {"price": "@"}}
    for caller, path, body in (
        (api.operator, f"runs/{run.pk}/dispose", {**said, "version": api.operator.read(f"runs/{run.pk}")["version"]}),
        (api.worker, f"grants/{grant}/claim", report),
        (api.worker, "permits", interrupted("live").dispatched(arguments="@").raw),
    ):
        assert caller.post(path, json.dumps(body).replace('"@"', value)).status_code in (200, 400), path
    for each in api.operator.read("runs")["results"]:
        assert api.operator.read(f"runs/{each['id']}/records")["results"]
        assert api.operator.read(f"runs/{each['id']}")["name"] == each["name"]


def test_a_nul_byte_in_an_address_is_bad_input(api):
    assert refusal(api.operator.get("grants/a%00/decision-file")) == (400, "bad_input")


def test_a_browsers_accept_header_changes_nothing(api):
    assert ok(Caller(api.operator.secret, Accept="text/html").get("me"))["name"] == "operator"


def test_an_unknown_host_is_a_problem_too(api):
    response = Caller(Host="console.example").get("me")
    assert (refusal(response), "RECOVERY_ALLOWED_HOSTS" in response.json()["detail"]) == ((400, "bad_input"), True)


def test_a_crash_is_logged_and_gives_nothing_away(api, monkeypatch, caplog):
    monkeypatch.setattr(live, "append_live", lambda **_: {}["the inner detail"])
    api.worker.client.raise_request_exception = False
    response = api.worker.post("records", [])
    assert refusal(response) == (500, "internal_error")
    assert (b"inner detail" in response.content, "inner detail" in caplog.text) == (False, True)


def test_a_large_body_is_refused_unread(api):
    extra = {"CONTENT_LENGTH": str(bodies.MAX_BODY_BYTES + 1)}  # Reading that much of this body would fail.
    response = api.worker.client.post("/api/v1/records", "[]", "application/json", **extra)
    assert refusal(response) == (413, "too_large")


def test_a_batch_has_a_limit(api):
    journal = Journal().add("run.started")
    for _ in range(bodies.MAX_BATCH_RECORDS):
        journal.add("usage", turns=1)
    assert refusal(api.worker.post("records", journal.text)) == (413, "too_large")
    assert api.worker.send("records", journal.raw[:-1])["stored"] == bodies.MAX_BATCH_RECORDS


def test_each_token_has_a_rate_of_its_own(api, settings, monkeypatch):
    settings.RECOVERY_API_RATE, now = 3, 1000.0
    monkeypatch.setattr(access.RateLimit, "_empty_at", {})
    monkeypatch.setattr(access, "monotonic", lambda: now)
    *allowed, refused = (api.worker.get("grants") for _ in range(4))
    assert [each.status_code for each in allowed] == [200] * 3
    assert (refusal(refused), refused["Retry-After"]) == ((429, "rate_limited"), "20")
    ok(api.new_worker().get("grants"))
    now += 20
    ok(api.worker.get("grants"))


def served(console, server):
    token = console.ok("token", "add", "agents", "--kind", "worker").strip()
    return httpx.Client(base_url=f"{server.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, trust_env=False)


def test_the_real_server_reads_chunked_bodies_up_to_the_limit(console):
    with console.serve() as server, served(console, server) as client:
        lines = (json.dumps(raw).encode() + b"\n" for raw in interrupted().raw)
        assert client.post("records", content=lines).json()["stored"] == 3
        endless = (b" " * bodies.MIB for _ in range(4))
        assert client.post("records", content=iter([*endless, b"[]"])).json()["code"] == "too_large"


def test_a_database_that_is_down_gives_503(tmp_path):
    with ExitStack() as running:
        postgres = running.enter_context(servers.postgres())
        console = Console(tmp_path / "home", DATABASE_URL=postgres.new_database())
        with console.serve() as server, served(console, server) as client:
            assert client.get("grants").status_code == 200
            running.close()
            for response in (client.get("grants"), client.get("me", headers={"Authorization": "", "Cookie": COOKIE})):
                assert (response.status_code, response.json()["code"]) == (503, "unavailable")
                assert response.headers["Retry-After"] == "1"
