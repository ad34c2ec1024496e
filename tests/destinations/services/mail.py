"""A throwaway Dovecot on free loopback ports, and one mailbox in it."""

import grp
import imaplib
import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from recovery.destinations.contract import Subject
from recovery_client import stamps
from tests.destinations.services.web import stamped
from tests.support import programs, servers
from tests.support.processes import Process, free_port

PASSWORD = "mail-s3cret"
SENT = '"Gesendete Objekte"'
MESSAGE = {"to": "ada@example.com", "subject": "Your refund for order 1042"}

_CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_fsync = never
mail_location = maildir:{folder}/mail/%u
passdb {{
  driver = static
  args = password={password} nodelay=yes
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
namespace inbox {{
  inbox = yes
  mailbox {sent} {{
    auto = create
    special_use = \\Sent
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap {{
  service_count = 0
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


@dataclass(frozen=True)
class Dovecot:
    port: int
    tls_port: int
    certificate: str


@contextmanager
def dovecot():
    program = programs.require(programs.DOVECOT)
    if not subprocess.check_output([program, "--version"], text=True).startswith("2.3."):
        programs.do_without("These tests configure Dovecot 2.3, and another version is installed.")
    with tempfile.TemporaryDirectory(prefix="recovery-dovecot-") as name:
        folder = Path(name)
        server = Dovecot(free_port(), free_port(), str(folder / "certificate.pem"))
        _certify(folder)
        who = servers._unprivileged(folder, *folder.iterdir())
        user, group = pwd.getpwuid(who.get("user", os.getuid()))[0], grp.getgrgid(who.get("group", os.getgid()))[0]
        settings = {"folder": folder, "user": user, "group": group, "password": PASSWORD, "sent": SENT}
        (folder / "dovecot.conf").write_text(_CONFIGURATION.format(**settings, **vars(server)))
        with Process([program, "-F", "-c", folder / "dovecot.conf"], folder / "log", cwd=folder, **who) as process:
            process.wait_for_output("starting up")
            yield server
            os.killpg(process.popen.pid, signal.SIGKILL)  # An orderly stop takes seconds.


def _certify(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))


class Account:
    def __init__(self, server, secret, dead_port):
        self.server, self.user = server, f"agent-{secrets.token_hex(4)}"
        self.line = imaplib.IMAP4("127.0.0.1", server.port, timeout=30)
        self.line.login(self.user, PASSWORD)
        self.subject = Subject(
            destination={"kind": "imap", "url": f"imaps://127.0.0.1:{server.tls_port}", "user": self.user}
            | {"ca_file": server.certificate, "retention": "forever", **secret(PASSWORD, "RECOVERY_SECRET_MAIL")},
            lookup={"business_fields": ["subject"], "match": {"subject": "subject", "to": "to"}},
            arguments=MESSAGE,
            differing=MESSAGE | {"to": "eve@example.com"},
            unrelated=MESSAGE | {"subject": "Your refund for order 7"},
            write=lambda arguments, stamp: self.file(message(arguments, stamp)),
            ledger=self.flags,
            proves_absence=False,
            refused=secret("expired-password", "RECOVERY_SECRET_REFUSED"),
            wrong_account={"folder": "Another account's audit copies"},
            unreachable={"url": f"imaps://127.0.0.1:{dead_port}"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self.line.logout()

    def file(self, message, folder=SENT, flags=None, when=None):
        status, said = self.line.append(folder, flags, when, message.as_bytes())
        assert status == "OK", said

    def flags(self):
        self.line.select(SENT, readonly=True)
        return self.line.uid("FETCH", "1:*", "(FLAGS)")


def message(arguments, stamp):
    made = EmailMessage()
    made["From"], made["To"], made["Subject"] = "Shop <shop@example.com>", arguments["to"], arguments["subject"]
    made.set_content("Private words.")
    with stamped(stamp):
        return stamps.email(made) if stamp else made
