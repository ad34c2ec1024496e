"""From killed agents to signed-off resumes, in Chromium, against real processes."""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from examples import payments
from examples.demo import agent
from examples.demo.policy import first_policy
from examples.demo.processes import ROOT, doomed_agent
from examples.refund_graph import RefundAgent
from tests.examples.running import ready_demo
from tests.support.browser import TIMEOUT_SECONDS
from tests.support.console import Console
from tests.support.processes import PATIENCE_SECONDS, wait_for

KILLED_RUN = "order-1042"


class Person:
    """Someone signed in, who finds things by the words on the page."""

    def __init__(self, page, url, name, password):
        self.page, self.item = page, page.locator("#item")
        page.goto(url)
        page.get_by_label("User name").fill(name)
        page.get_by_label("Password").fill(password)
        self.press("Sign in")

    def press(self, button):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=button, exact=True).click()

    def follow(self, link):
        with self.page.expect_navigation():
            link.click()

    def section(self, title):
        return self.page.get_by_role("navigation", name="Sections").get_by_role("link", name=re.compile(f"^{title}"))

    def rows(self, queue):
        self.follow(self.section(queue))
        return self.page.locator("#list").get_by_role("link")

    def open(self, queue, text):
        self.follow(self.rows(queue).filter(has_text=text))

    def open_once_listed(self, queue, text):
        wait_for(lambda: self.rows(queue).filter(has_text=text).count(), f"{text} under {queue}")
        self.open(queue, text)

    def sees(self, text):
        expect(self.item).to_contain_text(text)

    def download(self, control, folder):
        with self.page.expect_download() as started:
            control.click()
        path = folder / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def upload(self, *paths):
        self.follow(self.section("Import"))
        self.page.get_by_label("Files", exact=True).set_input_files(paths)
        self.press("Import files")
        expect(self.page.get_by_role("link", name=KILLED_RUN)).to_be_visible()

    def dispose(self, disposition, reason, receipt=None):
        self.item.get_by_label(disposition, exact=True).check()
        if receipt:
            self.item.get_by_label("Receipt").fill(receipt)
        self.item.get_by_label("Reason").fill(reason)
        self.press("Record and open next")

    def press_resume(self):
        self.sees("Ready to resume")
        self.item.get_by_label("The objective still applies").check()
        self.press("Resume")

    def resume(self):
        self.press_resume()
        self.sees("It can be claimed once")


@pytest.fixture
def sign_in(browser):
    with ExitStack() as contexts:

        def sign_in(url, name, password):
            context = contexts.enter_context(browser.new_context(viewport={"width": 1360, "height": 860}))
            context.set_default_timeout(TIMEOUT_SECONDS * 1000)
            return Person(context.new_page(), url, name, password)

        yield sign_in


def sees_the_refund_found(operator, receipt):
    operator.sees(f"Found {receipt}")
    expect(operator.item.locator("header")).to_contain_text("Completed")


def orders_paid_live(demo):
    return [each["order_id"] for each in payments.list_refunds(demo.payments_url) if each["order_id"] in agent.ORDERS]


def resume_the_live_run(operator, demo):
    demo.wait_for_output("A new worker is waiting")
    ledger = operator.page.context.new_page()
    ledger.goto(demo.payments_url)
    expect(ledger.locator("body")).to_contain_text("SIGKILL")
    operator.open_once_listed("Ready", agent.RUN)
    assert orders_paid_live(demo) == ["3001", "3002", "3003"]

    operator.press_resume()
    demo.wait_for_output(f"The agent finished {agent.RUN}")
    assert orders_paid_live(demo) == list(agent.ORDERS)
    for order in agent.ORDERS:
        expect(ledger.get_by_role("cell", name=order, exact=True)).to_have_count(1)
    ledger.close()
    operator.open("All runs", agent.RUN)
    expect(operator.item.get_by_role("region", name="Verdict")).to_contain_text("Completed")


def hand_off_the_killed_run(operator, folder):
    operator.open("Stuck runs", KILLED_RUN)
    expect(operator.item.get_by_role("button", name="Resume")).to_be_disabled()
    operator.item.get_by_label("How you checked").fill("The process is gone, and the ledger shows nothing else")
    operator.press("Attest")
    operator.resume()
    operator.press("Claim the grant")
    return operator.download(operator.item.get_by_role("link", name="Download decision file"), folder)


def import_the_completed_run(operator, checkpoints):
    operator.upload(checkpoints)
    operator.follow(operator.page.get_by_role("link", name=KILLED_RUN))
    expect(operator.item.get_by_role("region", name="Verdict")).to_contain_text("Completed")
    for queue in ("Outcome unknown", "Approvals", "Stuck runs"):
        expect(operator.rows(queue).filter(has_text=KILLED_RUN)).to_have_count(0)


