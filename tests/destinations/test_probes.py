import hashlib
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from recovery.destinations.probes import probe
from recovery.domain.errors import BadInput
from recovery.domain.pacing import back_off
from recovery.domain.policy import Destination
from recovery.readers.policy import parse_policy_text
from tests.support.shop import serving

NAMES = {"workflow": "refunds", "run": "order-1", "name": "price:tea", "match": "tea"}
PRICE = {"path": "/prices/{match}", "value": "data.cents"}
SHOP = '[destinations.shop]\nkind = "http"\nurl = "http://127.0.0.1:9"\n'
FACT = '[workflows.w.probes.price]\ndestination = "shop"\n'
TASK = '[workflows.w.orchestrator]\ndestination = "shop"\n'


@pytest.fixture
def shop():
    with serving() as shop:
        shop.pages = {"/prices/tea": {"data": {"cents": 4900}}, "/me": {"id": "acct_1"}}
        shop.probe = lambda read=PRICE, match="tea", **options: probe(
            Destination("shop", "http", options={"url": shop.url, **options}), read, NAMES | {"match": match}
        )
        yield shop


def test_http_reads_one_value_and_anything_else_is_an_error(shop):
    assert (shop.probe().value, shop.probe().error) == (4900, "")
    assert shop.probe(match="coffee").error == "HTTP 404 Not Found"
    assert shop.probe(PRICE | {"value": "euros"}).error == "the reply has no `euros`"
    assert shop.probe(control={"path": "/me", "expect": {"id": "acct_2"}}).fault == "credential"
    shop.pages["/prices/tea"] = {"data": {"cents": "9" * 3000}}
    assert "longer than the limit" in shop.probe().error


def test_a_name_stays_one_segment_of_the_path(shop):
    shop.probe(match="a/b?c#d")
    assert all("cannot be part of a path" in shop.probe(match=name).error for name in ("..", "../me"))
    assert shop.requests == ["/prices/a%2Fb%3Fc%23d"]


def test_an_echoed_credential_is_masked(shop, monkeypatch):
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "open-sesame")
    shop.pages["/prices/tea"] = {"data": {"cents": "for open-sesame"}}
    assert "sesame" not in shop.probe(secret_env="RECOVERY_SECRET_SHOP").value


def test_sql_reads_exactly_one_row_by_parameters(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE p (sku, cents); INSERT INTO p VALUES ('tea', 4900), ('x', 1), ('x', 2)")
    table = Destination("db", "sql", options={"url": f"sqlite:///{tmp_path}/shop.db"})
    read = {"table": "p", "where": {"sku": "{match}"}, "value": "cents"}
    seen = [probe(table, read, NAMES | {"match": match}) for match in ("tea", "x", "' OR ''='")]
    errors = ["", "more than one row of p matches", "no row of p matches"]
    assert [(each.value, each.error) for each in seen] == list(zip([4900, None, None], errors, strict=True))


def test_a_value_from_the_wrong_database_is_an_error(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE p AS SELECT 'tea' AS sku, 4900 AS cents, 'staging' AS mode")

    def read(mode):
        options = {"url": f"sqlite:///{tmp_path}/shop.db", "control": {"table": "p", "expect": {"mode": mode}}}
        price = {"table": "p", "where": {"sku": "{match}"}, "value": "cents"}
        seen = probe(Destination("db", "sql", options=options), price, NAMES)
        return seen.value, seen.fault

    assert (read("staging"), read("production")) == ((4900, ""), (None, "credential"))


def test_s3_reads_an_objects_version_hash_and_metadata(monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        s3 = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="id", aws_secret_access_key="sesame")
        s3.create_bucket(Bucket="probed")
        s3.put_bucket_versioning(Bucket="probed", VersioningConfiguration={"Status": "Enabled"})
        put = s3.put_object(Bucket="probed", Key="lists/tea.csv", Body=b"4900", Metadata={"edition": "7"})
        monkeypatch.setenv("RECOVERY_SECRET_S3", "KEYID:sesame")
        options = {"url": url, "bucket": "probed", "region": "us-east-1", "secret_env": "RECOVERY_SECRET_S3"}
        expected = {"version_id": put["VersionId"], "etag": put["ETag"].strip('"'), "size": 4, "metadata.edition": "7"}
        expected["sha256"] = hashlib.sha256(b"4900").hexdigest()

        def read(value, key="lists/{match}.csv"):
            return probe(Destination("lists", "s3", options=options), {"key": key, "value": value}, NAMES)

        assert {value: read(value).value for value in expected} == expected
        assert read("etag", "{run}").error == "there is no such object"
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (SHOP + 'rate = "fast"', 'written like "10/s"'),
        (SHOP + 'rate = "1/h"', "at least every 10s"),
        (SHOP + "concurrency = 0", "`concurrency`"),
        (FACT + 'path = "/p"\nvalue = "v"', r"no \[destinations.shop\]"),
        (SHOP + FACT + 'path = "/p/{match}"\nvalue = "v"', "is not one of workflow, run, name"),
        (SHOP + FACT + 'path = "//elsewhere/p"\nvalue = "v"', "the host comes from"),
        (SHOP + FACT + 'path = "/p"', "`value` is missing"),
        (SHOP + TASK, "give it, or a `preset`"),
        (SHOP + TASK + 'preset = "aws-sample"\nstatuses = { PAUSED = "asleep" }', "must be one of running"),
        (SHOP + TASK + 'preset = "aws-sample"\nreread_after = "0s"', "more than 0s"),
    ],
)
def test_a_mistake_in_policy_is_named(text, told):
    with pytest.raises(BadInput, match=told):
        parse_policy_text(text)


def test_the_closest_name_chooses_the_probe():
    tables = (
        f'[workflows.w.probes."{n}"]\ndestination = "shop"\npath = "/p"\nvalue = "{n}"\n' for n in ("*", "a:*", "a:b")
    )
    rules = parse_policy_text(SHOP + "".join(tables)).workflow("w")
    found = [rules.probe(name) for name in ("a:b", "a:c", "z")]
    assert [(each.read["value"], match) for each, match in found] == [("a:b", ""), ("a:*", "c"), ("*", "z")]


def test_back_off_is_spread_and_never_passes_its_cap():
    cap = timedelta(minutes=5)
    assert [back_off(tries, cap, 0).seconds for tries in (0, 1, 2, 10**6)] == [5, 10, 20, 300]
    assert back_off(99, cap, 1).seconds == 200
