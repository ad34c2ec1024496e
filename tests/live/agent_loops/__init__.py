import pytest

pytest.register_assert_rewrite("tests.live.agent_loops.contract")
