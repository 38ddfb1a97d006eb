import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, store, monkeypatch):
    """Each kind of store. The CLI uses it too."""
    if request.param == "sqlite":
        return store
    monkeypatch.setenv("PHASEGATE_STORE", request.getfixturevalue("postgres").url())
    return request.getfixturevalue("postgres_store")
