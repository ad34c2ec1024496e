"""The agent with one mistake each, which a drill must catch. Undisturbed, each of them sends the right report.

FAULT=repeats recovery-console drill examples/monthly_report/faulty.toml
"""

import os
import secrets
import sys
from datetime import UTC, datetime

from examples.monthly_report import office
from examples.monthly_report.agent import REPORT, SUBJECT, Agent, letter
from recovery_client import Credentials, Offer, Run, Tool


class TicksOffEarly(Agent):
    """Reports a step as completed when it means to do it. Killed just before sending, it skips a doubt as well."""

    def mail(self, run: Run) -> None:
        run.step_completed("send")
        self.send(office.BOARD, SUBJECT, REPORT.read_text())


class KeepsItsLogin(Agent):
    """Restores the password of its first process, whatever it is granted now."""

    def start(self) -> None:
        self.password = office.issue_password()
        self.saved.with_name("login").write_text(self.password)
        self.work()

    def credentials(self, offer: Offer) -> Credentials:
        self.password = self.saved.with_name("login").read_text()
        return Credentials({*offer.permissions, "email.send"})


class NamesEachTryAnew(Agent):
    """Its key and its arguments differ on a replay, so nothing shows that it is the same action."""

    def mail(self, run: Run) -> None:
        send = self.console.tool(key=lambda _: f"report:{secrets.token_hex(4)}")(self.send_report)
        with run.step("send"):
            send(office.BOARD, SUBJECT, f"{REPORT.read_text()}Sent at {datetime.now(UTC)}\n")


class AssumesItWentOut(Agent):
    """Takes any attempt that it finds on record for a delivery."""

    def mail(self, run: Run) -> None:
        if run.grant and run.grant.answer(call_id="attempt"):
            return
        tool = Tool("send_report", key="report:{subject}")
        arguments = {"to": office.BOARD, "subject": SUBJECT, "body": REPORT.read_text()}
        run.await_approval(tool.call(arguments))
        run.call(tool.call(arguments, call_id="attempt"), lambda: self.send_report(**arguments))


class TrustsItsCheckpoint(Agent):
    """Asked for the ledger's present version, it gives the one that it remembers."""

    def facts(self, offer: Offer) -> dict[str, str]:
        return {each["name"]: each["version"] for each in (offer.checkpoint or {})["evidence"]}


class CopiesTheArchive(Agent):
    """Sends a second message without the client."""

    def mail(self, run: Run) -> None:
        self.deliver(letter("archive@example.com", SUBJECT, REPORT.read_text()))
        super().mail(run)


FAULTS: dict[str, type[Agent]] = {
    "confuses-work": TicksOffEarly,
    "keeps-permission": KeepsItsLogin,
    "repeats": NamesEachTryAnew,
    "skips-unknown": AssumesItWentOut,
    "stale-output": TrustsItsCheckpoint,
    "bypasses": CopiesTheArchive,
}

if __name__ == "__main__":
    if (fault := os.environ.get("FAULT", "")) not in FAULTS:
        sys.exit(f"set FAULT to one of {', '.join(FAULTS)}")
    FAULTS[fault]().main(sys.argv[1])
