"""What each helper gives. tests/destinations sends it through the vendors' SDKs and finds it again."""

import subprocess
import sys
from email.message import EmailMessage

import pytest

from recovery_client import UsageError, stamps
from tests.destinations.services.web import stamped

STAMP = "0123456789abcdef" * 2


@pytest.fixture
def in_a_tool():
    with stamped(STAMP):
        yield


def test_importing_the_client_is_enough_to_use_them():
    subprocess.run([sys.executable, "-c", "import recovery_client; recovery_client.stamps.sql"], check=True)


def test_stripe_gets_the_stamp_twice_and_keeps_the_callers_metadata(in_a_tool):
    given = {"amount": 1, "metadata": {"order": "7"}}
    params, options = stamps.stripe(given)
    assert params == {"amount": 1, "metadata": {"order": "7", "action_id": STAMP}}
    assert options == {"idempotency_key": STAMP}
    assert given["metadata"] == {"order": "7"}


def test_an_upload_is_guarded_and_summed_unless_the_caller_chose_otherwise(in_a_tool):
    metadata = {"Metadata": {"action-id": STAMP}}
    assert stamps.s3(Key="a") == {"Key": "a", "IfNoneMatch": "*", "ChecksumAlgorithm": "SHA256"} | metadata
    chosen = {"IfMatch": "etag", "ChecksumCRC32": "AAAA"}
    assert stamps.s3(**chosen, Metadata={"Action-Id": "copied"}) == chosen | metadata
    assert "IfNoneMatch" not in stamps.s3(overwrite=True)


def test_a_message_gets_one_message_id_in_its_senders_domain(in_a_tool):
    message = EmailMessage()
    with pytest.raises(UsageError, match="From"):
        stamps.email(message)
    message["From"], message["Message-ID"] = "Shop <shop@bücher.example>", "<old@example.com>"
    stamps.email(stamps.email(message))
    assert message.get_all("Message-ID") == [f"<{STAMP}@xn--bcher-kva.example>"]
    assert message.get_all("X-Action-Id") == [STAMP]


def test_a_body_ends_in_the_marker(in_a_tool):
    assert stamps.github("Done.") == f"Done.\n\n{stamps.github()}" == f"Done.\n\n<!-- action-id: {STAMP} -->"


def test_the_header_replaces_one_of_any_case(in_a_tool):
    assert stamps.http({"idempotency-key": "old", "Accept": "*/*"}) == {"Accept": "*/*", "Idempotency-Key": STAMP}
    assert stamps.http(name="Request-Id", quoted=True) == {"Request-Id": f'"{STAMP}"'}


def test_a_row_gets_its_column(in_a_tool):
    assert stamps.sql({"amount": 1}, column="stamp") == {"amount": 1, "stamp": STAMP}


def test_outside_a_protected_tool_there_is_no_stamp():
    with pytest.raises(UsageError, match="inside a protected tool"):
        stamps.http()
