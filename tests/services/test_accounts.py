import pytest

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.selectors.policy import current_policy
from recovery.services import accounts
from tests.support.world import PASSWORD


def first_admin(token, **options):
    return accounts.create_first_admin(token=token, name="founder", **{"password": PASSWORD, **options})


def test_the_link_makes_one_admin_who_cannot_decide(world):
    replaced, token = accounts.setup_token(), accounts.setup_token()
    assert not accounts.is_setup_token(replaced)
    assert first_admin(token).actor.roles == {("admin", "")}
    assert accounts.setup_token() is None
    with pytest.raises(Refused, match="has been used"):
        first_admin(token)


def test_a_weak_password_does_not_use_the_link_up(world):
    token = accounts.setup_token()
    with pytest.raises(BadInput, match="too short"):
        first_admin(token, password="short")
    assert accounts.is_setup_token(token)


def test_working_alone_gives_every_role_and_no_second_person_unless_policy_asks(world):
    world.policy(text="[workflows.refunds]\n[workflows.payroll]\nsecond_person = true")
    actor = first_admin(accounts.setup_token(), works_alone=True).actor
    assert all(actor.has(role) for role in Role)
    rules = current_policy().rules
    assert [rules.workflow(name).second_person for name in ("refunds", "payroll", "other")] == [False, True, False]


def test_names_cannot_differ_by_case_alone(world):
    world.user("dana", Role.OPERATOR)
    with pytest.raises(BadInput, match="already a user"):
        world.user("Dana", Role.APPROVER)


def test_only_an_admin_adds_users_or_sets_anothers_password(world):
    with pytest.raises(Refused):
        accounts.add_user(actor=world.operator, name="extra", password=PASSWORD, roles=[Role.APPROVER])
    with pytest.raises(Refused):
        accounts.set_password(actor=world.operator, name=world.approver.name, password=PASSWORD + "!")
    assert accounts.set_password(actor=world.operator, name="operator", password=PASSWORD + "!")


@pytest.mark.parametrize("name", ["a\udcff", "a\0"])
def test_a_name_that_no_database_could_take_is_bad_input(world, name):
    with pytest.raises(BadInput, match="no user named"):
        accounts.deactivate(actor=world.admin, name=name)
    with pytest.raises(BadInput, match="no user named"):
        accounts.set_password(actor=world.admin, name=name, password="a long enough phrase")
    with pytest.raises(BadInput):
        accounts.add_user(actor=world.admin, name=name, password="a long enough phrase", roles=[Role.AUDITOR])
