"""Tags, filters, pages and pruning, on each kind of store."""

import json
from datetime import timedelta

import pytest

from phasegate import InvalidArgument, Run, RunNotFound, Store, load_machine

from support import cli

ON = {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
WORK = load_machine({"name": "work", "states": {"A": ON}})
ASK = load_machine({"name": "ask", "states": {"A": ON | {"manual": True}}})


@pytest.fixture
def filled(store):
    Run.start(WORK, id="a", store=store, tags={"customer": "42", "plan": "o'%"})
    Run.start(ASK, id="b", store=store, tags={"customer": "42"})
    Run.start(ASK, id="c", store=store, tags={"customer": "7"})
    return store


def ids(store, **filters):
    return "".join(run.id for run in store.runs(**filters))


def test_every_filter_must_hold(filled):
    assert ids(filled, tags={"customer": "42"}) == "ab"
    assert ids(filled, tags={"customer": "42", "plan": "o'%"}) == "a"
    assert ids(filled, machine="ask") == "bc"
    assert (ids(filled, waiting=True, limit=1), ids(filled, waiting=False)) == ("b", "a")
    assert Run.open(filled, "c").tags == {"customer": "7"}


def test_a_page_does_not_shift_as_runs_come_and_go(filled):
    assert ids(filled, limit=2) == "ab"
    Run.start(WORK, id="0", store=filled)
    Run.open(filled, "a").cancel("Not needed.")
    assert filled.prune(timedelta(days=1)) == []
    assert filled.prune(timedelta(0)) == ["a"]
    assert ids(filled, after="b", limit=2) == "c0"
    assert ids(filled, tags={"customer": "42"}) == "b"
    with pytest.raises(RunNotFound):
        filled.runs(after="a")


@pytest.mark.parametrize("bad", [{"tags": {"customer": 42}}, {"tags": ["a"]}, {"limit": 0}, {"machine": WORK}])
def test_a_bad_filter_is_refused(here, bad):
    with Store("runs.db") as store, pytest.raises(InvalidArgument):
        store.runs(**bad)


def test_list_has_the_same_filters(store):
    for name, machine, customer in [
        ("a", ASK, "1"),
        ("b", WORK, "1"),
        ("c", ASK, "2"),
        ("d", ASK, "1"),
        ("e", ASK, "1"),
    ]:
        Run.start(machine, id=name, store=store, tags={"customer": customer})
    filters = ["--machine", "ask", "--tag", "customer=1", "--waiting", "--after", "a", "--limit", "1"]
    listed = cli("list", "--json", *filters)
    assert [run["id"] for run in json.loads(listed.stdout)] == ["d"]
