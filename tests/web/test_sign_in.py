"""Passwords, lock-outs and how long a session lasts."""

from datetime import timedelta
from ipaddress import ip_network

import pytest
from axes.models import AccessAttempt
from django.test import Client, RequestFactory

from recovery.models import AuditEntry, Token
from recovery.services import accounts, tokens
from recovery.web.signing_in.addresses import client_address
from tests.support.world import PASSWORD
from tests.web.visitors import Visitor, address


def sign_in(name="operator", password=PASSWORD, *, at="192.0.2.1", client=None, **more):
    return (client or Client()).post(address("login"), {"username": name, "password": password, **more}, REMOTE_ADDR=at)


def fail(times, name="operator", at="192.0.2.1"):
    return [sign_in(name, "wrong", at=at).status_code for _ in range(times)]


def test_sign_ins_failures_and_sign_outs_are_logged(world):
    client, before = Client(), world.operator and world.last_entry().pk
    fail(1), sign_in("OPERATOR", client=client), client.post(address("logout"))
    entries = AuditEntry.objects.filter(pk__gt=before).order_by("pk")
    assert [(each.kind, each.refused, each.actor, each.detail["address"]) for each in entries] == [
        ("user.signed_in", True, "operator", "192.0.2.1"),
        ("user.signed_in", False, "operator", "192.0.2.1"),
        ("user.signed_out", False, "operator", "127.0.0.1"),
    ]


def test_a_password_typed_as_a_name_is_kept_nowhere(world, caplog):
    sign_in("hunter2-hunter2", "operator", note="hunter2-hunter2")
    assert (world.last_entry().actor, AccessAttempt.objects.count()) == ("someone unknown", 1)
    assert "hunter2" not in f"{list(AuditEntry.objects.values())}{list(AccessAttempt.objects.values())}{caplog.text}"


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000])
def test_a_name_that_cannot_be_one_is_a_mismatch(db, name):
    assert "do not match" in sign_in(name).text


@pytest.mark.parametrize(("wanted", "reached"), [("/audit/?page=2", "/audit/?page=2"), ("//elsewhere.test/", "/")])
def test_a_sign_in_leads_on_within_the_console_only(world, wanted, reached):
    assert sign_in(world.operator.name, next=wanted).url == reached


def test_five_failures_lock_a_name_at_that_address_for_a_while(world):
    assert fail(4, world.operator.name) + fail(1, "Operator") == fail(5, "nobody") == [200] * 4 + [429]
    logged = AuditEntry.objects.count()
    world.clock.shift(timedelta(minutes=14))
    assert (sign_in().status_code, AuditEntry.objects.count()) == (429, logged)
    assert sign_in(at="192.0.2.2").status_code == 302
    world.clock.shift(timedelta(minutes=2))
    assert sign_in().status_code == 302


def test_a_sign_in_clears_the_count(world):
    assert [*fail(4, world.operator.name), sign_in().status_code, *fail(4)] == [200] * 4 + [302] + [200] * 4


def test_guesses_spread_over_addresses_or_names_are_stopped_too(world, settings):
    settings.AXES_FAILURE_LIMIT = 2
    for number in range(8):
        fail(1, world.operator.name, at=f"198.51.100.{number}")
    assert sign_in().status_code == 429
    for number in range(20):
        fail(1, f"name-{number}", at="203.0.113.9")
    assert [sign_in(world.auditor.name, at=at).status_code for at in ("203.0.113.9", "192.0.2.1")] == [429, 302]


def test_an_admin_unlocks(world, admin):
    fail(5, world.operator.name)
    page = admin.open("user", world.operator.user_id).press("Unlock")
    assert ("Locked out" in page.text, world.last_entry().kind, sign_in().status_code) == (False, "user.unlocked", 302)


def test_guessing_the_current_password_locks_too(operator):
    typed = {"current": "wrong", "password": "another long phrase", "repeated": "another long phrase"}
    pages = [operator.open("password").press("Change password", **typed) for _ in range(5)]
    assert ["Too many attempts" in page.text for page in pages] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.7", "198.51.100.7"),
        ("10.0.0.1", "203.0.113.5, 198.51.100.7, 10.0.0.2", "198.51.100.7"),
        ("::ffff:10.0.0.1", "198.51.100.7:4711", "198.51.100.7"),
        ("10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"),
        ("10.0.0.1", "203.0.113.5, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("", "198.51.100.7", None),
    ],
)
def test_only_our_proxies_are_believed(settings, peer, forwarded, client):
    settings.RECOVERY_PROXIES = [ip_network("10.0.0.0/24")]
    assert client_address(RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == client


@pytest.fixture
def client(world, settings):
    settings.RECOVERY_SESSION_IDLE, settings.RECOVERY_SESSION_LIFE = timedelta(hours=2), timedelta(hours=5)
    sign_in(world.operator.name, client=(client := Client()))
    return client


def statuses(world, client, path, times, **headers):
    """Of a request every 45 minutes."""
    return [world.clock.shift(timedelta(minutes=45)) or client.get(path, **headers).status_code for _ in range(times)]


def test_polling_keeps_no_session_alive(world, client):
    assert statuses(world, client, address("counts"), 3, HTTP_HX_REQUEST="true") == [200, 200, 302]


def test_work_keeps_a_session_alive_until_its_fixed_end(world, client):
    assert statuses(world, client, address("home"), 7) == [200] * 6 + [302]


def test_deactivation_ends_sessions_and_tokens_at_once_and_for_good(world, client):
    secret = tokens.add_token(actor=world.admin, name="operator", kind=Token.Kind.USER)
    script, untouched = Client(headers={"Authorization": f"Bearer {secret}"}), Visitor(world.operator).client
    assert script.get("/api/v1/runs").status_code == client.get("/api/v1/runs").status_code == 200
    accounts.deactivate(actor=world.admin, name="operator")
    assert script.get("/api/v1/runs").status_code == client.get("/api/v1/runs").status_code == 401
    assert "do not match" in sign_in().text
    accounts.reactivate(actor=world.admin, name="operator")
    assert script.get("/api/v1/runs").status_code == untouched.get("/api/v1/runs").status_code == 401
