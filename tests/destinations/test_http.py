"""The HTTP kind against a loopback server that misbehaves on request."""

import json
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit
from uuid import UUID

import msgspec
import pytest

from recovery.domain.values import MASK
from tests.destinations.asking import ARGUMENTS, STAMP, ask, is_error, unmet

SECRET = 'sk live/"9f3'
OURS = {"id": "re_1", "key": STAMP, "amount": 4900}
OTHER = {"id": "re_0", "key": "other", "amount": 1}
LOOKUP = {
    "by_stamp": "/list",
    "items": "data",
    "paging": "none",
    "id": "id",
    "stamp": "key",
    "match": {"amount_cents": "amount"},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, body, headers = self.server.replies.get(self.path, self.server.otherwise)
        with suppress(OSError):
            if callable(body):
                return body(self.wfile)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())
        return None

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.replies, self.otherwise = [], {}, (200, {"data": []}, {})
        self.on("/me", {"id": "shop"})

    def on(self, path, body, status=200, **headers):
        self.replies[path] = status, body, {name.replace("_", "-"): value for name, value in headers.items()}

    def ask(self, settings=None, lookup=None, **question):
        destination = {
            "kind": "http",
            "url": self.url,
            "retention": "30d",
            "control": {"path": "/me", "expect": {"id": "shop"}},
            "promise": {"by": "the payments team"},
        }
        return ask(destination | (settings or {}), LOOKUP | (lookup or {}), **question)


@contextmanager
def serving(tls=None):
    with Server(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


def test_absence_says_what_was_checked_and_what_assumed(server):
    evidence = server.ask()
    assert evidence.answer == "absent"
    assert [name for name, check in evidence.conditions.items() if check.state == "assumed"] == [
        "authoritative",
        "kept",
    ]
    assert [path for path, _ in server.requests] == ["/list", "/me"]


def test_without_the_owners_promise_a_miss_is_unknown(server):
    assert unmet(server.ask({"promise": None})) == ["authoritative"]


@pytest.mark.parametrize("shown", [{}, {"key": None}, {"key": STAMP.upper()}, {"key": str(UUID(STAMP))}])
def test_an_effect_whose_stamp_was_dropped_or_respelt_is_not_absent(server, shown):
    server.on("/list", {"data": [{"id": "re_1", "amount": 4900} | shown]})
    evidence = server.ask()
    assert (evidence.answer, evidence.error) == ("unknown", False)
    server.on("/list", {"data": [{"id": "re_1", "amount": 1}, OTHER | {"amount": 4900}]})
    assert server.ask().answer == "absent"


def test_a_credential_that_cannot_be_sent_is_the_destinations_fault(server, monkeypatch):
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "t\u00f6ken")
    assert is_error(server.ask({"secret_env": "RECOVERY_SECRET_SHOP"}), "a header cannot carry", "credential")


def test_a_cached_miss_is_unknown(server):
    server.on("/list", {"data": []}, Age="30")
    assert unmet(server.ask()) == ["authoritative"]


@pytest.mark.parametrize("error", ["HTTP 502", "status:500", "InternalServerError"])
def test_a_server_error_on_the_write_prevents_absent_unless_the_promise_covers_it(server, error):
    assert unmet(server.ask(errors=(error,))) == ["quiet"]
    assert server.ask({"promise": {"by": "us", "covers_server_errors": True}}, errors=(error,)).answer == "absent"
    assert server.ask(errors=("timed out after 5000 ms",)).answer == "absent"


@pytest.mark.parametrize("listed", [[], [OURS]])
def test_the_wrong_account_settles_nothing(server, listed):
    server.on("/list", {"data": listed})
    server.on("/me", {"id": "sandbox"})
    assert is_error(server.ask(), "another account")


@pytest.mark.parametrize(
    ("status", "body", "told"),
    [
        (401, {"data": []}, "HTTP 401"),
        (500, {"data": []}, "HTTP 500"),
        (206, {"data": []}, "HTTP 206"),
        (404, {"data": []}, "HTTP 404"),
        (200, b"", "not JSON"),
        (200, b"<html>Sign in</html>", "not JSON"),
        pytest.param(200, b"[" * 100_000, "not JSON", id="nested"),
        (200, {"error": "expired"}, "no list at `data`"),
        (200, {"data": [{"key": STAMP}]}, "`id`"),
        (200, {"data": [OURS, OURS]}, "the same `id`"),
    ],
)
def test_an_error_is_never_absence(server, status, body, told):
    server.on("/list", body, status)
    assert is_error(server.ask(), told)


