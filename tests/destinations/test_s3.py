import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from recovery.destinations.contract import OTHER_STAMP, STAMP
from recovery.destinations.kinds import kind_of
from recovery_client import stamps
from tests.destinations.asking import is_error, unmet
from tests.destinations.services.s3 import CONTENTS, KEYS, error, report
from tests.destinations.services.web import reply, stamped

REPORT, KEY = report("january.csv"), "2026/january.csv"


def test_a_version_that_was_overwritten_and_deleted_is_still_found(store):
    made = store.publish(REPORT, STAMP)
    store.publish(report("january.csv", CONTENTS[1]), OTHER_STAMP)
    store.sdk.delete_object(Bucket=store.bucket, Key=KEY)
    evidence = store.subject.ask()
    assert (evidence.answer, evidence.receipt) == ("found", f"s3://{store.bucket}/{KEY}?versionId={made['VersionId']}")
    third = {"stamp": "f" * 32, "arguments": report("january.csv", b"A third")}
    assert store.subject.ask(**third).answer == "absent"
    assert unmet(store.subject.ask({"max_versions": 2}, **third)) == ["authoritative"]


@pytest.mark.parametrize("settings", [{}, {"list_versions": False}])
def test_without_versions_an_overwrite_is_never_absent(store, settings):
    store.set_versioning("Suspended")
    assert store.subject.ask(settings).answer == "absent"
    store.publish(REPORT, STAMP)
    assert store.subject.ask(settings).answer == "found"
    store.publish(report("january.csv", CONTENTS[1]), OTHER_STAMP)
    assert unmet(store.subject.ask(settings)) == ["kept"]
    later = datetime.now(UTC) + timedelta(hours=1)
    assert store.subject.ask(settings, since=later, until=later, now=later).answer == "absent"


def test_the_helper_makes_the_store_refuse_a_repeat(store):
    store.publish(REPORT, STAMP, overwrite=False)
    with pytest.raises(store.sdk.exceptions.ClientError, match="PreconditionFailed"):
        store.publish(REPORT, STAMP, overwrite=False)
    assert store.subject.ask().effects == 1


def test_a_multipart_upload_that_completes_late_is_never_absent(store):
    where = {"Bucket": store.bucket, "Key": KEY}
    where["UploadId"] = store.sdk.create_multipart_upload(**where, Metadata={"action-id": STAMP})["UploadId"]
    part = {"PartNumber": 1, "ETag": store.sdk.upload_part(**where, PartNumber=1, Body=CONTENTS[0])["ETag"]}
    assert unmet(store.subject.ask()) == ["quiet"]
    store.sdk.complete_multipart_upload(**where, MultipartUpload={"Parts": [part]})
    assert store.subject.ask().answer == "found"


def test_without_leave_to_list_uploads_a_hit_counts_but_a_miss_does_not(store):
    store.trouble = lambda request: error(403, "AccessDenied") if "uploads" in request.args else None
    assert unmet(store.subject.ask()) == ["quiet"]
    store.publish(REPORT, STAMP)
    assert store.subject.ask().answer == "found"


def test_a_compatible_store_that_lags_proves_absence_only_on_a_promise(store):
    subject = replace(store.subject, destination=store.subject.destination | {"promise": None})
    assert unmet(subject.ask()) == ["authoritative"]


def test_content_is_hashed_only_when_the_store_has_no_checksum_and_it_is_small(store):
    def downloads():
        return sum(read.method == "GET" and read.path.endswith(KEY) for read in store.reads)

    store.publish(REPORT, STAMP)
    assert (store.subject.ask(arguments=REPORT | {"sha256": REPORT["sha256"].upper()}).answer, downloads()) == (
        "found",
        0,
    )
    with stamped(OTHER_STAMP):
        store.sdk.put_object(
            **stamps.s3(overwrite=True, Bucket=store.bucket, Key=KEY, Body=b"x" * 6000, ChecksumAlgorithm="CRC32")
        )
    assert (store.subject.ask(stamp=OTHER_STAMP).answer, downloads()) == ("conflict", 1)
    assert "sha256 cannot be compared" in store.subject.ask({"max_bytes": 10_000}, stamp=OTHER_STAMP).summary


