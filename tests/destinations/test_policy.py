import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from recovery.destinations import can_look_up, check_policy
from recovery.destinations.kinds import BUILT_IN
from recovery.domain.errors import BadInput
from recovery.domain.policy import parse_policy
from tests.destinations.asking import payments_tables, policy_of

ROOT = Path(__file__).parents[2]
HTTP, HTTP_LOOKUP = payments_tables("https://payments.example.com")
SQL = {"kind": "sql", "url": "postgresql://reader@db.example.com/shop"}
SQL_LOOKUP = {"table": "refunds", "id": "id", "stamp": "stamp", "match": {"amount_cents": "amount"}}
KEYED = {"secret_env": "RECOVERY_SECRET_SHOP"}
STRIPE = KEYED | {"kind": "stripe", "account": "acct_1", "live": True}
STRIPE_LOOKUP = {"object": "refund", "match": {"amount": "amount"}}
S3 = KEYED | {"kind": "s3", "bucket": "reports", "region": "eu-west-1"}
S3_LOOKUP = {"key": "{arguments.name}"}
IMAP = KEYED | {"kind": "imap", "url": "imaps://imap.example.com", "user": "agent"}
IMAP_LOOKUP = {"match": {"to": "to"}}
GITHUB = KEYED | {"kind": "github", "repositories": ["shop/support"], "author": "shop-agent[bot]"}
GITHUB_LOOKUP = {"object": "issue", "match": {"title": "title"}}


def refusal(destination, lookup):
    with pytest.raises(BadInput) as caught:
        policy_of(destination, lookup)
    return str(caught.value)


@pytest.mark.parametrize(
    ("destination", "told"),
    [
        (HTTP | {"kind": "htpp"}, "did you mean `http`"),
        (HTTP | {"retension": "1d"}, "did you mean `retention`"),
        (HTTP | {"setle": "1m"}, "did you mean `settle`"),
        (HTTP | {"url": "http://payments.example.com"}, "must use https"),
        (HTTP | {"url": "https://me:hunter2@payments.example.com"}, "must not hold a password"),
        (HTTP | {"url": "https://me:hunter2@[oops"}, "is not a URL"),
        (HTTP | {"url": "https://payments.example.com?key=hunter2"}, "must not hold"),
        (HTTP | {"headers": {"X-Api-Key": "hunter2"}}, "looks like a credential"),
        (HTTP | {"headers": {"X-HTTP-Method-Override": "POST"}}, "cannot be set"),
        (HTTP | {"secret_env": "hunter2"}, "starts with RECOVERY_SECRET_"),
        (HTTP | {"secret_env": "RECOVERY_SECRET_KEY"}, "reserved"),
        (HTTP | {"secret_file": "../hunter2"}, "bare name"),
        (HTTP | {"control": None}, "`promise` needs `control`"),
        (HTTP | {"control": {"path": "/account", "expect": {}}}, "at least one field"),
        (HTTP | {"timeout": "1h"}, "at most 60s"),
        (SQL | {"url": "postgresql://reader:hunter2@db.example.com/shop"}, "must not hold a password"),
        (SQL | {"url": "postgresql://db.example.com/shop?password=hunter2"}, "may set only"),
        (SQL | {"url": "postgresql:///shop"}, "must name a host"),
        (SQL | {"url": "sqlite:///shop.db"}, "absolute path"),
        (STRIPE | {"account": "sk_live_hunter2"}, "must be an account's id"),
        (STRIPE | {"live": None}, "`live` is missing"),
        (STRIPE | {"secret_env": None}, "name its credential"),
        (STRIPE | {"url": "http://stripe.example.com"}, "must use https"),
        (S3 | {"bucket": "a.example.com/"}, "must be a bucket's name"),
        (S3 | {"region": "example.com/"}, "must be a region"),
        (S3 | {"max_versions": 1001}, "at most 1000"),
        (IMAP | {"url": "imaps://agent:hunter2@imap.example.com"}, "must not hold a password"),
        (IMAP | {"url": "smtp://imap.example.com"}, "like imaps://"),
        (GITHUB | {"repositories": ["shop/.."]}, "owner/name"),
        (GITHUB | {"repositories": []}, "at least one"),
    ],
)
def test_a_bad_destination_is_refused_by_name_without_repeating_a_credential(destination, told):
    text = refusal(destination, HTTP_LOOKUP)
    assert text.startswith("[destinations.shop]: ")
    assert told in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("destination", "lookup", "told"),
    [
        (HTTP, HTTP_LOOKUP | {"by_stmp": "/x"}, "did you mean `by_stamp`"),
        (HTTP, HTTP_LOOKUP | {"by_stamp": "/x/{stmp}"}, "did you mean `stamp`"),
        (HTTP, HTTP_LOOKUP | {"by_stamp": "{hints.url}"}, "starts with one /"),
        (HTTP, HTTP_LOOKUP | {"by_stamp": "/x/{stamp"}, "stray"),
        (HTTP, HTTP_LOOKUP | {"by_stamp": "/x?api_key=abc"}, "looks like a credential"),
        (HTTP, HTTP_LOOKUP | {"stamp": None}, "`by_stamp` needs `stamp`"),
        (HTTP, HTTP_LOOKUP | {"paging": None}, "`items` needs `paging`"),
        (HTTP, HTTP_LOOKUP | {"paging": "cursor"}, "`next` is missing"),
        (HTTP, HTTP_LOOKUP | {"time": None}, "`business_fields` needs `time`"),
        (HTTP, HTTP_LOOKUP | {"business_fields": ["orderid"]}, "did you mean `order_id`"),
        (HTTP, HTTP_LOOKUP | {"statuses": {"gone": "absent"}}, "must be one of"),
        (SQL, SQL_LOOKUP | {"match": {}}, "at least one argument"),
        (SQL, SQL_LOOKUP | {"stamp": None}, "nothing to search by"),
        (SQL, SQL_LOOKUP | {"time_zone": "Mars/Olympus"}, "not a time zone"),
        (SQL, SQL_LOOKUP | {"table": 'refunds" --'}, "`table`: must be"),
        (SQL, SQL_LOOKUP | {"match": {"amount_cents": "max(amount)"}}, "name of a column"),
        (STRIPE, STRIPE_LOOKUP | {"object": "refunds"}, "did you mean `refund`"),
        (STRIPE, STRIPE_LOOKUP | {"statuses": {"pending": "found"}}, "unknown key `statuses`"),
        (S3, {"key": "{name}"}, "only the placeholders"),
        (S3, S3_LOOKUP | {"match": {"digest": "md5"}}, "must be one of"),
        (IMAP, IMAP_LOOKUP | {"business_fields": ["subject"]}, "not a required argument"),
        (GITHUB, GITHUB_LOOKUP | {"object": "comment"}, "must be one of issue_number, body"),
        (GITHUB | {"repositories": ["a/b", "a/c"]}, GITHUB_LOOKUP, "`repository_argument` is missing"),
    ],
)
def test_a_bad_lookup_is_refused_by_name(destination, lookup, told):
    text = refusal(destination, lookup)
    assert text.startswith("[workflows.w.tools.t.lookup]: ")
    assert told in text


