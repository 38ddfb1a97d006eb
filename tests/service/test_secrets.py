"""A service's secrets, the store's password above all, stay out of its log, its tags and its file names."""

import asyncio
import logging
import os
import threading

import pytest
from service.test_worker import chain, until

from phasegate import InvalidArgument, PermanentError, Run, Store, drive, load_machine

from postgres_server import PASSWORD


@pytest.mark.parametrize(
    "given",
    [
        "host=db dbname=app user=app password=hunter2",
        "password = 'hunter2' host=/run/postgresql",
        "host=/run/postgresql dbname=app",
        "dbname=app",
        "Server=db;Database=app;Pwd=hunter2",
        "app:hunter2@db/app",
        "mysql://app:hunter2@db/app",
        "postgresql+psycopg://app:hunter2@db/app",
        "jdbc:postgresql:app?password=hunter2",
    ],
)
def test_a_connection_string_is_refused_unseen_and_makes_no_file(here, given):
    before = list(here.iterdir())
    with pytest.raises(InvalidArgument, match="postgresql://USER") as refusal:
        Store(given)
    assert ("hunter2" in str(refusal.value), list(here.iterdir())) == (False, before)


@pytest.mark.parametrize("given", ["user=5/runs.db", "data/host=a/runs.db", "me@work.db"])
def test_a_path_that_only_resembles_one_opens(here, given):
    with Store(given):
        assert (here / given).exists()


@pytest.mark.parametrize("kind", [ValueError, PermanentError])
def test_the_log_masks_what_handlers_and_listeners_raise(postgres, postgres_store, caplog, kind):
    def leak(_):
        raise kind(f"Cannot reach {postgres.url()}.") from OSError(PASSWORD)

    caplog.set_level(logging.INFO, "phasegate")
    drive(Run.start(chain(A={"retry": {"waits": []}}), store=postgres_store, listeners=[leak]), leak)
    assert all(text in caplog.text for text in ("The handler raised", "The listener", "app:***@", "OSError: ***"))
    assert ("s3cret" in caplog.text, any(record.exc_info for record in caplog.records)) == (False, False)


def test_the_log_masks_a_secret_that_only_the_machine_names_in_what_a_listener_raises(monkeypatch, caplog):
    def leak(_):
        raise ValueError(os.environ["WORDS"])

    monkeypatch.setenv("WORDS", "open sesame please")
    Run.start(load_machine({"extends": "standard", "secrets": ["WORDS"]}), goal="Work.", listeners=[leak])
    assert ("ValueError: ***" in caplog.text, "sesame" in caplog.text) == (True, False)


def test_a_tag_that_holds_a_secret_is_refused(postgres, postgres_store, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-1234567890abc")
    for tags in ({"db": postgres.url()}, {PASSWORD: "x"}, {"key": "sk-1234567890abc"}):
        with pytest.raises(InvalidArgument, match="A tag holds") as refusal:
            Run.start(chain(A={}), store=postgres_store, tags=tags)
        assert not any(secret in str(refusal.value) for secret in ("s3cret", "sk-1"))
    assert postgres_store.runs() == []


def test_an_outage_is_logged_as_it_begins_and_ends_without_the_password(postgres, postgres_store, caplog):
    def said():
        return [record.getMessage() for record in caplog.records if record.name == "phasegate"]

    askers = [threading.Thread(target=postgres_store.runs) for _ in range(3)]
    postgres.stop()
    try:
        for asker in askers:
            asker.start()
        asyncio.run(until(said))
    finally:
        postgres.start()
    for asker in askers:
        asker.join()
    assert [line.split()[0] for line in said()] == ["Lost", "Regained"]
    assert "s3cret" not in caplog.text
