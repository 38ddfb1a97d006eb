import pytest

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec, checked_tasks, in_order


def task(task_id, *needs):
    return {"text": "Do it", "id": task_id, "needs": needs}


def test_texts_specs_and_mappings_become_specs_whose_id_is_by_default_their_number():
    given = ["One", TaskSpec("Two", "b", ("1",)), {"text": "Three", "needs": [1, "b", "1"]}, {"text": "Four", "id": 40}]
    assert checked_tasks(iter(given)) == (
        TaskSpec("One", "1"),
        TaskSpec("Two", "b", ("1",)),
        TaskSpec("Three", "3", ("1", "b")),
        TaskSpec("Four", "40"),
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("One", "`tasks` must be a list of text"),
        (["One", 2], "Task 2 must be text"),
        ([TaskSpec(" ", "a")], "Task 1 must not be blank"),
        (["x" * (sizes.MIB + 1)], "Task 1 is larger than the limit"),
        (["x"] * (sizes.TASKS + 1), "more tasks than the limit of 10,000"),
        ([{"id": "a"}], "Task 1 has no `text`"),
        ([{"text": "One", "need": []}], "unknown key 'need'"),
        ([{"text": "One", "needs": "ab"}], "`needs` must be a list of ids"),
        ([task(True)], "id must be text or a whole number"),
        ([task("a", 1.5)], "need must be text or a whole number"),
        *(([task(unfit)], "cannot stand in a run's id") for unfit in ("a/b", "a\nb", "", "a" * 101)),
        ([task("a"), task("b"), task("a")], "Tasks 1 and 3 both have the id 'a'"),
        ([task(2), "Two"], "Tasks 1 and 2 both have the id '2'"),
        ([task("a", "z")], "Task 'a' needs 'z', which is no task's id"),
        ([task("a", "a")], "cycle: task 'a' needs 'a'"),
        ([task("a", "b"), task("b", "c"), task("c", "a")], "'a' needs 'b', which needs 'c', which needs 'a'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_task_is_refused_by_name(given, cause):
    with pytest.raises(InvalidArgument, match=cause):
        checked_tasks(given)


def test_the_next_task_is_the_first_listed_whose_needs_are_done():
    tasks = checked_tasks([task("a", "c"), task("b"), task("c"), task("d"), task("e", "a")])
    assert [spec.id for spec in in_order(tasks)] == ["b", "c", "a", "d", "e"]


def test_the_longest_chain_of_needs_is_put_in_order():
    tasks = checked_tasks([*(task(number, number + 1) for number in range(1, sizes.TASKS)), task(sizes.TASKS)])
    assert in_order(tasks) == tasks[::-1]
