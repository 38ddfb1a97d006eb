"""What every store must do. A new backend joins the fixture, and passes these unchanged."""

import threading

import pytest
from attrs import evolve

from phasegate import RunBusy, RunExists, RunNotFound, StaleStep, load_machine
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Now
from phasegate.contract.events import Cancel, Result, Usage
from phasegate.contract.progress import KEPT, Progress
from phasegate.runtime.replay import replay_in
from phasegate.storage.backend import ALL_PLACES, EVERY_RUN, PAGE, Filter, RunDamaged
from phasegate.storage.memory import MemoryBackend
from phasegate.storage.sqlite.backend import SqliteBackend
from phasegate.storage.store import backend_of
from phasegate.testing import failure, missing, success
from phasegate.tree.apply import Joined, apply, start
from phasegate.tree.schedule import chores, progress_of
from phasegate.tree.tree import Tree

from support import standard

PLAIN = standard(notify="true")
WIDE = load_machine({"extends": "standard", "states": {"INIT": {"parallel": {"a": {}, "b": {}}}}})
in_a_database = pytest.mark.parametrize("backend", ["sqlite", "postgres"], indirect=True)
"""For what only a `Store` is asked. A backend in memory holds one run, and is no part of a `Store`."""


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def backend(request, tmp_path):
    if request.param == "memory":
        yield MemoryBackend()
    elif request.param == "postgres":
        yield backend_of(request.getfixturevalue("postgres_store"))
    else:
        yield (opened := SqliteBackend(tmp_path / "runs.db"))
        opened.close()


def started(backend, machine=PLAIN, run_id="r", at=1.0):
    change = start(Tree(run_id), machine, Assignment("/", "The goal"), ["One", "Two"], Now(at, at))
    backend.commit(change)
    return change.tree


def moved(backend, tree, run_id, event):
    now = Now(10.0 + tree.version, 0)
    change = apply(tree, run_id, Result(event) if hasattr(event, "code") else event, now)
    backend.commit(change)
    return change.tree


def joined(backend, tree):
    [job] = chores(tree, Now(0, 0))
    return moved(backend, tree, job.run_id, Joined(job.result, progress_of(tree, job.run)))


def essence(tree):
    return tree.version, [(run.id, run.assignment, run.position, list(run.tasks)) for run in tree.nodes.values()]


@pytest.mark.parametrize(("machine", "run_id"), [(PLAIN, "r"), (WIDE, "r/1/a")])
def test_what_is_committed_is_loaded(backend, machine, run_id):
    tree = moved(backend, started(backend, machine), run_id, success())
    assert essence(backend.load(run_id)) == essence(tree)
    assert backend.machine(machine.digest) == machine
    assert replay_in(backend, "r").finding is None


def test_what_is_not_there_is_refused(backend):
    with pytest.raises(RunNotFound):
        backend.load("r")
    with pytest.raises(RunDamaged):
        backend.machine(PLAIN.digest)


def test_an_id_is_used_once(backend):
    started(backend)
    with pytest.raises(RunExists):
        started(backend, at=2.0)


def test_a_change_of_an_old_tree_is_refused_whole_even_for_another_of_its_runs(backend):
    old = started(backend, WIDE)
    new = moved(backend, old, "r/1/a", success())
    with pytest.raises(StaleStep):
        moved(backend, old, "r/1/b", success())
    assert essence(backend.load("r")) == essence(new)


def test_a_refresh_takes_in_what_others_did_and_is_otherwise_the_same_object(backend):
    old = started(backend, WIDE)
    assert backend.refresh(old) is old
    new = joined(backend, moved(backend, moved(backend, old, "r/1/b", success()), "r/1/a", success()))
    assert essence(backend.refresh(old)) == essence(new)


def test_a_writer_that_holds_the_store_is_never_overtaken(backend):
    first = started(backend, WIDE)

    def answer(name):
        with backend.writing():
            moved(backend, backend.refresh(first), f"r/1/{name}", success())

    rivals = [threading.Thread(target=answer, args=[name]) for name in "ab"]
    [rival.start() for rival in rivals]
    [rival.join() for rival in rivals]
    assert [run.state for run in backend.load("r").nodes.values()] == ["INIT", "COMPLETED", "COMPLETED"]


def test_entries_have_places_in_the_order_of_their_commits(backend):
    tree = moved(backend, moved(backend, started(backend, WIDE), "r/1/b", success()), "r/1/a", failure())

    def placed(run_id, places, most=9):
        return [(place, entry.run_id) for place, entry in backend.placed_entries(tree, tree[run_id], places, most)]

    everything = list(enumerate(["r", "r/1/a", "r/1/b", "r/1/b", "r/1/a"], 1))
    assert placed("r", ALL_PLACES) == everything
    assert placed("r", ALL_PLACES[2:], 2) == everything[2:4]
    assert placed("r", ALL_PLACES[:4][::-1], 2) == [everything[3], everything[2]]
    assert placed("r/1/a", ALL_PLACES) == [everything[1], everything[4]]
    assert [entry.seq for entry in backend.entries(tree, tree["r/1/a"], 1)] == [2]


