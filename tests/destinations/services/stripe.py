"""A stateful Stripe, written to by Stripe's own SDK."""

import copy
import time

from recovery.destinations.contract import Subject
from recovery_client import stamps
from tests.destinations.services.web import Service, reply, stamped

KEY = "rk_live_shop"
ACCOUNTS = {KEY: "acct_shop", "rk_live_other": "acct_other", "rk_test_shop": "acct_shop"}
REFUND = {"payment_intent": "pi_order1042", "amount": 4900}


class FakeStripe(Service):
    def __init__(self, secret, dead_port):
        import stripe

        super().__init__()
        self.sdk = stripe.StripeClient(KEY, base_addresses={"api": self.url}, max_network_retries=0).v1
        self.objects = []  # Oldest first.
        self.lagging = set()  # Ids that lists do not show yet.
        self.replays = {}
        self.page_size = 100
        self.may_read_account = True
        self.subject = Subject(
            destination={"kind": "stripe", "url": self.url, "account": "acct_shop", "live": True}
            | {"retention": "forever", **secret(KEY, "RECOVERY_SECRET_STRIPE")},
            lookup={
                "object": "refund",
                "business_fields": ["payment_intent"],
                "match": {"payment_intent": "payment_intent", "amount": "amount"},
            },
            arguments=REFUND,
            differing=REFUND | {"amount": 9400},
            unrelated=REFUND | {"payment_intent": "pi_order7"},
            write=self.refund,
            ledger=lambda: copy.deepcopy(self.objects),
            proves_absence=True,
            refused=secret("rk_live_expired", "RECOVERY_SECRET_REFUSED"),
            wrong_account=secret("rk_live_other", "RECOVERY_SECRET_WRONG"),
            unreachable={"url": f"http://127.0.0.1:{dead_port}"},
        )

    def refund(self, params, stamp):
        self.replays.clear()  # As after a day, so that a repeat refunds again.
        return self.create(self.sdk.refunds, params, stamp)

    def create(self, service, params, stamp):
        with stamped(stamp):
            return service.create(*stamps.stripe(params)) if stamp else service.create(params)

    def add(self, kind, **fields):
        made = {"id": f"{kind[:2]}_{len(self.objects) + 1}", "object": kind, "created": int(time.time())}
        self.objects.append(made | {"status": "succeeded", "currency": "eur", "metadata": {}} | fields)
        return self.objects[-1]

    def answer(self, request):
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if key not in ACCOUNTS:
            return error(401, f"Expired API Key provided: {key}", code="api_key_expired")
        account = request.headers.get("Stripe-Account", ACCOUNTS[key])
        if request.path == "/v1/account":
            refusal = (
                f"The provided key does not have the required permissions for this endpoint on account '{account}'."
            )
            return reply({"id": account, "object": "account"}) if self.may_read_account else error(403, refusal)
        kind = {"/v1/refunds": "refund", "/v1/payment_intents": "payment_intent"}[request.path]
        if request.method == "POST":
            return self._create(kind, request)
        return self._list(kind, request.args, visible=account == "acct_shop" and "_live_" in key)

    def _create(self, kind, request):
        if (key := request.headers["Idempotency-Key"]) not in self.replays:
            form = request.form.to_dict()
            metadata = {name[9:-1]: form.pop(name) for name in list(form) if name.startswith("metadata[")}
            form |= {"amount": int(form["amount"]), "currency": form.get("currency", "eur").lower()}
            if kind == "payment_intent":
                form["client_secret"] = "pi_secret_4242"
                form["status"] = "succeeded" if form.pop("confirm", None) else "requires_payment_method"
            self.replays[key] = self.add(kind, metadata=metadata, **form)
        return reply(self.replays[key])

    def _list(self, kind, query, visible):
        if unknown := query.keys() - {"created[gte]", "created[lte]", "limit", "starting_after"}:
            return error(400, f"Received unknown parameter: {unknown}")
        since, until = query.get("created[gte]", 0, int), query.get("created[lte]", 2**40, int)
        listed = [
            each for each in self.objects if visible and each["object"] == kind and each["id"] not in self.lagging
        ]
        listed = sorted((each for each in listed if since <= each["created"] <= until), key=lambda e: e["created"])[
            ::-1
        ]
        if "starting_after" in query:
            listed = listed[[each["id"] for each in listed].index(query["starting_after"]) + 1 :]
        size = min(query.get("limit", 10, int), self.page_size)
        return reply({"object": "list", "data": listed[:size], "has_more": len(listed) > size})


def error(status, message, **more):
    kind = "api_error" if status >= 500 else "invalid_request_error"
    return reply({"error": {"type": kind, "message": message, **more}}, status)