def test_only_the_declared_body_makes_a_404_mean_no_such_action(server):
    missing = {"status": 404, "expect": {"error.code": "no_such_action"}}
    lookup = {"by_stamp": "/actions/{stamp}", "items": None, "paging": None, "missing": missing}
    for body, status, answer in [
        (b"Not Found", 404, "unknown"),
        ({"error": {"code": "no_route"}}, 404, "unknown"),
        ({"error": {"code": "no_such_action"}}, 404, "absent"),
        (OURS, 200, "found"),
    ]:
        server.on(f"/actions/{STAMP}", body, status)
        assert server.ask(lookup=lookup).answer == answer


@pytest.mark.parametrize(
    ("status", "fault"),
    [(401, "credential"), (403, "credential"), (429, "rate_limit"), (503, "unreachable"), (500, "")],
)
def test_a_status_says_whether_the_whole_destination_is_at_fault(server, status, fault):
    server.on("/list", {}, status)
    assert is_error(server.ask(), f"HTTP {status}", fault)


def test_a_403_for_one_actions_path_is_not_the_credentials_fault_unless_the_control_read_fails_too(server):
    server.on(f"/list/{STAMP}", {}, 403)
    assert is_error(server.ask(lookup={"by_stamp": "/list/{stamp}"}), "HTTP 403", "")
    server.on("/me", {}, 403)
    assert is_error(server.ask(lookup={"by_stamp": "/list/{stamp}"}), "HTTP 403", "credential")


def test_retry_after_is_passed_on_in_both_forms(server):
    def told(header):
        server.on("/list", {}, 429, Retry_After=header)
        return server.ask().retry_after

    assert (told("30"), told("soon"), told("9" * 400)) == (30, None, 86_400)
    assert told(format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) == pytest.approx(3600, abs=300)


@pytest.mark.parametrize(
    ("paging", "first", "second", "more", "end"),
    [
        ("link", "/list", "/list?p=2", {}, {}),
        ({"style": "url", "next": "n"}, "/list", "/list?p=2", {"n": "?p=2"}, {"n": None}),
        ({"style": "url", "next": "n", "omitted_at_end": True}, "/list", "/two", {"n": "/two"}, {}),
        ({"style": "cursor", "next": "n", "parameter": "c"}, "/list", "/list?c=a%26b", {"n": "a&b"}, {"n": ""}),
        ({"style": "after", "more": "m", "parameter": "a"}, "/list", "/list?a=re_0", {"m": True}, {"m": False}),
        ({"style": "number", "parameter": "p", "first": 1}, "/list?p=1", "/list?p=2", {}, {}),
    ],
)
def test_every_page_is_read(server, paging, first, second, more, end):
    server.on(first, {"data": [OTHER]} | more, Link=f'<{second}>; rel="next"')
    server.on(second, {"data": []} | end)
    assert server.ask(lookup={"paging": paging}).answer == "absent"
    assert unmet(server.ask({"max_pages": 1}, {"paging": paging})) == ["authoritative"]
    server.on(second, {"data": [OTHER, OURS]} | end)
    assert server.ask(lookup={"paging": paging}).answer == "found"


@pytest.mark.parametrize(
    "paging",
    ["none", {"style": "url", "next": "typo"}, {"style": "after", "more": "typo", "parameter": "a"}],
)
def test_paging_that_does_not_fit_the_reply_is_not_a_whole_read(server, paging):
    server.on("/list", {"data": [OTHER]}, **({"Link": '</two>; rel="next"'} if paging == "none" else {}))
    assert unmet(server.ask(lookup={"paging": paging})) == ["authoritative"]


def test_neither_a_redirect_nor_a_next_page_leaves_the_host(server):
    with serving() as elsewhere:
        server.on("/list", {}, 302, Location=elsewhere.url)
        assert is_error(server.ask(), "redirects are not followed")
        server.on("/list", {"data": []}, Link=f'<{elsewhere.url}/list>; rel="next"')
        assert is_error(server.ask(lookup={"paging": "link"}), "not on the configured host")
        assert elsewhere.requests == []


def test_a_journals_values_stay_inside_their_segment_and_parameter(server):
    lookup = {"by_stamp": "/shops/{hints.shop}/list?order={arguments.order_id}"}
    server.ask(lookup=lookup, hints={"shop": "..x/a?b#"}, arguments=ARGUMENTS | {"order_id": "é&x={stamp}"})
    assert server.requests[0][0] == "/shops/%2E%2Ex%2Fa%3Fb%23/list?order=%C3%A9%26x%3D%7Bstamp%7D"


