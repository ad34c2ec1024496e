import json
import re

import pytest

from recovery.domain.journal_format import parse_record
from recovery.domain.policy import Tool, WorkflowPolicy
from recovery.domain.snapshots import Call, Shown, Snapshot, seen, snapshot_record
from recovery.domain.values import MASK
from recovery.readers.redaction import mask_record, mask_text, mask_value, without_result
from tests.readers.journals import NOW, raw

POLICY = WorkflowPolicy()
SECRET = "FAKE-not-real-71"
KEY = "sk-FAKE-not-a-real-key-0001"


def masked(type, policy=POLICY, **fields):
    return mask_record(parse_record(raw(type, **fields)), policy)


@pytest.mark.parametrize(
    "name",
    [
        "smtp_password",
        "apiKey",
        "X-Api-Key",
        "access_token",
        "client_secret",
        "card_number",
        "Set-Cookie",
        "private_key",
        "Authorization",
        "PGPASSWORD",
        "AWS_SECRET_ACCESS_KEY",
        "db_pass",
        "password2",
        "api_key_b64",
        "credentials",
        "cvv",
        "refresh_tokens",
    ],
)
@pytest.mark.parametrize("value", [SECRET, 731, {"a": [SECRET]}])
def test_the_whole_value_under_a_secret_name_is_masked(name, value):
    assert mask_value({"outer": [{name: value}]}, POLICY) == {"outer": [{name: MASK}]}


@pytest.mark.parametrize(
    "text",
    [
        "login password={} failed",
        "Password: {}",
        "API key: {}.",
        '{{"client_secret": "{} and more"}}',
        "{{'token': '{}'}}",
        '{{\\"api_key\\":\\"{}\\"}}',
        '{{"credentials": {{"a": ["{}"]}}, "b": 1}}',
        '[{{"name": "DB_PASSWORD", "value": "{}"}}]',
        "postgres://bot:{}@db/x",
        "redis://:p@ss{}@cache",
        "amqp://bot:a/b{}@queue",
        "https://example.com/a?x=1&access_token={}&y=2",
        "https://example.com/a?X-Amz-Signature={}",
        "sent Bearer {}",
        "Authorization: Token {}",
        "Cookie: theme=dark; sid={}",
        "mysql --password {} shop",
        "Server=db;Pwd={};",
        "<password>{}</password>",
        "the password is {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_inside_text_is_masked_once_and_for_all(text):
    result = mask_text(text.format(SECRET))
    assert "FAKE" not in result
    assert MASK in result
    assert mask_text(result) == result


@pytest.mark.parametrize(
    "secret",
    [KEY, "ghp_" + "F" * 36, "AKIA" + "F" * 16, "eyJGQUtFIjoxfQ.eyJGQUtFIjoyfQ.FAKE", "4242 4242 4242 4242"],
)
def test_a_well_known_shape_needs_no_name(secret):
    assert mask_text(f"tried {secret}, twice") == f"tried {MASK}, twice"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"name": "api_key", "value": SECRET}, {"name": "api_key", "value": MASK}),
        ([["Authorization", SECRET]], [["Authorization", MASK]]),
        (["login", "--token", SECRET], ["login", "--token", MASK]),
        ({"pay_with": 4242424242424242}, {"pay_with": MASK}),
        (["Basic Ym90OkZBS0UtcGFzcw==", "FAKE-pass"], [f"Basic {MASK}", MASK]),
        ({"a": "/x/FAKE%20p%40ss", "password": "FAKE p@ss"}, {"a": f"/x/{MASK}", "password": MASK}),
        ({"a": SECRET, "authorization": f"Token {SECRET}"}, {"a": MASK, "authorization": MASK}),
        ({"pin": 7319, "a": 7319, "b": "7319 of 173190"}, {"pin": MASK, "a": MASK, "b": f"{MASK} of 173190"}),
        ({"password": "1", "count": "1"}, {"password": MASK, "count": "1"}),
    ],
)
def test_pairs_and_other_occurrences_are_masked(value, expected):
    assert mask_value(value, POLICY) == expected


@pytest.mark.parametrize(
    "value",
    [
        {"tokens": 5, "max_tokens": 10, "token_count": 3, "idempotency_key": "k-123456", "next_page_token": "abc"},
        {"password": True, "token": None, "secret": "", "secret_name": "db", "author": "Ann", "boarding_pass": "7A"},
        {"order_id": "4242424242424242", "orderNumber": 4242424242424242, "fields": ["password", "email"]},
        "order 4242424242424242, ORD-4242424242424242, 4242424242424241, 20260302090000, 1772442000000",
        "bearer bonds on the basic plan; the password is wrong; max_tokens=100; token=null",
        "https://example.com:8080/users/ann@example.com, task-force-for-the-year-2026",
    ],
)
def test_what_only_resembles_a_secret_is_left_alone(value):
    assert mask_value(value, POLICY) == value


