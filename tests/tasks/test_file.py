import json
from pathlib import Path

import pytest
import yaml

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks.file import read_tasks

from support import cli

CASES = yaml.safe_load((Path(__file__).parents[1] / "cases" / "tasks.yaml").read_text(encoding="utf-8"))
TWO = ["Fix the café page", "Add tests"]
READS = {
    "lines.txt": ("\nFix the café page  \n\n# later\nAdd tests", TWO),
    "introduced.txt": ("To do:\nFix the café page\nAdd tests\n", TWO),
    "underlined.txt": ("Tonight\n=======\nFix the café page\n\n---\nAdd tests\n", TWO),
    "issues.txt": (
        "#12 crashes\n[api] Add limits\n-1 is wrong",
        ["#12 crashes", "[api] Add limits", "-1 is wrong"],
    ),
    "titled.txt": ("Tonight\n  - Fix the café page\n  - Add tests\n", TWO),
    "boxes.txt": ("[x] Old\n[ ] Fix the café page\n[] Add tests\n", TWO),
    "numbered.md": (
        "# Plan\n\nSome words.\nMore words.\n\n1. Fix the café page\n2) Add tests\n\nThe end.\n",
        TWO,
    ),
    "checklist.md": (
        "- [X] Old\n  why\n* [ ] Fix the café page\n## Next\n+ [ ] Add tests\n- ~~Gone~~\n- [ ]\n",
        TWO,
    ),
    "front.md": (
        "---\ntags:\n- a\n---\n<!--\n- Not this\n-->\n- Fix the café page <!-- x -->\n- Add tests\n",
        TWO,
    ),
    "nested.md": (
        "- One\n  - a\n    - b\n\n  More.\n- Two\nruns on\n",
        ["One\n- a\n  - b\n\nMore.", "Two\nruns on"],
    ),
    "groups.md": ("- Done\n\t- [x] a\n- Open\n\t- [x] a\n\t- [ ] b\n", ["Open\n- [x] a\n- [ ] b"]),
    "half.md": ("- a\n- [x] b\n  - [ ] c\n", ["a", "b\n- [ ] c"]),
    "ticked.md": ("- [x] a\n- [x] b\n", []),
    "fenced.md": ("```\n- no\n```\n- Run\n  ```\n  # it\n  ```\n", ["Run\n```\n# it\n```"]),
    "pasted.md": ("-\xa0[\xa0]\xa0Fix the café page\n\x1b[32m- [ ] Add tests\x1b[0m\n", TWO),
    "list.json": (json.dumps(TWO, indent="\t"), TWO),
    "json.txt": (json.dumps({"tasks": TWO}), TWO),
    "keyed.yaml": ("tasks:\n  - task: Fix the café page  # soon\n  - |\n    Add tests\n", TWO),
    "traps.yml": (
        "- Fix: the thing\n- Close #12 too\n- no\n- 1.10\n",
        ["Fix: the thing", "Close #12 too", "no", "1.10"],
    ),
}
REFUSALS = {
    "empty.txt": ("\n# Title\n", "holds no tasks"),
    "empty.json": ("[]", "holds no tasks"),
    "mixed.txt": ("- a\n- b\nc\n", "line 3: 'c' has no bullet"),
    "table.md": ("# T\n| Task | Who |\n", "line 2: a table"),
    "fence.md": ("- a\n```\n- b\n", "line 2, opens a code fence"),
    "comment.md": ("- a\n<!-- x\n- b\n", "line 2, opens a comment"),
    "cut.txt": ('["a",\n"b', "line 2, is not valid YAML or JSON"),
    "objects.yaml": ("- a\n- owner: b\n  done: true\n", "line 2, has a record with no title"),
    "lists.yaml": ("- a\n- [b, c]\n", "line 2, has an item that is a list"),
    "vast.md": ("- a\n" * 200_000, "limit of 100,000 lines"),
    "blank.json": ('["a",\n" "]', "line 2, has an empty item"),
    "mapping.yaml": ("a: b\n", "holds no list"),
    "many.txt": ("a\n" * (sizes.TASKS + 1), "limit of 10,000 tasks"),
    "many.json": (json.dumps(["a"] * (sizes.TASKS + 1)), "limit of 10,000 tasks"),
    "many.yaml": ("- a\n" * (sizes.TASKS + 1), "limit of 10,000 tasks"),
}


