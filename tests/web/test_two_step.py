import re
from datetime import timedelta

import pytest

from recovery.models import Authenticator
from recovery.services import accounts
from tests.support.codes import code_for
from tests.support.world import PASSWORD
from tests.web.visitors import Visitor, address


def key_on(page):
    return re.search(r'id="key">([^<]+)', page.html)[1]


def codes_on(page):
    return re.search(r'id="codes">([^<]+)', page.html)[1].split()


def give_password(visitor=None):
    return (visitor or Visitor()).open("queue", "runs").press("Sign in", username="operator", password=PASSWORD)


def lets_in(code):
    return give_password().press("Sign in", code=code).path == address("queue", "runs")


@pytest.fixture
def enrolled(world, operator):
    """The key, and the recovery codes."""
    page = operator.open("two_step")
    codes = codes_on(page.press("Turn on", current=PASSWORD, code=code_for(key_on(page))))
    world.clock.shift(timedelta(minutes=5))
    return key_on(page), codes


def test_turning_it_on_takes_the_password_and_a_code_and_ends_other_sessions(world, operator):
    elsewhere, page = Visitor(world.operator), operator.open("two_step")
    key = key_on(page)
    assert "not your current password" in page.press("Turn on", current="wrong", code=code_for(key)).text
    again = page.press("Turn on", current=PASSWORD, code="12345é")
    assert (again.status, key_on(again), Authenticator.objects.count()) == (400, key, 0)
    assert len(codes_on(again.press("Turn on", current=PASSWORD, code=code_for(key)))) == 10
    assert "already has" in again.press("Turn on", current=PASSWORD, code=code_for(key, steps=1)).text
    assert (elsewhere.open("home").path, operator.open("home").path) == (address("login"), address("home"))


def test_a_password_alone_opens_nothing(enrolled):
    assert give_password(visitor := Visitor()).path == address("second_step")
    assert (visitor.open("home").path, visitor.client.get("/api/v1/runs").status_code) == (address("login"), 401)


def test_a_code_works_once_and_only_near_its_time(enrolled):
    key, _ = enrolled
    assert [lets_in(code_for(key, steps=steps)) for steps in (-2, 2, -1, 0, 0, -1)] == [0, 0, 1, 1, 0, 0]


def test_a_recovery_code_works_once_however_it_is_typed(world, enrolled):
    code = enrolled[1][0]
    assert lets_in(code.upper().replace("-", " "))
    assert (world.last_entry().detail["method"], lets_in(code)) == ("password and recovery code", False)


def test_wrong_codes_lock_out_though_the_password_is_right(enrolled):
    page = give_password()
    assert not any(lets_in("000000") for _ in range(5))
    assert (give_password().status, page.press("Sign in", code=code_for(enrolled[0])).status) == (429, 429)


def test_the_second_step_lapses_with_time_or_the_password(world, enrolled):
    slow = give_password()
    world.clock.shift(timedelta(minutes=11))
    overtaken = give_password()
    assert slow.press("Sign in", code=code_for(enrolled[0])).path == address("login")
    accounts.set_password(actor=world.admin, name="operator", password="another long phrase")
    assert overtaken.press("Sign in", code=code_for(enrolled[0])).path == address("login")


def test_the_database_gives_nothing_away_and_a_new_secret_key_leaves_the_recovery_codes(enrolled, settings):
    key, codes = enrolled
    stored = str(list(Authenticator.objects.values()))
    assert not [each for each in (key, *codes) if each in stored or re.sub("[ -]", "", each) in stored]
    settings.SECRET_KEY = "another"
    assert "secret key has changed" in give_password().press("Sign in", code=code_for(key)).text
    assert lets_in(codes[0])


def test_new_recovery_codes_replace_the_old_and_turning_off_takes_a_code(operator, enrolled):
    (key, old), page = enrolled, operator.open("two_step")
    new = codes_on(page.press("Make new recovery codes", current=PASSWORD, code=old[0]))
    assert (lets_in(old[1]), lets_in(new[0])) == (False, True)
    assert page.press("Turn off", current=PASSWORD, code="000000").status == 400
    assert "is off" in page.press("Turn off", current=PASSWORD, code=code_for(key)).text
    assert give_password().path == address("queue", "runs")


def test_an_admins_reset_removes_it_and_ends_the_sessions(world, operator, admin, enrolled):
    admin.open("user", world.operator.user_id).press("Reset two-step sign-in")
    assert (world.last_entry().kind, operator.open("home").path) == ("user.authenticator_reset", address("login"))
    assert give_password().path == address("queue", "runs")


def test_where_it_is_required_nobody_gets_in_before_setting_it_up(world, settings):
    settings.RECOVERY_REQUIRE_TOTP = bool(world.operator)
    page = give_password(visitor := Visitor())
    assert visitor.open("home").path == address("login")
    codes = codes_on(page.press("Turn on", code=code_for(key_on(page))))
    page = visitor.open("two_step").press("Replace the app", current=PASSWORD, code=codes[0])
    assert (bool(key_on(page)), visitor.open("home").path) == (True, address("login"))