def test_a_destination_needs_a_table_only_if_it_is_looked_up():
    def policy(**tool):
        return parse_policy({"destinations": {"shop": SQL}, "workflows": {"w": {"tools": {"t": tool}}}})

    def can(policy):
        check_policy(policy)
        return can_look_up(policy.destination_of("w", "t"), policy.workflow("w").tool("t"))

    assert can(policy(destination="shop", lookup=SQL_LOOKUP))
    assert not can(policy(destination="shop"))
    assert not can(policy(destination="mail"))
    with pytest.raises(BadInput, match="did you mean `shop`"):
        can(policy(destination="shopp", lookup=SQL_LOOKUP))
    with pytest.raises(BadInput, match="names no `destination`"):
        can(policy(lookup=SQL_LOOKUP))


def test_checking_policy_loads_no_driver():
    program = f"""
import sys
from tests.destinations.asking import policy_of
policy_of({HTTP!r}, {HTTP_LOOKUP!r}), policy_of({SQL!r}, {SQL_LOOKUP!r})
policy_of({STRIPE!r}, {STRIPE_LOOKUP!r}), policy_of({S3!r}, {S3_LOOKUP!r})
policy_of({IMAP!r}, {IMAP_LOOKUP!r}), policy_of({GITHUB!r}, {GITHUB_LOOKUP!r})
print([name for name in ("httpx", "psycopg", "botocore", "imaplib", "django") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "[]\n"


def test_the_manuals_examples_are_valid_policy():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("destinations.md", "destination-kinds.md"))
    blocks = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL)
    policy = parse_policy(tomllib.loads("\n".join(blocks)))
    check_policy(policy)
    assert {destination.kind for destination in policy.destinations.values()} == set(BUILT_IN)
