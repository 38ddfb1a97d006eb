import random

import pytest

from phasegate.contract.exceptions import InvalidArgument

READS = {
    "any mark but a tick is open": ("- [~] a\n- [-] b\n- [/] c\n- [ x] d\n- [✔️] e\n- [] f", ["a", "b", "c", "f"]),
    "a label is not a box": ("- [P] a\n- [1] b\n- [x](url) c", ["[P] a", "[1] b", "[x](url) c"]),
    "spaces round a box may be missing": ("-[ ] a\n- [x]b\n1.[ ] c", ["a", "c"]),
    "a struck-out or check-marked item is done": ("- [ ] ~~a~~\n- ✅ b\n- c", ["c"]),
    "a change of bullet starts no list of notes": ("- [ ] a\n* b\n• c", ["a", "b", "c"]),
    "two spaces nest under a number": ("1. a\n  - b\n2. c", ["a\n- b", "c"]),
    "a whole list may be indented": ("Plan\n\n    - a\n    - b", ["a", "b"]),
    "a list may be indented right under a plain line": ("Plan:\n\t- a\n\t- b", ["a", "b"]),
    "a fence at the margin belongs to its item": ("- a\n```\n- b\n```\n- c", ["a\n```\n- b\n```", "c"]),
    "a comment in a fence stays": ("- a\n  ```\n  <!-- b -->\n  ```", ["a\n```\n<!-- b -->\n```"]),
    "a comment before the words goes": ("- <!-- id:1 --> a\n- b", ["a", "b"]),
    "a tag hides no list": ("<details>\n- [ ] a <b>\n\n</details>", ["a <b>"]),
    "a table beside a checklist is notes": ("| a | b |\n|-|-|\n\n- [ ] c", ["c"]),
    "a closed heading holds its subheadings": ("## ✅ Done (May)\n### API\n- a\n## Next\n- b", ["b"]),
    "an open heading ends a closed one": ("# Done\n- a\n## To do\n- b", ["b"]),
    "a plain line can be a closed heading": ("**Won't fix:**\n- a\n\nThe rest\n- b", ["b"]),
    "a heading that only mentions done is open": ("## Definition of done\n- a", ["a"]),
    "a section runs to the next heading of its level": (
        "# Plan\n- note\n## Task 1: a\nWhy.\n\n### Files\n- x\n\n---\n## Task 2: b\n- [x] y\n## Task 3: c ✅\n## End",
        ["Task 1: a\nWhy.\n\n### Files\n- x"],
    ),
    "a section may have its own box": ("### [x] T001 a\n### [ ] T002 b\n- [x] c", ["T002 b\n- [x] c"]),
    "a heading with a box is a task": ("- [x] a\n## [ ] b\nWhy.", ["b\nWhy."]),
    "a box outside the sections is a task": ("## Task 1: a\n## Also\n- [ ] b", ["Task 1: a", "b"]),
}
REFUSALS = {
    "a box in a quotation": ("- [ ] a\n\n> - [ ] b", "line 3, has an open box that is not in a list"),
    "a box in a table": ("- [x] a\n\n| b | [ ] |", "line 3, has an open box"),
    "a table beside a plain list": ("| a | b |\n\n- c", "line 1: a list of 1 item and a table"),
    "nesting that the parser would skip": ("".join("  " * n + "- a\n" for n in range(40)), "line 33, is nested deeper"),
}


@pytest.mark.parametrize("name", READS)
def test_markdown_gives_its_open_tasks(read, name):
    text, tasks = READS[name]
    assert [task.text for task in read("t.md", text).tasks] == tasks


@pytest.mark.parametrize("name", REFUSALS)
def test_markdown_that_could_hide_open_work_is_refused(read, name):
    text, cause = REFUSALS[name]
    with pytest.raises(InvalidArgument, match=cause):
        read("t.md", text)


def test_outside_markdown_a_line_that_ends_in_a_colon_introduces_a_list(read):
    assert [task.text for task in read("t.txt", "# Plan\nTonight\n- a\nLater:\n  - b\nDone:\n- c").tasks] == ["a", "b"]


def test_what_is_left_out_is_given_with_its_line_and_the_reason(read):
    reading = read("t.md", "Hello\n- [x] a\n  why\n- [ ] b\n## Notes\n- c\n## Won't do\n- [ ] d\n<!-- e -->")
    assert [(part.line, part.reason) for part in reading.left_out] == [
        (1, "prose"),
        (2, "done"),
        (5, "a heading"),
        (6, "notes: a list with no boxes"),
        (7, "a heading"),
        (8, 'under the heading "Won\'t do"'),
        (9, "a comment"),
    ]
    assert reading.amount_left_out == "8 lines"


@pytest.mark.parametrize("name", ["t.md", "t.txt"])
def test_an_open_box_is_in_exactly_one_task_whatever_surrounds_it(read, name):
    shapes = ["- [ ] {}", "  - [ ] {}", "3. [ ] {}", "[ ] {}", "\t* [ ] {}", "> - [ ] {}", "- [x] done", "- note"]
    shapes += ["", "", "Words:", "## Part", "### Task 1", "---", "<p>", "<!-- c -->", "```\ncode\n```"]
    chance, accepted = random.Random(1), 0
    for _ in range(300):
        text = "\n".join(shape.format(f"w{n}.") for n, shape in enumerate(chance.choices(shapes, k=7)))
        try:
            taken = "\n".join(task.text for task in read(name, text).tasks)
        except InvalidArgument:
            continue
        accepted += 1
        assert [taken.count(f"w{n}.") for n in range(7)] == [text.count(f"w{n}.") for n in range(7)], text
    assert accepted > 100
