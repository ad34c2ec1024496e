import pytest

from recovery.domain.errors import BadInput, Refused
from recovery.models import PolicyVersion, Run
from recovery.selectors.policy import current_policy
from recovery.services import policy, sweeping
from tests.support.journals import interrupted, policy_text


def test_a_change_of_policy_derives_its_own_workflow_again(world):
    world.load(interrupted(), interrupted(workflow="payroll"))
    policy.apply_policy(actor=world.admin, text=policy_text())
    assert sweeping.catch_up() == 1
    assert dict(Run.objects.values_list("workflow", "blockers")) == {"refunds": "", "payroll": "version authority"}


def test_a_file_replaces_only_the_workflows_that_it_names(world):
    world.policy(tool="approval = true")
    world.policy(text="[workflows.payroll]\nretired = true")
    rules = current_policy().rules
    assert rules.workflow("refunds").tool("issue_refund").approval
    assert rules.workflow("payroll").retired


def test_the_same_policy_again_or_a_bad_one_changes_nothing(world):
    world.policy()
    assert policy.apply_policy(actor=world.admin, text="# Again.\n" + policy_text()) is None
    with pytest.raises(BadInput, match="did you mean `retired`"):
        policy.apply_policy(actor=world.admin, text=policy_text("retierd = true"))
    with pytest.raises(Refused, match="admin role"):
        policy.apply_policy(actor=world.operator, text=policy_text("retired = true"))
    assert PolicyVersion.objects.count() == 1