@pytest.mark.parametrize("shop", [".", "..", "../other", "a/./b", "", None, MASK, ["a"]])
def test_a_value_that_cannot_be_searched_by_sends_nothing(server, shop):
    evidence = server.ask(lookup={"by_stamp": "/shops/{hints.shop}/list"}, hints={"shop": shop})
    assert (evidence.answer, evidence.final, evidence.error, server.requests) == ("unknown", True, False, [])


def test_a_scan_is_padded_and_runs_up_to_now(server):
    sent = datetime(2026, 3, 2, 9, tzinfo=UTC)
    now = sent + timedelta(days=1)
    server.ask(lookup={"by_stamp": "/list?from={since}&to={until_unix}"}, since=sent, until=sent, now=now)
    expected = {"from": ["2026-03-02T08:55:00Z"], "to": [str(int(now.timestamp()) + 300)]}
    assert parse_qs(urlsplit(server.requests[0][0]).query) == expected


def test_an_optional_argument_is_compared_only_when_given(server):
    server.on("/list", {"data": [OURS | {"currency": "EUR"}]})
    lookup = {"match": {"amount_cents": "amount", "currency?": "currency"}}
    assert server.ask(lookup=lookup).answer == "found"
    assert server.ask(lookup=lookup, arguments=ARGUMENTS | {"currency": "USD"}).answer == "conflict"


def test_a_large_or_compressed_reply_is_refused(server):
    server.on("/list", {"data": [], "padding": "x" * 2000})
    assert is_error(server.ask({"max_bytes": 1000}), "limit of 1000 bytes")
    server.on("/list", b"", Content_Encoding="gzip")
    assert is_error(server.ask(), "compressed")


@pytest.mark.parametrize("opening", [b"HTTP/1.1 200 OK\r\nX: ", b'HTTP/1.1 200 OK\r\n\r\n{"data": []}'])
def test_a_reply_that_drips_for_ever_times_out(server, opening):
    def drip(output):
        output.write(opening)
        while True:
            output.write(b" ")
            time.sleep(0.02)

    server.on("/list", drip)
    assert is_error(server.ask({"timeout": "0.3s"}), "no full answer within 0.3s")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl was not found. Install it with `apt install openssl`.")
def test_certificates_are_verified(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server:
        assert is_error(server.ask(), "CERTIFICATE_VERIFY_FAILED")
        assert server.ask({"ca_file": str(certificate)}).answer == "absent"


@pytest.mark.parametrize(
    ("settings", "header", "sent"),
    [
        ({}, "Authorization", f"Bearer {SECRET}"),
        ({"auth_header": "X-Key"}, "X-Key", SECRET),
        ({"auth_user": "me"}, "Authorization", "Basic bWU6c2sgbGl2ZS8iOWYz"),
    ],
)
@pytest.mark.parametrize("echoed_in", ["id", "amount", "note"])
def test_a_credential_is_sent_and_its_echo_is_scrubbed(server, monkeypatch, settings, header, sent, echoed_in):
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", SECRET)
    echo = f"{sent} {quote(SECRET, safe='')}"
    server.on("/list", {"data": [OURS | {echoed_in: echo if echoed_in == "id" else {sent: [echo, "\0"]}}]})
    stored = msgspec.json.encode(server.ask(settings | {"secret_env": "RECOVERY_SECRET_SHOP"})).decode()
    assert server.requests[0][1][header] == sent
    assert MASK in stored
    assert not any(part in stored for part in ("9f3", "bWU6"))
    assert '"\\u0000"' not in stored


def test_a_credential_file_is_read_only_from_its_folder(server, tmp_path, monkeypatch):
    (folder := tmp_path / "secrets").mkdir()
    monkeypatch.setenv("RECOVERY_SECRETS_DIR", str(folder))
    (tmp_path / "outside").write_text("private")
    (folder / "link").symlink_to(tmp_path / "outside")
    assert is_error(server.ask({"secret_file": "link"}), "leaves RECOVERY_SECRETS_DIR")
    assert is_error(server.ask({"secret_file": "shop"}), "not a readable text file")
    assert is_error(server.ask({"secret_env": "RECOVERY_SECRET_UNSET"}), "is not set")
    assert server.requests == []
    (folder / "shop").write_text("t0ken\n")
    server.ask({"secret_file": "shop"})
    assert server.requests[0][1]["Authorization"] == "Bearer t0ken"