def test_a_key_is_only_ever_a_key(store):
    for name in ("a b+c&versionId=1#é?.csv", "x/" + "y" * 500):
        store.publish(report(name), STAMP)
        assert store.subject.ask(arguments=report(name)).answer == "found"
    store.reads.clear()
    for name in ("../../other-bucket/x", "y" * 1024, None):
        assert store.subject.ask(arguments=report(name)).summary.startswith("not asked")
    assert store.reads == []


def test_a_stamp_in_the_key_needs_no_metadata(store):
    subject = replace(store.subject, lookup={"key": "2026/{stamp}", "match": {"sha256": "sha256"}})
    store.publish(report(STAMP), None)
    assert subject.ask().answer == "found"


def test_a_missing_bucket_or_another_one_is_not_a_missing_key(store):
    for settings in ({}, {"list_versions": False}):
        assert is_error(store.subject.ask(settings | {"bucket": "mistyped"}), "HTTP 404", "credential")
    subject = replace(store.subject, lookup=store.subject.lookup | {"match": {"bucket": "bucket"}})
    assert "another bucket" in subject.ask(arguments=REPORT | {"bucket": "archive"}).summary


def test_an_error_is_never_absence(store):
    listing = f"<ListVersionsResult><Name>{store.bucket}</Name></ListVersionsResult>"
    for given, told, fault in [
        (error(503, "SlowDown"), "SlowDown", "rate_limit"),
        (error(403, "AccessDenied"), "HTTP 403", ""),
        (reply("", 307, Location=store.url), "redirects are not followed", ""),
        (reply(""), "not a listing", ""),
        (reply(f'<!DOCTYPE a [<!ENTITY b "c">]>{listing}'), "not a listing", ""),
        (reply(listing.replace("Versions", "Bucket")), "list_versions = false", ""),
    ]:
        store.trouble = lambda request, given=given: given if "versions" in request.args else None
        assert is_error(store.subject.ask(), told, fault)
    store.trouble = lambda request: reply("", 403) if request.path.endswith(KEY) else None
    assert is_error(store.subject.ask({"list_versions": False}), "HTTP 403", "")


def test_a_session_token_is_sent_until_it_expires(store, secret):
    keys = f"READERKEY:{KEYS['READERKEY']}"
    assert store.subject.ask(secret(f"{keys}:fresh")).answer == "absent"
    assert store.reads[-1].headers["x-amz-security-token"] == "fresh"
    assert is_error(store.subject.ask(secret(f"{keys}:expired")), "ExpiredToken", "credential")


def test_the_hosts_own_keys_and_endpoints_are_never_used(store, stripe_api, secret, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WRITERKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEYS["WRITERKEY"])
    for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "HTTP_PROXY"):
        monkeypatch.setenv(name, stripe_api.url)
    for given in ("", "READERKEY", ":"):
        assert store.subject.ask(secret(given)).fault == "credential"
    assert store.reads == []
    assert store.subject.ask().answer == "absent"
    assert all("READERKEY" in read.headers["Authorization"] for read in store.reads)
    assert stripe_api.reads == []


def test_amazons_address_follows_from_the_bucket_and_the_region(store):
    def address(bucket):
        return kind_of(store.subject.policy({"url": None, "bucket": bucket, "region": "eu-west-1"})[0]).settings["url"]

    assert address("reports") == "https://reports.s3.eu-west-1.amazonaws.com"
    assert address("reports.shop") == "https://s3.eu-west-1.amazonaws.com/reports.shop"


def test_without_the_extra_the_error_says_how_to_install_it(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.auth", None)
    assert is_error(store.subject.ask(), "pip install botocore")
