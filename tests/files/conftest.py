import pytest
from files.projects import SHOP, plain_project

from repositories import repository


@pytest.fixture(autouse=True)
def _quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def shop(tmp_path):
    """A repository with a test that fails."""
    return repository(tmp_path / "shop", SHOP)


@pytest.fixture
def project(here):
    """The working directory, as a repository with the files `code` and `test_old`."""
    return plain_project(here)
