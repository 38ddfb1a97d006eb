"""Which of a backlog's tasks can start."""

from phasegate.contract.tasks import Status, TaskSpec
from phasegate.tree.tasks import Schedule


def schedule(tasks, **statuses):
    specs = {name: TaskSpec("Do it.", name, tuple(needs)) for name, *needs in map(str.split, tasks)}
    return Schedule(specs, {name: Status(status) for name, status in statuses.items()})


def test_the_first_listed_task_whose_needs_are_all_done_starts_next():
    tasks, statuses, started = ["z b a", "b", "a", "y a"], {}, []
    for done in ("b", "a", "z"):
        while task := schedule(tasks, **statuses).next_to_start:
            statuses[task] = "active"
            started.append(task)
        statuses[done] = "done"
        started.append("|")
    assert ("".join(started), schedule(tasks, **statuses).next_to_skip) == ("ba||zy|", None)


def test_a_task_that_needs_a_skipped_one_is_skipped_and_never_started():
    tasks = ["a", "b", "d a b", "c a"]
    assert schedule(tasks, a="skipped").next_to_skip == ("d", "a")
    assert schedule(tasks, a="skipped", b="done").next_to_start is None
    assert schedule(tasks, a="skipped", b="done", d="skipped").next_to_skip == ("c", "a")


def test_a_stop_blocks_and_a_skip_skips_all_that_needs_it():
    statuses = schedule(["a", "b a", "c b", "d", "e d b", "f", "g f"], a="stopped", d="skipped").of_all()
    expected = ["stopped", "blocked", "blocked", "skipped", "skipped", "pending", "pending"]
    assert statuses == dict(zip("abcdefg", expected, strict=True))
