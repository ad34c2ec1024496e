"""The IMAP kind against a real Dovecot, and against a scripted server for what Dovecot will not do."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from recovery.destinations import try_connection
from recovery.destinations.contract import STAMP
from recovery.destinations.imap import mailbox as reader
from tests.destinations.asking import ask, is_error, unmet
from tests.destinations.services.mail import MESSAGE, PASSWORD, message

GREETING = b"* OK ready\r\n"


def test_a_message_whose_copy_is_filed_late_or_never_is_not_absent(mailbox):
    assert unmet(mailbox.subject.ask()) == ["authoritative"]
    mailbox.file(message(MESSAGE, STAMP), when=datetime.now(UTC) + timedelta(days=3))
    evidence = mailbox.subject.ask()
    assert (evidence.answer, evidence.receipt) == ("found", f"<{STAMP}@example.com>")
    assert b"Private words" not in msgspec.json.encode(evidence)


def test_either_header_is_enough(mailbox):
    for stamp, lost in (("a" * 32, "Message-ID"), ("b" * 32, "X-Action-Id")):
        sent = message(MESSAGE, stamp)
        del sent[lost]
        mailbox.file(sent)
        assert mailbox.subject.ask(stamp=stamp).answer == "found"


def test_a_draft_or_a_stamp_that_only_contains_ours_is_not_the_effect(mailbox):
    other = MESSAGE | {"subject": "Other"}
    mailbox.file(message(MESSAGE, STAMP), flags=r"(\Draft)")
    mailbox.file(message(other, STAMP + "0")), mailbox.file(message(other, STAMP.upper()))
    evidence = mailbox.subject.ask()
    assert (evidence.answer, evidence.receipts) == ("unknown", [])


def test_recipients_and_subjects_are_compared_as_people_read_them(mailbox):
    subject = "Rückerstattung für Bestellung 1042, " + "sehr lang " * 12
    mailbox.file(message({"to": '"Lovelace, Ada" <ADA@example.com>, Zoë <zoe@example.com>', "subject": subject}, None))
    arguments = {"to": ["zoe@example.com", "ada@example.com"], "subject": subject}
    assert mailbox.subject.ask(stamp=None, arguments=arguments).answer == "found"
    assert mailbox.subject.ask(stamp=None, arguments=arguments | {"to": "ada@example.com"}).answer == "conflict"


def test_business_fields_need_the_whole_window_and_only_the_window(mailbox, monkeypatch):
    monkeypatch.setattr(reader, "UIDS_PER_FETCH", 2)
    mailbox.file(message(MESSAGE, None), when=datetime.now(UTC) - timedelta(hours=2))
    mailbox.file(message(mailbox.subject.unrelated, None)), mailbox.file(message(MESSAGE, None))
    assert mailbox.subject.ask(stamp=None).result["uid"] == 3
    assert "not every result could be read" in mailbox.subject.ask({"max_messages": 2}, stamp=None).summary


def test_a_stamp_cannot_become_part_of_a_command(mailbox):
    assert mailbox.subject.ask(stamp='x" ALL\r\na DELETE INBOX').summary.startswith("not asked")


def test_a_named_folder_is_read_in_place_of_the_sent_one(mailbox):
    mailbox.line.create('"Pr&APw-fung &- Co"')
    mailbox.file(message(MESSAGE, STAMP), folder='"Pr&APw-fung &- Co"')
    assert mailbox.subject.ask({"folder": "Prüfung & Co"}).answer == "found"
    assert try_connection(mailbox.subject.policy()[0]).account == f"{mailbox.user}, folder Gesendete Objekte"


def test_a_token_signs_in_through_xoauth2(mailbox):
    assert try_connection(mailbox.subject.policy({"auth": "xoauth2"})[0]).ok


def test_certificates_are_verified_with_tls_and_with_starttls(mailbox, monkeypatch):
    starttls = {"url": f"imap://127.0.0.1:{mailbox.server.port}"}
    assert not mailbox.subject.ask(starttls).error
    monkeypatch.setattr(reader, "is_loopback", lambda host: False)
    for settings in ({}, starttls):
        assert is_error(mailbox.subject.ask(settings | {"ca_file": None}), "CERTIFICATE_VERIFY_FAILED", "unreachable")


@contextmanager
def scripted(answer):
    """`answer(tag)` gives the chunks that follow any command but CAPABILITY."""

    def serve():
        with suppress(OSError), listener.accept()[0] as line, line.makefile("rb") as commands:
            line.sendall(GREETING)
            for command in commands:
                heard.append(command)
                tag = command.split()[0]
                for chunk in (
                    [b"* CAPABILITY IMAP4rev1\r\n%b OK done\r\n" % tag] if b"CAPAB" in command else answer(tag)
                ):
                    line.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        heard, thread = [], threading.Thread(target=serve, daemon=True)
        thread.start()
        yield {"kind": "imap", "url": f"imap://127.0.0.1:{listener.getsockname()[1]}", "user": "agent"}, heard
        thread.join()


def drip(tag):
    while True:
        yield b"* OK still here\r\n"
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("answer", "told", "fault"),
    [
        (lambda tag: [tag + b" NO [LIMIT] Slow down, " + PASSWORD.encode() + b"\r\n"], "[LIMIT]", "rate_limit"),
        (lambda tag: [tag + b" NO [UNAVAILABLE] Later\r\n"], "[UNAVAILABLE]", "unreachable"),
        (lambda tag: [tag + b" OK done\r\n"], "no folder is marked", "credential"),
        (lambda tag: [b"* 1 FETCH (BODY[] {99999999999}\r\n"], "larger than the limit", ""),
        (lambda tag: [b"<html>\r\n"], "broke off", "unreachable"),
        (drip, "no full answer within 0.5s", "unreachable"),
    ],
)
def test_a_server_that_throttles_says_nothing_or_never_stops_is_an_error(secret, answer, told, fault):
    with scripted(answer) as (destination, _):
        timeout = {"timeout": "0.5s"} if answer is drip else {}
        evidence = ask(destination | secret(PASSWORD) | timeout, {"match": {"to": "to"}})
    assert is_error(evidence, told, fault)
    assert PASSWORD not in evidence.summary


def test_beyond_loopback_no_password_is_sent_without_tls(secret, monkeypatch):
    monkeypatch.setattr(reader, "is_loopback", lambda host: False)
    with scripted(lambda tag: [tag + b" OK done\r\n"]) as (destination, heard):
        assert is_error(ask(destination | secret(PASSWORD), {"match": {"to": "to"}}), "STARTTLS", "unreachable")
    assert [command.split()[1] for command in heard] == [b"CAPABILITY"]
