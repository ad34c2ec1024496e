from dataclasses import replace

import msgspec
import pytest

from recovery.destinations import try_connection
from recovery.destinations.contract import OTHER_STAMP, STAMP
from tests.destinations.asking import is_error, unmet
from tests.destinations.services.stripe import REFUND, error
from tests.destinations.services.web import reply

CHARGE = {"amount": 4900, "currency": "EUR", "customer": "cus_ada"}


@pytest.fixture
def charges(stripe_api):
    match = {"amount": "amount", "currency": "currency", "customer": "customer"}
    return replace(stripe_api.subject, lookup={"object": "payment_intent", "match": match}, arguments=CHARGE)


def charge(api, stamp=STAMP, **changes):
    return api.create(api.sdk.payment_intents, CHARGE | {"confirm": True} | changes, stamp)


def test_a_charge_is_found_whatever_the_case_of_its_currency_and_without_its_client_secret(stripe_api, charges):
    made = charge(stripe_api)
    evidence = charges.ask()
    assert (evidence.answer, evidence.receipt, evidence.result["currency"]) == ("found", made.id, "eur")
    assert made.client_secret.encode() not in msgspec.json.encode(evidence)


def test_a_charge_to_another_customer_is_a_conflict(stripe_api, charges):
    charge(stripe_api, customer="cus_eve")
    assert charges.ask().summary == "found pa_1, but customer is cus_eve, not cus_ada"


def test_the_stamp_is_also_the_idempotency_key(stripe_api, charges):
    assert charge(stripe_api).id == charge(stripe_api).id
    assert charges.ask().effects == len(stripe_api.objects) == 1


def test_each_status_has_its_answer(stripe_api, charges):
    def answer(subject, index, status):
        stripe_api.objects[index]["status"] = status
        return subject.ask().answer

    charge(stripe_api), stripe_api.refund(REFUND, STAMP)
    for status in ("processing", "requires_action", "requires_capture", "requires_payment_method"):
        assert answer(charges, 0, status) == "pending"
    assert [answer(charges, 0, status) for status in ("canceled", "a_new_one")] == ["failed", "unknown"]
    refunds = [answer(stripe_api.subject, 1, status) for status in ("pending", "failed", "canceled")]
    assert refunds == ["pending", "failed", "failed"]


def test_a_charge_that_lacks_the_metadata_keeps_its_like_from_being_absent(stripe_api, charges):
    charge(stripe_api, OTHER_STAMP), charge(stripe_api, None, amount=1)
    assert charges.ask().answer == "absent"
    charge(stripe_api, None)
    assert unmet(charges.ask()) == ["kept"]


def test_a_stamp_under_another_key_is_not_absent(stripe_api):
    stripe_api.add("refund", payment_intent="pi_else", amount=1, metadata={"stamp": STAMP})
    assert unmet(stripe_api.subject.ask()) == ["authoritative"]
    renamed = replace(stripe_api.subject, lookup=stripe_api.subject.lookup | {"stamp_key": "stamp"})
    assert renamed.ask().answer == "conflict"


def test_an_order_number_in_the_metadata_finds_a_charge_among_subscriptions(stripe_api, charges):
    match = {"order": "metadata.order", "amount": "amount"}
    subject = replace(charges, lookup=charges.lookup | {"business_fields": ["order"], "match": match})
    charge(stripe_api, None, amount=999)
    made = charge(stripe_api, None, metadata={"order": "1042"})
    assert subject.ask(stamp=None, arguments={"order": 1042, "amount": 4900}).receipt == made.id


def test_a_refund_that_the_list_shows_late_is_never_absent(stripe_api):
    stripe_api.lagging.add(stripe_api.refund(REFUND, STAMP).id)
    assert unmet(stripe_api.subject.ask(quiet_at=None)) == ["quiet"]
    stripe_api.lagging.clear()
    assert stripe_api.subject.ask().answer == "found"


def test_after_stripes_own_500_a_miss_is_never_absent(stripe_api):
    import stripe

    stripe_api.trouble = lambda request: error(500, "An unknown error occurred") if request.method == "POST" else None
    with pytest.raises(stripe.StripeError) as caught:
        stripe_api.refund(REFUND, STAMP)
    for reported in (f"{caught.type.__name__}: {caught.value}", "RefundFailed: try later", "connection gave HTTP 503"):
        assert unmet(stripe_api.subject.ask(errors=(reported,))) == ["quiet"]
    assert stripe_api.subject.ask(errors=("", "APIConnectionError: Read timed out")).answer == "absent"


def test_every_page_is_read_or_a_miss_is_unknown(stripe_api):
    stripe_api.page_size = 2
    stripe_api.refund(REFUND, STAMP)
    for number in range(4):
        stripe_api.add("refund", payment_intent=f"pi_{number}", amount=1)
    assert stripe_api.subject.ask().answer == "found"
    assert unmet(stripe_api.subject.ask({"max_pages": 2})) == ["authoritative"]


@pytest.mark.parametrize("path", ["/v1/refunds", "/v1/account"])
def test_a_limit_an_empty_reply_or_a_redirect_is_never_absence(stripe_api, path):
    for given, told, fault in [
        (error(429, "Too many requests"), "HTTP 429", "rate_limit"),
        (error(403, "No permission"), "HTTP 403", "credential"),
        (reply(""), "", ""),
        (reply({}), "", ""),
        (reply({}, 307, Location=stripe_api.url), "redirects are not followed", ""),
    ]:
        stripe_api.trouble = lambda request, given=given: given if request.path == path else None
        assert is_error(stripe_api.subject.ask(), told, fault)


def test_a_test_key_sees_no_live_refund_and_is_the_wrong_account(stripe_api, secret):
    stripe_api.refund(REFUND, STAMP)
    assert is_error(stripe_api.subject.ask(secret("rk_test_shop")), "acct_shop (test mode)", "credential")
    connection = try_connection(stripe_api.subject.policy(secret("rk_live_other"))[0])
    assert (connection.ok, connection.account) == (False, "acct_other (live mode)")


def test_a_restricted_key_that_cannot_read_the_account_is_known_by_the_refusal(stripe_api):
    subject, stripe_api.may_read_account = stripe_api.subject, False
    assert subject.ask().answer == "absent"
    assert is_error(subject.ask(subject.wrong_account), "acct_other", "credential")


def test_a_platforms_key_reads_the_connected_account(stripe_api, secret):
    stripe_api.refund(REFUND, STAMP)
    assert stripe_api.subject.ask(secret("rk_live_other") | {"connected": True}).answer == "found"


def test_a_credential_that_is_no_stripe_key_is_not_sent(stripe_api, secret):
    assert is_error(stripe_api.subject.ask(secret("pk_live_shop")), "not a restricted or secret key", "credential")
    assert stripe_api.reads == []
