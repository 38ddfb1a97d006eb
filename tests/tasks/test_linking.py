import pytest

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument

NEEDS = {
    "ids in the usual dress": (
        "- **T001** a\n- T002: b\n- 2.1 c\n- US-7 d\n- 5 tests fail",
        {"T001": "", "T002": "", "2.1": "", "US-7": "", "5": ""},
    ),
    "numbers that start again are no ids": ("- [ ] 7. a\n# Next\n- [ ] 7. b", {"1": "", "2": ""}),
    "a list's numbers are ids": ("1. [x] a\n2. [ ] b\n3. [ ] c (depends on 1, 2)", {"2": "", "3": "2"}),
    "a number that is taken gets a suffix": ("- 2. a\n- b", {"2": "", "2-2": ""}),
    "needs among other words": (
        "- T1 a\n- T2 b\n- T3 c (Depends on `T1`, and on T2 landing first; see 4.4)",
        {"T1": "", "T2": "", "T3": "T1 T2"},
    ),
    "a range of needs": (
        "- T1 a\n- T2 b\n- T3 c\n- T4 d (depends on T1-T3)",
        {"T1": "", "T2": "", "T3": "", "T4": "T1 T2 T3"},
    ),
    "a capital after an id": ("- T1 a\n- T1A b\n- T2 c (depends on T1A)", {"T1": "", "T1A": "", "T2": "T1A"}),
    "no-break spaces": ("- T1 a\n- T2\xa0b\xa0(depends\xa0on\xa0T1)", {"T1": "", "T2": "T1"}),
    "each need called a task": ("1. a\n2. b\n3. c (depends on Task 1 and Task 2)", {"1": "", "2": "", "3": "1 2"}),
    "a line of needs in a section": (
        "## Task 1\nDependencies: none\n## Task 2\n**Depends on:** Task 1.\n"
        "## Task 3\n* **Dependencies**: Task 1 (the model), Task 2",
        {"1": "", "2": "1", "3": "1 2"},
    ),
    "a line of needs under an item": ("- [ ] 1.1 a\n- [ ] 1.2 b\n  - _Blocked by: 1.1_", {"1.1": "", "1.2": "1.1"}),
    "a line of needs that names no task": ("- a\n  - Dependencies: Python 3.11, 2 servers", {"1": ""}),
    "a clause that names no task": ("- a (depends on Python 3.11)\n- b (depends on 2 people)", {"1": "", "2": ""}),
    "a need of a subtask is one of its task": (
        "- [ ] 1. a\n  - [ ] 1.1 b\n  - [ ] 1.2 c (depends on 1.1)\n- [ ] 2. d\n  - [ ] 2.1 e (depends on 1.2)",
        {"1": "", "2": "1"},
    ),
    "a name that starts another task": (
        "- B1 a (depends on B2)\n- B2 b\n- c\n  Depends on: B1",
        {"1": "2", "2": "", "3": "1"},
    ),
    "a name that starts none": (
        "- a (depends on S3)\n- b (depends on #90)\n- c (depends on issue #1)",
        {"1": "", "2": "", "3": ""},
    ),
    "a name that starts two": ("- P1 a\n- P1 b\n- c (depends on P1)", {"1": "", "2": "", "3": ""}),
    "a number after a hash": (
        "1. a\n2. b (depends on #1)\n3. #70 c\n4. d (depends on #70)",
        {"1": "", "2": "1", "3": "", "4": "3"},
    ),
    "parallel marks": (
        "- T1 a\n- T2 [P] b\n- T3 [P] c\n- T4 d\n- T5 e",
        {"T1": "", "T2": "T1", "T3": "T1", "T4": "T1 T2 T3", "T5": "T4"},
    ),
    "open work before a finished task is still waited for": (
        "- [ ] T1 a\n- [x] T2 b\n- [ ] T3 [P] c\n- [ ] T4 d",
        {"T1": "", "T3": "", "T4": "T1 T3"},
    ),
    "a parallel mark in a legend orders nothing": ("- [P] is parallel\n# A\n- [ ] a\n- [ ] b", {"1": "", "2": ""}),
}


@pytest.mark.parametrize("name", NEEDS)
def test_marks_give_ids_and_needs(read, name):
    text, needs = NEEDS[name]
    assert {task.id: " ".join(sorted(task.needs)) for task in read("t.md", text).tasks} == needs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- T1 a\n- T1 b", "line 2, repeats the id 'T1' of line 1"),
        ("- 2.1 a\n- 2.1 b\n- c (depends on 2.1)", "line 2, repeats the id '2.1'"),
        ("- T1 a\n- T2 b (depends on T9)", "line 2, needs 'T9', which is no task's id"),
        ("- T1 a (depends on T2)\n- T2 b (depends on T1)", "cycle: task 'T1' needs 'T2', which needs 'T1'"),
        ("- A1 a (depends on A2)\n- A2 b (depends on A1)", "cycle"),
        ("- A1 a\n- A2 b (depends on A9)", "line 2, needs 'A9', which is no task's id"),
        ("- a\n- b (depends on #1)", "line 2, needs #1, which may be a task or an issue; write `task 1`"),
        ("- T1 a (depends on T1)", "cycle: task 'T1' needs 'T1'"),
    ],
)
def test_a_repeated_id_an_unknown_need_or_a_cycle_is_refused_by_name(read, text, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read("t.md", text)


def test_tasks_given_first_leave_the_files_ids_and_needs_alone(read):
    tasks = read("t.md", "1. a\n2. b (depends on 1)\n- c", first=["Mine"]).tasks
    assert [(task.id, task.needs) for task in tasks] == [("1-2", ()), ("1", ()), ("2", ("1",)), ("4", ())]


def test_the_needs_that_parallel_marks_imply_grow_only_with_the_file(read):
    tasks = read("t.txt", "[P] a\nb\n" * (sizes.TASKS // 20)).tasks
    assert sum(len(task.needs) for task in tasks) < 2 * len(tasks)


def test_a_record_may_name_its_need_in_its_notes(read):
    text = "id,title,notes\nOP-1,Dig,\nOP-2,Sow,Depends on OP-1\nOP-3,Reap,It depends on the weather"
    reading = read("t.csv", text)
    assert [task.needs for task in reading.tasks] == [(), ("OP-1",), ()]
    assert reading.unread_fields == ("the need in line 4 (it names no task's id)",)