def texts_in(path):
    return [task.text for task in read_tasks(path).tasks]


@pytest.mark.parametrize("name", READS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_gives_its_open_tasks_however_it_was_saved(tmp_path, name, encoding, newline):
    text, tasks = READS[name]
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert texts_in(tmp_path / name) == tasks


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_each_kind_of_backlog_is_read_as_its_author_meant(read, case):
    if case["tasks"] == "refused":
        with pytest.raises(InvalidArgument, match=case["file"]):
            read(case["file"], case["text"])
        return
    tasks = read(case["file"], case["text"]).tasks
    assert len(tasks) == len(case["tasks"])
    for task, words in zip(tasks, case["tasks"], strict=True):
        assert words in task.text
        assert not [banned for banned in case.get("never", ()) if banned in task.text]
    assert {task.id: list(task.needs) for task in tasks if task.needs} == case.get("needs", {})


@pytest.mark.parametrize("name", REFUSALS)
def test_an_unclear_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    text, cause = REFUSALS[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidArgument, match=cause) as refusal:
        read_tasks(tmp_path / name)
    assert name in refusal.value.message
    assert refusal.value.recovery


def test_ticked_tasks_do_not_count_towards_the_limit(tmp_path):
    (tmp_path / "t.md").write_text("- [x] a\n- [ ] b\n" * sizes.TASKS)
    assert texts_in(tmp_path / "t.md") == ["b"] * sizes.TASKS


@pytest.mark.parametrize(("data", "cause"), [(b"a\ncaf\xe9", "line 2, is not UTF-8"), (b"PK\3\4\0\0\0", "not a text")])
def test_a_file_that_is_not_text_is_refused(tmp_path, data, cause):
    (tmp_path / "t.txt").write_bytes(data)
    with pytest.raises(InvalidArgument, match=cause):
        read_tasks(tmp_path / "t.txt")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InvalidArgument, match="cannot be read: No such file"):
        read_tasks(tmp_path / "t.txt")


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("Fix a\nFix b\n---\nFix c", ["Fix a", "Fix b", "Fix c"]),
        ("Fix login\n404. page is blank", ["Fix login", "404. page is blank"]),
    ],
)
def test_a_plain_task_is_not_taken_for_a_title(tmp_path, text, tasks):
    (tmp_path / "tasks.txt").write_text(text)
    assert texts_in(tmp_path / "tasks.txt") == tasks


@pytest.mark.parametrize(
    "vast",
    [
        "tasks:\n" + "    - a\n" * 200_000,
        "tasks: [" + "a, " * 200_000 + "a]\n",
        "".join(f"k{number}: a\n" for number in range(100_000)),
    ],
    ids=["an indented list", "a list on one line", "a mapping"],
)
def test_a_vast_yaml_file_is_refused_before_its_end_is_read(tmp_path, vast):
    (tmp_path / "t.yaml").write_text(vast + "last: *undefined\n")
    with pytest.raises(InvalidArgument, match="more than the limit of") as refusal:
        read_tasks(tmp_path / "t.yaml")
    assert refusal.value.recovery == "Split it between several runs."


def test_the_listing_shows_an_id_once(tmp_path):
    (tmp_path / "t.md").write_text("- [ ] 3. Add the page\n- [ ] T7: Ship it")
    assert cli("tasks", tmp_path / "t.md").stdout.splitlines()[1:] == ["  3   Add the page", "  T7  Ship it"]
