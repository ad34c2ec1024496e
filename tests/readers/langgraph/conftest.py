import pytest


@pytest.fixture
def lab(tmp_path):
    from tests.readers.langgraph.lab import Lab

    return Lab(tmp_path / "lab")
