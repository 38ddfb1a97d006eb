import pytest

from backlogs import NO_SETTINGS
from repositories import repository


@pytest.fixture(autouse=True)
def _no_git_settings(monkeypatch):
    for name, value in NO_SETTINGS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with one commit, which is also the working directory."""
    folder = repository(tmp_path / "project", {"list.txt": "one\ntwo\n", ".gitignore": ".env\nbuild/\n"})
    monkeypatch.chdir(folder)
    return folder
