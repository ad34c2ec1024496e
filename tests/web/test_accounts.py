from recovery.models import Role, User
from recovery.selectors.policy import current_policy
from recovery.services import accounts
from tests.support.world import PASSWORD
from tests.web.visitors import Visitor, address


def test_the_first_admin_may_work_alone_and_the_link_works_once(db):
    page = Visitor().open("setup", accounts.setup_token())
    assert "too short" in page.press("Create admin", name="sam", password="short").text
    assert "No runs yet" in page.press("Create admin", name="sam", password=PASSWORD, works_alone="on").text
    assert all(User.objects.get().actor.has(role) for role in Role)
    assert not current_policy().rules.default.second_person
    assert page.press("Create admin", name="eve", password=PASSWORD).status == 404


def test_signing_in_and_out(world):
    page = Visitor().open("queue", "runs")
    assert "do not match" in page.press("Sign in", username=world.operator.name, password="wrong").text
    page = page.press("Sign in", username="operator", password=PASSWORD)
    assert (page.path, page.press("Sign out").path) == (address("queue", "runs"), address("login"))


def test_changing_ones_password_needs_the_current_one_and_ends_other_sessions(world, operator):
    elsewhere, page = Visitor(world.operator), operator.open("password")
    typed = {"current": PASSWORD, "password": "another long phrase", "repeated": "another long phrase"}
    for wrong in ({"current": "wrong"}, {"repeated": "other"}, {"password": "short", "repeated": "short"}):
        assert page.press("Change password", **typed | wrong).status == 400
    assert "Your password is changed" in page.press("Change password", **typed).text
    assert elsewhere.open("home").path == address("login")


def test_an_admin_adds_a_user_once(admin):
    page, typed = admin.open("users"), {"name": "kim", "password": PASSWORD, "roles": "approver", "workflows": "a, b"}
    assert "Approver of b" in page.press("Add user", **typed).text
    assert "already a user named kim" in page.press("Add user", **typed).text
    assert User.objects.get(username="kim").sees_arguments
