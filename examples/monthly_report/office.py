"""The example's test data: a ledger, and the mail server's database. These are the drill file's small commands."""

import csv
import json
import os
import secrets
import shutil
import smtplib
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

BOARD = "board@example.com"
SENDER = "reports@example.com"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (id TEXT, stamp TEXT, received_at TEXT, recipient TEXT, subject TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS passwords (password TEXT, revoked INTEGER);
CREATE TABLE IF NOT EXISTS settings AS SELECT 'test' AS environment;
"""


def folder() -> Path:
    """A running console's policy must name the database, so then it needs a place that is known beforehand."""
    return Path(os.environ.get("OFFICE_FOLDER") or os.environ["DRILL_SCRATCH"])


def ledger() -> Path:
    return folder() / "ledger.csv"


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(folder() / "mail.sqlite", timeout=30)) as connection, connection:
        connection.row_factory = sqlite3.Row
        connection.executescript(_SCHEMA)
        yield connection


def issue_password() -> str:
    """Stands in for an identity provider."""
    with database() as db:
        db.execute("INSERT INTO passwords VALUES (?, 0)", [password := secrets.token_hex(16)])
    return password


@contextmanager
def signed_in(password: str) -> Iterator[smtplib.SMTP]:
    with smtplib.SMTP(os.environ["DRILL_DESTINATION"], local_hostname="localhost", timeout=30) as smtp:
        smtp.login(SENDER, password)
        yield smtp


def messages() -> list[sqlite3.Row]:
    with database() as db:
        return db.execute("SELECT * FROM messages").fetchall()


def reset() -> None:
    shutil.copyfile(Path(__file__).with_name("ledger.csv"), ledger())
    with database() as db:
        db.executescript("DELETE FROM messages; DELETE FROM passwords;")


def effects() -> None:
    for message in messages():
        print(json.dumps({"what": f"{message['subject']} to {message['recipient']}", "stamp": message["stamp"]}))


def revoke() -> None:
    with database() as db:
        revoked = db.execute("UPDATE passwords SET revoked = 1 RETURNING password").fetchall()
    try:
        with signed_in(revoked[0]["password"]):
            sys.exit("the mail server still lets the agent sign in")
    except smtplib.SMTPAuthenticationError as refusal:
        print(f"the mail server now answers the agent's sign-in with {refusal.smtp_code}")


def restore() -> None:
    with database() as db:
        db.execute("UPDATE passwords SET revoked = 0")


def change_input() -> None:
    with ledger().open("a") as file:
        file.write("2026-0205,Birch Dental,250000\n")
    print("a late invoice was booked")


def judge() -> None:
    """By substance: the wording and the time of drafting may differ, and the total may not."""
    with ledger().open() as file:
        total = f"{sum(int(row['cents']) for row in csv.DictReader(file)) / 100:,.2f} EUR"
    bodies = [message["body"] for message in messages() if message["recipient"] == BOARD]
    if not bodies:
        sys.exit("the board got no report")
    if any(total not in body for body in bodies):
        sys.exit(f"the board's report does not give the ledger's total of {total}")
    print(f"the board's report gives the ledger's total of {total}")


if __name__ == "__main__":
    {each.__name__: each for each in (reset, effects, revoke, restore, change_input, judge)}[sys.argv[1]]()
