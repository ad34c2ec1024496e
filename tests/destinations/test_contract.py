"""Every built-in kind, and one that another package adds, keeps the contract."""

import hashlib
import json
import time
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from recovery.destinations import can_look_up, kinds
from recovery.destinations.contract import Contract, Subject
from recovery.domain.errors import BadInput
from recovery_client import stamps
from tests.destinations.asking import ARGUMENTS
from tests.destinations.services.web import Service, reply, stamped
from tests.destinations.test_sql import LOOKUP, PASSWORD, postgres_shop

REFUNDS = {
    "arguments": ARGUMENTS,
    "differing": ARGUMENTS | {"amount_cents": 9400},
    "unrelated": ARGUMENTS | {"order_id": "7"},
    "proves_absence": True,
}
MATCH = {"business_fields": ["order_id"], "match": {"order_id": "order_id", "amount_cents": "amount_cents"}}


class TestStripe(Contract):
    @pytest.fixture
    def subject(self, stripe_api):
        return stripe_api.subject


class TestS3(Contract):
    @pytest.fixture
    def subject(self, store):
        return store.subject


class TestImap(Contract):
    @pytest.fixture
    def subject(self, mailbox):
        return mailbox.subject


class TestGitHub(Contract):
    @pytest.fixture
    def subject(self, github_api):
        return github_api.subject


class Refunds(Service):
    def __init__(self):
        super().__init__()
        self.made = []

    def write(self, arguments, stamp):
        self.made.append(arguments | {"id": f"re_{len(self.made)}", "stamp": stamp, "created": time.time()})

    def answer(self, request):
        if request.headers.get("Authorization") != "Bearer good-token":
            return reply({}, 401)
        if request.path == "/me":
            return reply({"id": "shop"})
        return reply(
            [each for each in self.made if int(request.args["a"]) <= each["created"] <= int(request.args["b"])]
        )


class TestHttp(Contract):
    @pytest.fixture
    def subject(self, secret, dead_port):
        path = "/refunds?a={since_unix}&b={until_unix}"
        with Refunds() as service:
            yield Subject(
                destination={"kind": "http", "url": service.url, "control": {"path": "/me", "expect": {"id": "shop"}}}
                | {"retention": "30d", "promise": {"by": "us"}, **secret("good-token", "RECOVERY_SECRET_SHOP")},
                lookup={"by_stamp": path, "by_fields": path, "items": ".", "paging": "none"}
                | {"id": "id", "stamp": "stamp", "time": "created", **MATCH},
                write=service.write,
                ledger=lambda: list(service.made),
                refused=secret("expired-token"),
                wrong_account={"control": {"path": "/me", "expect": {"id": "sandbox"}}},
                unreachable={"url": f"http://127.0.0.1:{dead_port}"},
                **REFUNDS,
            )


@pytest.fixture(scope="module")
def shop(postgres):
    with postgres_shop(postgres.new_database()) as shop:
        yield shop


class TestSql(Contract):
    @pytest.fixture
    def subject(self, shop, secret, dead_port):
        def write(arguments, stamp):
            with stamped(stamp):
                values = "gen_random_uuid(), %(action_stamp)s, %(order_id)s, %(amount_cents)s, now()"
                shop.run(f"INSERT INTO refunds VALUES ({values})", stamps.sql(arguments))

        shop.run("DELETE FROM refunds")
        url = shop.settings["url"]
        return Subject(
            destination={"kind": "sql", "url": url, "control": {"table": "account", "expect": {"mode": "live"}}}
            | {"retention": "forever", **secret(PASSWORD, "RECOVERY_SECRET_SHOP")},
            lookup=LOOKUP,
            write=write,
            ledger=lambda: shop.run("SELECT * FROM refunds").fetchall(),
            refused=secret("expired-password"),
            wrong_account={"control": {"table": "account", "expect": {"mode": "staging"}}},
            unreachable={"url": url.replace(f":{urlsplit(url).port}/", f":{dead_port}/")},
            **REFUNDS,
        )


@pytest.fixture
def vouchers(plugin, tmp_path, secret):
    def write(arguments, stamp):
        code = f"v{len(list(tmp_path.iterdir()))}"
        voucher = arguments | {"code": code, "stamp": stamp, "printed": time.time()}
        (tmp_path / f"{code}.voucher").write_text(json.dumps(voucher))

    printer = {"shop": "north", "key_sha256": hashlib.sha256(b"good-key").hexdigest()}
    (tmp_path / "printer.json").write_text(json.dumps(printer))
    return Subject(
        destination={"kind": "vouchers", "folder": str(tmp_path), "shop": "north", "retention": "forever"}
        | secret("good-key", "RECOVERY_SECRET_PRINTER"),
        lookup=MATCH,
        write=write,
        ledger=lambda: sorted(tmp_path.iterdir()),
        refused=secret("bad-key"),
        wrong_account={"shop": "south"},
        unreachable={"folder": str(tmp_path / "gone")},
        **REFUNDS,
    )


class TestAddedKind(Contract):
    @pytest.fixture
    def subject(self, vouchers):
        assert can_look_up(*vouchers.policy())
        return vouchers


def test_every_built_in_kind_is_held_to_the_contract():
    assert {f"test{name}" for name in kinds.BUILT_IN} <= {each.__name__.lower() for each in Contract.__subclasses__()}


@pytest.mark.parametrize(
    ("flaw", "caught_by"),
    [
        ({"hits": []}, Contract.test_an_effect_that_lands_late_is_never_absent),
        ({"complete": False}, Contract.test_a_miss_is_absent_only_if_the_kind_can_prove_it),
        ({"business_fields": []}, Contract.test_without_a_stamp_nothing_is_absent_and_business_fields_find_it),
    ],
)
def test_the_contract_fails_a_flawed_kind(vouchers, monkeypatch, flaw, caught_by):
    from acme_vouchers import Vouchers

    read = Vouchers.read
    monkeypatch.setattr(Vouchers, "read", lambda *given: replace(read(*given), **flaw))
    with pytest.raises(AssertionError, match="did not expect"):
        caught_by(Contract(), vouchers)


@pytest.mark.parametrize(
    ("line", "kind", "told"),
    [
        ("rotten = acme_missing:Kind", "rotten", "acme_missing:Kind could not be loaded"),
        ("odd = json:loads", "odd", "is not a subclass"),
        ("vouchers = json:loads", "vouchers", "several packages add `vouchers`"),
        ("other = json:loads", "vuchers", "did you mean `vouchers`"),
        ("sql = acme_vouchers:Vouchers", "sql", "unknown key `folder`"),
    ],
)
def test_a_package_that_adds_a_kind_badly_is_named_and_replaces_none(vouchers, tmp_path, monkeypatch, line, kind, told):
    (package := tmp_path / "site/bad-1.0.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: bad\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(f"[{kinds.GROUP}]\n{line}\n")
    monkeypatch.syspath_prepend(package.parent)
    with pytest.raises(BadInput, match=told):
        vouchers.policy({"kind": kind})
