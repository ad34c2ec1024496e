import pytest

from tests.support.console import Console


@pytest.fixture(params=["sqlite", "postgresql"])
def console_on_each_database(request, tmp_path):
    if request.param == "sqlite":
        return Console(tmp_path / "home")
    return Console(tmp_path / "home", DATABASE_URL=request.getfixturevalue("postgres").new_database())
