"""Whose account a sign-in through the provider is, and what it may do."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest

from recovery.domain.errors import BadInput, Refused
from recovery.domain.identities import ROLES, Provider, identity_of, parse_groups
from recovery.models import AuditEntry, Role, Token, User
from recovery.services import accounts, approvals, identities, tokens
from tests.support.journals import KEY, Journal
from tests.support.world import PASSWORD

GROUPS = {"sre": "operator", "finance": ["approver:refunds"], "audit": ["auditor"], "trusted": ["arguments"]}
PROVIDER = Provider("Acme", parse_groups(json.dumps(GROUPS)))
KIM = {"iss": "https://id.test", "sub": "1", "preferred_username": "kim", "email": "kim@acme.test"}


@pytest.fixture(autouse=True)
def _provider(settings):
    settings.RECOVERY_OIDC = PROVIDER


def admit(*groups, **claims):
    said = KIM | {"email_verified": True, "groups": list(groups)} | claims
    return User.objects.get(pk=identities.admit(identity_of(PROVIDER, said, {}), address=None).pk)


def refusal(*groups, **claims):
    with pytest.raises(Refused) as raised:
        admit(*groups, **claims)
    entry = AuditEntry.objects.latest("pk")
    assert (entry.kind, entry.refused) == ("user.signed_in", True)
    return raised.value.code


def test_groups_give_roles_and_each_change_is_logged(world):
    kim = admit("sre", "finance", "canteen")
    assert (kim.actor.roles, kim.sees_arguments) == ({("operator", ""), ("approver", "refunds")}, True)
    assert (admit("audit").sees_arguments, world.last_entry().detail["roles"]["to"]) == (False, {"auditor": []})
    assert admit("audit", "trusted").sees_arguments
    last = world.last_entry()
    assert (admit("audit", "trusted"), world.last_entry(), kim.has_usable_password()) == (kim, last, False)


def test_without_a_role_there_is_no_account_and_a_lost_one_ends_sessions_and_a_tokens_power(world):
    assert (refusal("canteen", "trusted"), User.objects.count()) == ("no_role", 0)
    before = admit("sre").get_session_auth_hash()
    secret = tokens.add_token(actor=world.admin, name="kim", kind=Token.Kind.USER)
    assert (refusal(), tokens.recognise(secret).actor.roles) == ("no_role", set())
    assert admit("sre").get_session_auth_hash() != before


@pytest.mark.parametrize(
    "local", [{"name": "KIM"}, {"name": "k", "email": "Kim@acme.test"}, {"name": "kim@acme.test"}], ids=str
)
def test_a_matching_name_or_address_takes_over_nothing_and_makes_no_twin(world, local):
    user = world.user(local["name"], Role.ADMIN, email=local.get("email", ""))
    assert (refusal("sre"), list(User.objects.all())) == ("account_exists", [user])
    assert User.objects.get().check_password(PASSWORD)


def test_another_subject_or_issuer_is_another_person(db):
    admit("sre")
    assert refusal("sre", sub="2") == refusal("sre", iss="https://other.test") == "account_exists"


def test_an_admin_moves_an_account_and_only_a_verified_address_gets_it(world):
    local = world.user("k", Role.AUDITOR, email="KIM@acme.test")
    identities.move_to_provider(actor=world.admin, name="k")
    assert refusal("sre", email_verified=False) == refusal("sre", email=None) == "no_email"
    kim = admit("sre")
    assert (kim, kim.username, kim.check_password(PASSWORD)) == (local, "k", False)
    assert refusal("sre", sub="2") == "account_exists"
    with pytest.raises(Refused, match="through the provider"):
        accounts.set_password(actor=world.admin, name="k", password=PASSWORD)
    identities.make_local(actor=world.admin, name="k")
    accounts.set_password(actor=world.admin, name="k", password=PASSWORD)
    assert refusal("sre") == "account_exists"


def test_a_lookalike_address_does_not_get_a_moved_account(world):
    world.user("k", Role.ADMIN, email="kim@acme.test")
    identities.move_to_provider(actor=world.admin, name="k")
    with suppress(BadInput, Refused):
        admit("sre", email="\N{KELVIN SIGN}im@acme.test")
    assert User.objects.get(username="k").identity == ""


def test_taking_an_account_back_ends_the_providers_sessions(world):
    before = admit("sre").get_session_auth_hash()
    identities.make_local(actor=world.admin, name="kim")
    assert User.objects.get(username="kim").get_session_auth_hash() != before


def test_the_set_up_link_stays_dead_when_the_last_admin_loses_the_group(db):
    token = accounts.setup_token()
    identities.admit(replace(identity_of(PROVIDER, KIM, {}), email=KIM["email"], rights={("admin", "")}), address=None)
    assert admit("sre").actor.roles == {("operator", "")}
    assert not accounts.is_setup_token(token)


def test_a_deactivated_person_stays_out(world):
    admit("sre")
    accounts.deactivate(actor=world.admin, name="kim")
    assert (refusal("sre"), refusal("sre", sub="2")) == ("deactivated", "account_exists")


@pytest.mark.parametrize("owner", ["kim", "kim@acme.test", "Kim Lee", "lee@acme.test"])
def test_an_owner_is_known_by_every_name_that_the_provider_has_given(world, owner):
    world.policy(tool="approval = true")
    run = world.load(Journal().started(owner=owner).checkpoint().planned().approval("requested"))
    admit("finance")
    kim = admit("finance", preferred_username="Kim Lee", email="lee@acme.test")
    assert (kim.username, kim.email) == ("kim", "lee@acme.test")
    with pytest.raises(Refused, match="acts for you"):
        world.do(approvals.grant_approval, run, kim.actor, key=KEY)


def test_claims_are_read_as_providers_give_them():
    nested = Provider("", PROVIDER.groups, groups_claim="realm.roles", trusts_email=True)
    read = identity_of(nested, KIM | {"preferred_username": "o'k m"}, {"realm": {"roles": ["sre", {}, 7]}})
    assert (read.groups, read.email, read.user_name) == (("sre",), "kim@acme.test", "o_k_m")
    assert identity_of(PROVIDER, KIM | {"groups": "audit"}, {}).roles == {"auditor": []}
    assert identity_of(PROVIDER, KIM | {"email_verified": True}, {"email": "boss@acme.test"}).email == KIM["email"]
    with pytest.raises(Refused):
        identity_of(PROVIDER, KIM, {"sub": "2"})
    assert tuple(Role.values) == ROLES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sre=operator", "must be JSON"),
        ('{"a": ["root"]}', "choose from"),
        ('{"a": "admin:refunds"}', "one workflow"),
        ('{"a": "operator:"}', "workflow"),
        ('{"a": "operator", "a": "admin"}', "twice"),
    ],
)
def test_a_bad_mapping_is_named(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_groups(text)
