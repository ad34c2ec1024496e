"""The agent: `python -m examples.monthly_report.agent start`, or `resume`. `make drill` runs both."""

import csv
import os
import shutil
import smtplib
import sys
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

import recovery_client
from examples.monthly_report import office
from recovery_client import Credentials, Offer, Run, stamps

WORKFLOW, VERSION, MONTH = "monthly-report", "3", "2026-02"
SUBJECT = f"Revenue report for {MONTH}"
GOAL = f"Send the board the revenue report for {MONTH}"
REPORT = Path("report.txt")  # In the workspace, which is lost with the process.
DRAFT = {"step": "draft", "permissions": ["ledger.read"]}
SEND = {"step": "send", "permissions": ["email.send"]}


class Agent:
    def __init__(self) -> None:
        self.console = recovery_client.Console()
        self.saved = Path(os.environ["DRILL_STORE"], REPORT)  # In production, a bucket.
        self.password = ""
        self.read = self.console.tool(key="ledger:{month}")(self.read_ledger)
        self.send = self.console.tool(key="report:{subject}", refusals=smtplib.SMTPAuthenticationError)(
            self.send_report
        )

    def read_ledger(self, month: str) -> list[int]:
        with office.ledger().open() as file:
            return [int(row["cents"]) for row in csv.DictReader(file) if row["invoice"].startswith(month)]

    def send_report(self, to: str, subject: str, body: str) -> str:
        return self.deliver(stamps.email(letter(to, subject, body)))

    def deliver(self, message: EmailMessage) -> str:
        with office.signed_in(self.password) as smtp:
            smtp.send_message(message)
        return str(message["Message-ID"])

    def work(self) -> None:
        """The same code starts a run, resumes one and refreshes one."""
        with self.console.run(WORKFLOW, MONTH, version=VERSION, objective=GOAL, pending_steps=[DRAFT, SEND]) as run:
            if "draft" not in run.completed_steps or run.refreshing:
                self.draft(run)
            if "send" not in run.completed_steps:
                self.mail(run)
            run.output_accepted(artifacts=[str(REPORT)], inputs={"ledger": drafted_from()})

    def draft(self, run: Run) -> None:
        version = ledger_version()
        # A draft that still fits the ledger is kept: it may be the one that was approved, or sent.
        if drafted_from() != version:
            with run.step("draft"):
                amounts = self.read(MONTH)
                REPORT.write_text(text := write_up(amounts, version))
                run.usage(turns=1, tokens=len(text.split()))
                shutil.copyfile(REPORT, self.saved)
        run.checkpoint(
            completed_steps=["draft"], evidence={"ledger": version}, artifacts=[REPORT], pending_steps=[SEND]
        )

    def mail(self, run: Run) -> None:
        with run.step("send"):
            self.send(office.BOARD, SUBJECT, REPORT.read_text())

    def credentials(self, offer: Offer) -> Credentials:
        self.password = office.issue_password() if "email.send" in offer.permissions else ""
        return Credentials(offer.permissions)

    def facts(self, offer: Offer) -> dict[str, str]:
        return {"ledger": ledger_version()}

    def workspace(self, offer: Offer) -> Path:
        if self.saved.exists():
            shutil.copyfile(self.saved, REPORT)
        return Path.cwd()

    def start(self) -> None:
        self.password = office.issue_password()
        self.work()

    def resume(self) -> None:
        recovery_client.Worker(
            self.console,
            WORKFLOW,
            version=VERSION,
            resume=lambda grant: self.work(),
            credentials=self.credentials,
            facts=self.facts,
            workspace=self.workspace,
        ).serve()

    def main(self, verb: str) -> None:
        {"start": self.start, "resume": self.resume}[verb]()


def ledger_version() -> str:
    return recovery_client.hash_file(office.ledger())[:12]


def drafted_from() -> str | None:
    """The ledger's version, with which a draft ends."""
    return REPORT.read_text().split()[-1] if REPORT.exists() else None


def write_up(amounts: list[int], version: str) -> str:
    """Stands in for a model: no two drafts have the same bytes, and each word counts as a token."""
    return (
        f"Revenue for {MONTH} was {sum(amounts) / 100:,.2f} EUR, from {len(amounts)} invoices.\n\n"
        f"Drafted at {datetime.now(UTC):%H:%M:%S.%f} UTC from ledger version {version}\n"
    )


def letter(to: str, subject: str, body: str) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = office.SENDER, to, subject
    message["Message-ID"] = make_msgid(domain="example.com")
    message.set_content(body)
    return message


if __name__ == "__main__":
    Agent().main(sys.argv[1])