def test_many_secrets_are_each_masked_everywhere():
    secrets = [f"FAKE-{index}-x" for index in range(300)]
    result = mask_value({"log": " ".join(secrets), "users": [{"password": each} for each in secrets]}, POLICY)
    assert result["log"] == " ".join([MASK] * 300)


def test_keys_that_hold_secrets_stay_distinct():
    result = mask_value({"tokens_used": {"FAKE-one": 1, "FAKE-two": 2}, "secrets": ["FAKE-one", "FAKE-two"]}, POLICY)
    assert "FAKE" not in json.dumps(result)
    assert list(result["tokens_used"].values()) == [1, 2]


def test_a_record_keeps_its_identity_and_says_what_was_masked():
    given = parse_record(raw("action.planned", seq=1, action="a", tool="t", arguments={"token": SECRET}, log=SECRET))
    record = mask_record(given, POLICY)
    assert (record.digest, record.arguments_digest) == (given.digest, given.arguments_digest)
    assert record.masked == ("arguments", "log")
    assert mask_record(record, POLICY) == record
    assert given["log"] == SECRET


def test_policy_adds_its_own_patterns():
    policy = WorkflowPolicy(secret_patterns=[re.compile(r"ACME-\d+"), re.compile("z*")])
    assert masked("run.stopped", policy, seq=1, reason="lost ACME-77")["reason"] == f"lost {MASK}"


def test_identifiers_are_the_same_in_every_record_and_stay_distinct():
    plan = masked("action.planned", seq=1, action=f"mail:{KEY}", tool="mail", arguments={"password": "mail"})
    checkpoint = masked("checkpoint", seq=2, checkpoint="c", next_action={"action": f"mail:{KEY}"})
    other = masked("action.not_sent", seq=3, action=f"mail:{KEY}2")
    assert plan.action == checkpoint["next_action"]["action"] != other.action
    assert KEY not in plan.action
    assert plan["tool"] == "mail"


def test_names_with_a_colon_and_file_hashes_are_not_secrets():
    files = {"secrets/api_key": "ab" * 32}
    assert not masked(
        "environment.reported", sandbox="s", workflow_version="3", files=files, permissions=["secret:read"]
    ).masked
    assert not masked("action.planned", seq=1, action="reset-password:ann-42", tool="t", arguments=["ann-42"]).masked


def test_times_and_choices_survive_a_secret_that_looks_like_them():
    record = masked("approval.requested", seq=1, approval="p", action="a", expires_at=NOW.isoformat(), pin="2026")
    assert record.time("expires_at") == NOW
    assert masked("orchestrator.state", state="running", password="running")["state"] == "running"


def test_masked_facts_are_equal_only_if_they_were():
    rule = masked("checkpoint", seq=1, checkpoint="c", verify=[{"name": "db.password", "equals": SECRET}])["verify"][0]
    same, other = (masked("fact.observed", name="db.password", value=value)["value"] for value in (SECRET, "FAKE-2"))
    assert SECRET != rule["equals"] == same != other


def test_a_snapshot_is_masked_with_what_its_state_gives_away():
    calls = [
        Call("c1", "pay", Shown.COMPLETED, {"login": "FAKE-marked"}, result=f"ok {SECRET}", at=NOW),
        Call("c2", "read", Shown.COMPLETED, result="rows"),
        Call("c3", "pay", Shown.COMPLETED, {"kind": "string"}, result=("fine",)),
    ]
    given = snapshot_record("w", "r", Snapshot("f", "1", "0", "completed", calls, notes=[SECRET]), at=NOW)
    state = {"config": ({"api_key": SECRET.encode()},), "schema": {"password": {"type": "string"}}, 7: None}
    state["self"] = state
    policy = WorkflowPolicy(tools={"pay": Tool(), "read": Tool(read_only=True)})
    record = mask_record(given, policy, state=state, secrets=["FAKE-marked"])
    paid, read, plain = seen(record).snapshot.calls
    assert "FAKE" not in json.dumps(record.body)
    assert (paid.result, paid.result_masked, paid.at) == (f"ok {MASK}", True, NOW)
    assert (read.result, read.result_masked, read.result_digest) == (None, True, given["calls"][1]["result_digest"])
    assert (plain.arguments, plain.result_masked) == ({"kind": "string"}, False)


def test_a_read_only_result_is_dropped_but_still_counts_as_answered():
    given = masked("action.completed", seq=1, action="a", receipt={"rows": 3}, result="rows")
    record = without_result(given)
    assert (record.body, record.masked) == ({"action": "a", "receipt": "[not stored]"}, ("receipt", "result"))
    assert record.receipt_digest == given.receipt_digest
    assert "receipt" not in without_result(masked("action.completed", seq=1, action="a", receipt="")).masked