def apply_as_printed(demo, decision):
    command = demo.printed(r"^ +(\S+ -m examples.refund_graph apply .*\\\n.*)$")
    command = command.replace(f"~/Downloads/{decision.name}", '"$1"')
    shell = ["sh", "-c", command, "sh", decision]
    done = subprocess.run(shell, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout


def settle_what_only_people_can(operator, approver):
    operator.open("Outcome unknown", "stock-report")
    operator.dispose("It happened", "It is in the mail server's log", receipt="message-5512")

    operator.open("Outcome unknown", "return-2093")
    operator.sees("amount_cents is 9400, not 4900")
    operator.dispose("Skip it", "The customer has 94.00 already, and billing will correct that")
    expect(operator.rows("Outcome unknown")).to_have_text([re.compile("Proposed")])

    approver.open("Second person", "return-2093")
    approver.sees("the effect may be lost")
    approver.press("Second this decision")
    expect(operator.rows("Outcome unknown")).to_have_count(0)


def approve_and_resume_the_large_refund(operator, approver):
    operator.open("Expired", "return-2051")
    operator.sees("You can read this, but not answer it")
    approver.open("Expired", "return-2051")
    approver.sees("64900")
    approver.press("Approve now")
    expect(approver.rows("Approvals")).to_have_count(0)
    operator.open("Ready", "return-2051")
    operator.resume()


def export(auditor, run, folder):
    auditor.open("All runs", run)
    expect(auditor.item.get_by_role("button")).to_have_text(["Export recovery log"])
    return json.loads(auditor.download(auditor.item.get_by_role("button"), folder).read_text())


def decisions(log):
    return [(entry["kind"], entry["by"]) for entry in log["decisions"]]


def assert_tells_the_recovery(log, receipt):
    (run,) = log["runs"]
    (refund,) = (action for action in run["actions"] if action["tool"] == "issue_refund")
    assert (run["run"], run["state"]) == (KILLED_RUN, "completed")
    assert (refund["outcome"], refund["flags"], len(refund["attempts"])) == ("completed", [], 1)
    assert {(each["answer"], each["receipt"]) for each in refund["lookups"]} == {("found", receipt)}
    assert list(dict.fromkeys(decisions(log))) == [
        ("action.looked_up", "the look-up"),
        ("check.attested", "operator"),
        ("run.resumed", "operator"),
        ("grant.claimed", "operator"),
        ("log.exported", "auditor"),
    ]
    assert "It arrived broken" not in json.dumps(log), "the conversation is never stored"


@pytest.mark.parametrize("layout", ["examples.demo", pytest.param("tests.stack", marks=pytest.mark.slow)])
def test_a_newcomer_recovers_the_demos_runs_as_operator_approver_and_auditor(sign_in, tmp_path, layout):
    with ready_demo(tmp_path, layout) as demo:
        operator, approver, auditor = (
            sign_in(demo.url, name, demo.password(name)) for name in ("operator", "approver", "auditor")
        )
        resume_the_live_run(operator, demo)
        paid = payments.list_refunds(demo.payments_url)
        (receipt,) = (refund["id"] for refund in paid if refund["order_id"] == "1042")

        operator.open("Stuck runs", KILLED_RUN)
        operator.follow(operator.item.get_by_role("link", name="issue_refund", exact=True))
        sees_the_refund_found(operator, receipt)
        assert receipt in apply_as_printed(demo, hand_off_the_killed_run(operator, tmp_path))
        import_the_completed_run(operator, Path(demo.printed(r"^ +(/.*checkpoints.sqlite)$")))

        settle_what_only_people_can(operator, approver)
        approve_and_resume_the_large_refund(operator, approver)

        assert_tells_the_recovery(export(auditor, KILLED_RUN, tmp_path), receipt)
        skipped = export(auditor, "return-2093", tmp_path)
        (said,) = skipped["runs"][0]["actions"][0]["dispositions"]
        assert (said["disposition"], said["by"], said["seconded_by"]) == ("skip", "operator", "approver")
        assert payments.list_refunds(demo.payments_url) == paid

        assert demo.interrupt() == 0
    demo.assert_nothing_is_left()


def test_a_look_up_settles_the_killed_run_on_postgresql_and_redis(sign_in, tmp_path, postgres, redis_url):
    console = Console(tmp_path / "home", DATABASE_URL=postgres.new_database(), REDIS_URL=redis_url)
    checkpoints, policy, password = tmp_path / "agent" / "checkpoints.sqlite", tmp_path / "policy.toml", "a long phrase"
    with payments.serve(tmp_path / "ledger.sqlite") as service:
        with doomed_agent("1042", checkpoints, service.url):
            policy.write_text(first_policy(service.url))
            console.ok("policy", "apply", policy)
            console.ok("user", "add", "operator", "--role", "operator", "--password-stdin", stdin=password)
        (paid,) = service.ledger.refunds()

        with console.serve() as server:
            operator = sign_in(server.url, "operator", password)
            console.ok("import", checkpoints)  # An upload would wait for the worker.
            operator.open("Outcome unknown", KILLED_RUN)
            operator.sees("Unknown for")  # With Redis, the server asks nothing itself.
            with console.start("worker"), console.start("beat"):
                sees_the_refund_found(operator, paid["id"])
                RefundAgent(checkpoints, service.url).apply(hand_off_the_killed_run(operator, tmp_path))
                import_the_completed_run(operator, checkpoints)
        assert service.ledger.refunds() == [paid]