def test_the_children_of_earlier_steps_can_be_had(backend):
    joined(backend, moved(backend, moved(backend, started(backend, WIDE), "r/1/b", success()), "r/1/a", success()))
    tree = backend.load("r/1/b")
    tree = backend.with_earlier_children(tree, tree.root)
    assert [(child.id, child.state) for child in tree.children(tree.root)] == [
        ("r/1/a", "COMPLETED"),
        ("r/1/b", "COMPLETED"),
    ]


def test_a_tree_has_one_driver(backend):
    tree = started(backend)
    with backend.claim(tree):
        assert backend.driver(tree) == "running"
        with pytest.raises(RunBusy), backend.claim(tree):
            pass
    assert backend.driver(tree) is None


@in_a_database
def test_a_list_shows_the_driver(backend):
    with backend.claim(started(backend)):
        assert backend.find(EVERY_RUN)[0].driver == "running"


def test_a_notice_is_kept_with_its_commit_and_handed_out_once(backend):
    tree = moved(backend, started(backend), "r", missing())
    assert [[notice.id for notice in backend.unsent(tree)] for _ in range(2)] == [["r#2"], []]


def test_progress_is_numbered_in_its_tree_and_only_the_latest_is_kept(backend):
    tree, other = started(backend), started(backend, run_id="other")
    sent = [Progress("r", "r:1", "INIT", 1, {"token": f"\0{number}"}, 1) for number in range(KEPT + 2)]
    backend.add_progress(tree, sent[:3])
    assert list(backend.progress(tree, 1)) == [(2, sent[1]), (3, sent[2])]
    backend.add_progress(tree, sent[3:])
    assert list(backend.progress(tree)) == list(enumerate(sent, 1))[2:]
    assert (list(backend.progress(other)), backend.refresh(tree)) == ([], tree)


def test_any_text_comes_back_as_it_was(backend):
    text = "a\0b \uffff0 100% ? :name"
    change = apply(started(backend), "r", Cancel("No."), Now(2.0, 0))
    change.commits = [evolve(commit, entries=[evolve(commit.entries[0], reason=text)]) for commit in change.commits]
    backend.commit(change)
    assert list(backend.entries(change.tree, change.tree.root))[1].reason == text
    backend.check_hashes("r")


@in_a_database
def test_roots_are_listed_and_found(backend):
    waiting = load_machine({"extends": "standard", "states": {"INIT": {"parallel": {"a": {"manual": True}}}}})
    cancelled = started(backend, run_id="ab", at=1.0)
    started(backend, waiting, "aa", 2.0)
    before = backend.mark()
    moved(backend, cancelled, "ab", Cancel("No."))
    assert backend.mark() != before
    assert [(run.id, run.state, run.goal) for run in backend.find(EVERY_RUN)] == [
        ("ab", "CANCELLED", "The goal"),
        ("aa", "INIT", "The goal"),
    ]
    assert [run.id for run in backend.find(Filter("INIT"))] == ["aa"]
    assert (backend.ids_from("a", 5), backend.newest(), backend.has("aa/1/a"), backend.has("a")) == (
        ["aa", "ab"],
        "aa",
        True,
        False,
    )
    assert [(each.id, each.is_over, each.is_waiting) for each in backend.standings()] == [
        ("ab", True, False),
        ("aa", False, True),
    ]


def test_costs_and_moves_are_counted_once(backend):
    tree = started(backend, WIDE)
    for name in "ab":
        tree = moved(backend, tree, f"r/1/{name}", Result(success(), Usage(cost=1.5)))
    assert backend.cost(tree, tree.root) == (3.0, False)
    tree = joined(backend, tree)
    assert backend.cost(tree, tree.root) == (3.0, False)
    assert [(entry.source, count) for entry, count in backend.moves(tree, [tree.root])] == [
        ("INIT", 1),
        ("CONTROLLER", 1),
    ]


@in_a_database
def test_a_removed_tree_is_gone_and_cannot_write_to_its_successor(backend):
    old = started(backend, WIDE)
    backend.remove(old)
    assert (backend.find(EVERY_RUN), backend.has("r/1/a")) == ([], False)
    started(backend, WIDE, at=2.0)
    with pytest.raises(RunNotFound):
        backend.refresh(old)
    with pytest.raises(StaleStep):
        moved(backend, old, "r/1/a", success())


def with_many_tasks(backend, word, at):
    tasks = [f"{word} {number}" for number in range(2 * PAGE + 1)]
    backend.commit(start(Tree("r"), PLAIN, Assignment("/", "The goal"), tasks, Now(at, at)))
    return tasks


def test_several_pages_of_tasks_are_read_whole_and_in_order(backend):
    tasks = with_many_tasks(backend, "Task", at=1.0)
    run = backend.load("r").root
    assert (run.task(PAGE + 1), run.tasks[-1]) == (tasks[PAGE], tasks[-1])
    assert list(run.tasks) == tasks
    backend.check_hashes("r")


@in_a_database
def test_a_deleted_run_keeps_its_first_page_of_tasks_and_gets_none_of_its_successors(backend):
    with_many_tasks(backend, "Old", at=1.0)
    backend.remove(old := backend.load("r"))
    with_many_tasks(backend, "New", at=2.0)
    assert old.root.task(PAGE) == f"Old {PAGE - 1}"
    with pytest.raises(RunDamaged, match="some of its tasks are gone"):
        old.root.task(PAGE + 1)
