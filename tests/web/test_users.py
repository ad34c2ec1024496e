import pytest

from recovery.domain.errors import Refused
from recovery.models import Role, Token, User
from recovery.services import teamwork, tokens
from tests.support.world import PASSWORD
from tests.web.visitors import Visitor, address


def test_roles_can_each_have_their_own_workflows_and_the_change_is_logged(world, admin):
    kim = world.user("kim", Role.OPERATOR)
    page = admin.open("user", kim)
    typed = {"operator_of": 'refunds, "a, b"', "auditor": "on", "sees_arguments": "", "email": "kim@example.com"}
    saved = page.press("Save changes", **typed)
    actor = User.objects.get(pk=kim.pk).actor
    assert actor.roles == {("operator", "refunds"), ("operator", "a, b"), ("auditor", "")}
    assert (actor.sees_arguments, saved.element("id_operator_of")["value"]) == (False, '"a, b", refunds')
    assert world.last_entry().detail["roles"] == {
        "from": {"operator": []},
        "to": {"auditor": [], "operator": ["a, b", "refunds"]},
    }
    stale = page.press("Save changes", admin="on")
    assert (stale.status, User.objects.get(pk=kim.pk).actor.has(Role.ADMIN)) == (409, False)


@pytest.mark.parametrize("wrong", [{"email": "nobody"}, {"operator": ""}, {"operator_of": "x" * 500}])
def test_a_wrong_change_stores_nothing(world, admin, wrong):
    kim = world.user("kim", Role.OPERATOR)
    assert admin.open("user", kim).press("Save changes", **{"email": "kim@example.com"} | wrong).status == 400
    stored = User.objects.get(pk=kim.pk)
    assert (stored.email, stored.actor.roles) == ("", {("operator", "")})


def test_deactivating_ends_sessions_tokens_and_assignments_for_good(world, admin, doubt):
    kim = world.user("kim", Role.OPERATOR)
    busy, idle = Visitor(kim.actor), Visitor(kim.actor)
    secret = tokens.add_token(actor=world.admin, name="kim", kind=Token.Kind.USER)
    teamwork.assign(actor=kim.actor, item=doubt, to="kim")
    page = admin.open("user", kim).press("Deactivate user")
    assert (world.last_entry().kind, world.last_entry().detail["unassigned"]) == ("user.deactivated", 1)
    assert busy.open("home").path == address("login")
    page.press("Reactivate user")
    assert world.last_entry().kind == "user.reactivated"
    signed_out = idle.open("home")
    assert signed_out.path == address("login")
    with pytest.raises(Refused, match="revoked"):
        tokens.recognise(secret)
    assert signed_out.press("Sign in", username="kim", password=PASSWORD).path == address("home")


def test_the_last_admin_stays_until_there_is_another(world, admin):
    page = admin.open("user", world.admin.user_id)
    for refused in (page.press("Deactivate user"), page.press("Save changes", admin="", auditor="on")):
        assert (refused.status, "is the last admin" in refused.text) == (409, True)
    world.user("heir", Role.ADMIN)
    assert page.press("Save changes", admin="", auditor="on").path == address("home")
    assert admin.open("users").status == 403


def test_setting_a_password_signs_its_user_out(world, admin, operator):
    page = admin.open("user", world.operator.user_id)
    assert "too short" in page.press("Set password", password="short").text
    page.press("Set password", password="another long phrase")
    assert operator.open("home").path == address("login")
    assert "Set the password" in admin.open("user", world.admin.user_id).press("Set password", password=PASSWORD).text


@pytest.mark.parametrize("form", ["access", "password", "deactivate", "reactivate"])
def test_only_an_admin_changes_a_user(world, operator, form):
    typed = {"form": form, "admin": "on", "password": PASSWORD}
    assert operator.client.post(address("user", world.approver.user_id), typed).status_code == 403
    assert (world.last_entry().refused, operator.open("user", world.operator.user_id).status) == (True, 403)
