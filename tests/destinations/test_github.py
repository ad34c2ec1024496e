import time
from dataclasses import replace

import pytest

from recovery.destinations import look_up_many, try_connection
from recovery.destinations.contract import OTHER_STAMP, STAMP
from recovery_client import stamps
from tests.destinations.asking import is_error, unmet
from tests.destinations.services.github import ISSUE, REPOSITORIES
from tests.destinations.services.web import reply, stamped


def test_an_issue_that_the_list_shows_late_is_never_absent_however_long_it_takes(github_api):
    github_api.lagging.add(github_api.open_issue(ISSUE, STAMP).id)
    assert unmet(github_api.subject.ask()) == ["authoritative"]
    github_api.lagging.clear()
    assert github_api.subject.ask().answer == "found"


def test_a_closed_issue_on_a_later_page_is_found_and_its_body_is_not_kept(github_api):
    made = github_api.open_issue(ISSUE, STAMP)
    github_api.items[0]["state"], github_api.page_size = "closed", 1
    github_api.open_issue({"title": "No body", "body": ""}, None)
    evidence = github_api.subject.ask()
    assert (evidence.answer, evidence.receipt, evidence.result["number"]) == ("found", made.html_url, 1)
    assert "body" not in evidence.result


def test_a_copied_or_quoted_marker_and_a_pull_request_are_not_the_effect(github_api):
    with stamped(STAMP):
        quoting = {"title": "Again", "body": stamps.github("As before")}
    github_api.open_issue(quoting, OTHER_STAMP)
    github_api.open_issue(ISSUE, STAMP, token="mallory-token")
    github_api.open_issue(ISSUE, STAMP)
    github_api.items[-1]["pull_request"] = {}
    evidence = github_api.subject.ask()
    assert (evidence.answer, evidence.receipts) == ("unknown", [])


def test_labels_are_compared_in_any_order_and_dropped_ones_are_a_conflict(github_api):
    subject = replace(github_api.subject, lookup={"object": "issue", "match": {"labels": "labels"}})
    github_api.open_issue(ISSUE | {"labels": ["bug", "Urgent"]}, STAMP)
    assert subject.ask(arguments={"labels": ["urgent", "bug"]}).answer == "found"
    github_api.items[0]["labels"] = []
    assert subject.ask(arguments={"labels": ["urgent", "bug"]}).answer == "conflict"


def test_a_comment_is_found_and_one_on_another_issue_is_a_conflict(github_api):
    lookup = {"object": "comment", "business_fields": ["issue"], "match": {"issue": "issue_number", "text": "body"}}
    subject = replace(github_api.subject, lookup=lookup, arguments={"issue": 7, "text": "Refunded.\n"})
    with stamped(STAMP):
        github_api.repository(token="mallory-token").get_issue(7).create_comment(stamps.github("Refunded."))
        assert subject.ask().receipts == []
        made = github_api.repository().get_issue(7).create_comment(stamps.github("Refunded.\n"))
    assert subject.ask().receipt == subject.ask(stamp=None).receipt == made.html_url
    assert subject.ask(arguments={"issue": 8, "text": "Refunded."}).summary.endswith("but issue is 7, not 8")


def test_only_the_repositories_in_policy_are_read_and_each_once(github_api):
    subject = replace(github_api.subject, lookup=github_api.subject.lookup | {"repository_argument": "repo"})
    github_api.open_issue(ISSUE, STAMP, name="shop/billing")
    named = ["Shop/Billing", "billing", "support", "shop/hidden", "../../user"]
    asks = [(subject.question(arguments=ISSUE | {"repo": name}), lambda receipt: False) for name in named]
    answers = look_up_many(*subject.policy({"repositories": [*REPOSITORIES, "shop/hidden"]}), asks)
    assert [each.answer for each in answers] == ["found", "found", "unknown", "unknown", "unknown"]
    assert is_error(answers[3], "does not see shop/hidden", "")
    assert answers[4].summary.startswith("not asked")
    assert len(github_api.reads) == 3


def test_either_rate_limit_is_known_by_either_status_and_gives_its_wait(github_api):
    spent = {"X_RateLimit_Remaining": "0", "X_RateLimit_Reset": str(int(time.time()) + 1800)}
    for status in (403, 429):
        for message, headers, wait in [("", spent, 1800), ("", {"Retry_After": "300"}, 300), ("rate limit", {}, 60)]:
            given = reply({"message": message}, status, **headers)
            github_api.trouble = lambda request, given=given: given
            evidence = github_api.subject.ask()
            assert (evidence.fault, evidence.retry_after) == ("rate_limit", pytest.approx(wait, rel=0.2))


def test_a_refusal_a_moved_repository_or_an_empty_reply_is_an_error(github_api):
    for given, told, fault in [
        (reply({"message": "Resource not accessible"}, 403), "HTTP 403", "credential"),
        (reply({}, 301, Location=github_api.url), "redirects are not followed", ""),
        (reply(""), "not JSON", ""),
        (reply({}), "no list", ""),
    ]:
        github_api.trouble = lambda request, given=given: given
        assert is_error(github_api.subject.ask(), told, fault)


def test_the_connection_test_names_the_user_or_an_app(github_api, secret):
    for token, ok, name in [
        ("reader-token", True, "reader"),
        ("app-token", True, "an app"),
        ("outsider-token", False, "outsider"),
    ]:
        connection = try_connection(github_api.subject.policy(secret(token))[0])
        assert (connection.ok, connection.account) == (ok, name)
