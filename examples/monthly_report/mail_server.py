"""An SMTP server on loopback. It refuses a revoked password, and keeps every message, so a repeat shows."""

import asyncio
import email
import email.policy
from datetime import UTC, datetime

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from examples.monthly_report import office


class Mailbox:
    async def handle_DATA(self, _server: SMTP, _session: Session, envelope: Envelope) -> str:
        message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        marks = message["Message-ID"], message.get("X-Action-Id", ""), datetime.now(UTC).isoformat()
        rows = [(*marks, to, message["Subject"], message.get_content()) for to in envelope.rcpt_tos]
        with office.database() as db:
            db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", rows)
        return "250 OK"


def authenticate(_server: SMTP, _session: Session, _envelope: Envelope, _how: str, given: LoginPassword) -> AuthResult:
    with office.database() as db:
        query = "SELECT 1 FROM passwords WHERE password = ? AND NOT revoked"
        known = db.execute(query, [given.password.decode(errors="replace")]).fetchone()
    return AuthResult(success=bool(known), handled=False)


def session() -> SMTP:
    return SMTP(Mailbox(), hostname="localhost", authenticator=authenticate, auth_required=True, auth_require_tls=False)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0)
    print(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
