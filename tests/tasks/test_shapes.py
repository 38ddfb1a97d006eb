"""Backlogs as particular tools and habits shape them."""

import json

import pytest

from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks.file import read_tasks


def lines(*records):
    return "\n".join(json.dumps({"title": record["id"], **record}) for record in records)


def link(kind, target):
    return [{"depends_on_id": target, "type": kind}]


def summary(reading):
    """Each task's first line, and after `<` the ids that it needs."""
    return [" < ".join([task.text.split("\n")[0], *task.needs]) for task in reading.tasks]


CARD = "---\nid: {}\ntitle: {}\nstatus: {}\n{}---\n## Acceptance criteria\n- [ ] It is quick\n- [ ] It is right\n"
ROADMAP = "# All\n- [ ] Phase 1: Beds\n- [ ] Phase 2: Crops\n# Phase 1: Beds\n- [ ] Dig\n# Phase 10\n- [ ] Sow\n"
READS = {
    "keywords.org": (
        "* Garden\n** TODO Dig\nDeep.\n** DONE Plan\n** NEXT [#A] Weed\n* Notes\nWet.",
        ["[#A] Weed", "Dig"],
    ),
    "own.org": ("#+TODO: SOON(s) | GONE\n* SOON Dig\n*** GONE Mark\n* GONE Plan", ["Dig"]),
    "boxes.org": ("* Garden\n- [X] Plan\n- [ ] Dig\n#+begin_src\n- [ ] no\n#+end_src", ["Dig"]),
    "todo.txt": ("Sow @bed\nx Plan\n(B) Dig\n(A) Weed\nReap t:2999-01-01", ["(A) Weed", "(B) Dig", "Sow @bed"]),
    "axis.txt": ("x axis is wrong\nDig", ["x axis is wrong", "Dig"]),
    "legend.md": ("## Status legend\n- [ ] Nobody has it\n## Key features\n- [ ] Dig", ["Dig"]),
    "bare-legend.md": ("- [ ] Not started\n- [x] Complete\n\nWork\n- [ ] Dig", ["Dig"]),
    "marks.md": ("# Legend\n- [-] Cancelled\n- [~] Started\n# Work\n- [-] Pave\n- [~] Dig", ["Dig"]),
    "dated.md": ("- Plan\n  Status: done 2026-05-01 \u2014 at last\n- Dig", ["Dig"]),
    "stamps.yaml": ("- {title: a, closed_at: 1777777777}\n- {title: b, resolved: true}\n- {title: c}", ["c"]),
    "card.md": (CARD.format("G-1", "Dig", "To Do", ""), ["Dig"]),
    "finished-card.md": (CARD.format("G-1", "Dig", "Done", ""), []),
    "criteria.md": ("- [ ] Dig\n\n**Success criteria:**\n- [ ] It drains\n## More\n- [ ] Sow", ["Dig", "Sow"]),
    "optional.md": ("- [x] Dig\n  - [ ]* Rake\n- [x] Sow\n  - [ ] Water", ["Sow"]),
    "status.md": ("## Task 1: Dig\n**Status:** ✅ Done\n- [ ] Deep\n## Task 2: Sow\nStatus: open", ["Task 2: Sow"]),
    "priority.md": ("- Dig\n  - Priority: low\n- Sow (priority: high)", ["Sow (priority: high)", "Dig"]),
    "wrapped": (
        "Ask whether the beds by the north wall get enough sun for\nthe beans.\n\nDig\nsow",
        ["Ask whether the beds by the north wall get enough sun for", "Dig", "sow"],
    ),
    "phases.md": (
        "# Phase 1\n- T1 a\n- T2 [P] b\n- T3 [P] c\n# Phase 2\n- T4 [P] d\n- T5 [P] e\n# Phase 3\n- T6 f",
        ["T1 a", "T2 [P] b < T1", "T3 [P] c < T1", "T4 [P] d < T2 < T3", "T5 [P] e < T2 < T3", "T6 f < T4 < T5"],
    ),
    "words.csv": ("title,priority\na,Low\nb,No priority\nc,🔥 Urgent\nd,P1\ne,Normal", ["c", "d", "e", "a", "b"]),
    "order.csv": ("title,order\na,2\nb,1", ["b", "a"]),
    "archived.csv": ("Title,Status,Archived\na,Todo,Fri May 01 2026\nb,Todo,\nc,Todo,false", ["b", "c"]),
    "completed.csv": ("Title,Completed\na,Fri May 01 2026 09:00:00 GMT+0000 (GMT)\nb,\nc,1 May 2026", ["b"]),
    "t.taskpaper": (
        "Beds:\n\t- Dig\n\tDeep.\n\t- Plan @done(2026-05-01)\n\t\t- Mark\nOld: @done\n\t- Clear\nCrops:\n\t- Sow",
        ["Dig", "Sow"],
    ),
    "tags.txt": ("- Plan @done\n- Explain the @done tag", ["Explain the @done tag"]),
    "ids.md": ("## G-6 - Dig\n- It is clay.\n- It is wet.\n## G-2: Sow\n## UTF-8 notes", ["G-6 - Dig", "G-2: Sow"]),
    "acceptance.md": ("- Dig\n- Acceptance: it drains\n- Acceptance tests: add", ["Dig", "Acceptance tests: add"]),
    "untitled.yaml": ("- {text: '', status: done}\n- {text: Dig}", ["Dig"]),
    "jira.csv": (
        "Summary,Issue key,Status,Status Category,Outward issue link (Blocks)\n"
        "a,G-1,Groomed,To Do,\nb,G-2,Live,Done,\nc,G-3,Open,To Do,G-1",
        ["a < G-3", "c"],
    ),
    "grouped.csv": ("Notes,,When\nid,title,status\n1,a,done\n2,b,open", ["b"]),
    "review.yaml": ("- {title: a, status: review}\n- {title: b, status: pending}", ["b"]),
    "off.yaml": ("- {title: a, skip: true}\n- {title: b, enabled: false}\n- {title: c, skip: false}", ["c"]),
    "labels.yaml": (
        "- {title: a}\n- {title: b, labels: [{name: wontfix}]}\n- {title: c, labels: ['priority: high']}",
        ["c", "a"],
    ),
    "epics.jsonl": (
        lines(
            {"id": "beds", "issue_type": "epic", "dependencies": link("blocks", "dig")},
            {"id": "dig", "dependencies": link("parent-child", "beds")},
            {"id": "crops", "issue_type": "epic", "dependencies": link("blocks", "beds")},
            {"id": "sow", "dependencies": link("parent-child", "crops")},
            {"id": "shed", "issue_type": "epic"},
        ),
        ["dig", "sow < dig", "shed"],
    ),
    "parents.jsonl": (
        lines({"id": "a"}, {"id": "b", "parent": "a"}, {"id": "c", "status": "deferred"}, {"id": "d", "parent": "c"}),
        ["a < b", "b"],
    ),
    "conditions.jsonl": (
        lines(
            {"id": "a", "defer_until": "2001-01-01T00:00:00Z"},
            {"id": "b", "defer_until": "2999-01-01T00:00:00Z"},
            {"id": "c", "dependencies": link("conditional-blocks", "a")},
            {"id": "d", "status": "pinned"},
            {"id": "e", "not_before": "2999/01/15"},
        ),
        ["a"],
    ),
}
REFUSALS = {
    "roadmap.md": (ROADMAP, "line 2, has Phase 1 as a task, and again as the tasks under line 4; pick one"),
    "stories.md": ("# A\n## Exit criteria\n- [ ] a\n# B\n## Exit criteria\n- [ ] b", "line 2, has lists of criteria"),
    "outline.org": ("* Dig\n* Sow", "no headline marked TODO"),
    "priority.csv": ("title,priority\na,Hoch", "line 2, has the priority 'Hoch', which is not known"),
    "order.csv": ("title,order\na,first", "line 2, has 'first' for its place in the order"),
    "comment.json": ('// Mine\n{"tasks": ["a"]}', "line 1, starts with a `//` comment"),
    "field.csv": ("title,Dev status\na,Done", "line 2, has the field 'Dev status', which is not known"),
    "date.yaml": ("- {title: a, not_before: spring}", "has 'spring' for 'not_before'"),
}


@pytest.mark.parametrize("name", READS)
def test_a_shape_gives_its_open_tasks_in_order_with_their_needs(read, name):
    text, tasks = READS[name]
    assert summary(read(name, text)) == tasks


@pytest.mark.parametrize("name", REFUSALS)
def test_a_shape_that_is_not_clear_is_refused_with_the_cause(read, name):
    text, cause = REFUSALS[name]
    with pytest.raises(InvalidArgument, match=cause):
        read(name, text)


def test_a_list_is_picked_by_its_heading_and_its_tasks_keep_their_hashes(read):
    assert summary(read("t.md", ROADMAP, list_name="phase 1")) == ["Dig"]
    text = "# Now\n- [ ] T1 a\n# Then\n- [ ] T2 b (depends on T1)\n# Also\n- [ ] T3 c"
    assert read("t.md", text, list_name="Also").tasks[0].origin == read("t.md", text).tasks[2].origin
    with pytest.raises(InvalidArgument, match="needs 'T1', which is open and not in the chosen list"):
        read("t.md", text, list_name="Then")
    with pytest.raises(InvalidArgument, match="its headings are: 'Now', 'Then', 'Also'"):
        read("t.md", text, list_name="Never")


def test_a_list_is_picked_by_its_key_and_the_same_words_in_another_are_another_task(read):
    text = "main: {tasks: [a], labels: [x]}\nside: {tasks: [a, b]}"
    main, side = (read("t.yaml", text, list_name=name) for name in ("main", "side"))
    assert (summary(main), summary(side)) == (["a"], ["a", "b"])
    assert main.tasks[0].origin != side.tasks[0].origin
    with pytest.raises(InvalidArgument, match="has no list 'other'"):
        read("t.yaml", text, list_name="other")
    with pytest.raises(InvalidArgument, match="is one list"):
        read("t.csv", "title\na", list_name="main")


@pytest.mark.parametrize("name", ["keywords.org", "todo.txt", "t.taskpaper"])
def test_no_break_spaces_hide_no_mark(read, name):
    text, tasks = READS[name]
    assert [task.replace("\xa0", " ") for task in summary(read(name, text.replace(" ", "\xa0")))] == tasks


def test_notes_and_nested_issues_stay_with_their_task(read):
    assert read("t.taskpaper", "Beds:\n\t- Dig\n\tDeep.\nCrops:").tasks[0].text == "Dig\nDeep."
    assert read("t.yaml", "epics:\n- {title: Beds, issues: [{title: Dig}]}").tasks[0].text.endswith("- [ ] Dig")


def test_a_folder_has_a_task_in_each_file(tmp_path):
    files = {
        "task-10 - Sow.md": CARD.format("TASK-10", "Sow", "To Do", "dependencies: [task-2, task-1]\n"),
        "task-2 - Dig.md": CARD.format("TASK-2", "Dig", "In Progress", ""),
        "task-1 - Plan.md": CARD.format("TASK-1", "Plan", "Done", ""),
        "water.md": "# Water\nPriority: high\n\nEach day.",
        "weed.md": "# Weed\n**Status:** Done",
        "yield.json": '{"title": "Reap", "needs": ["water"]}',
        "README.md": "# About",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "archive").mkdir()
    reading = read_tasks(tmp_path)
    assert summary(reading) == ["Water", "Dig", "Sow < TASK-2", "Reap < water"]
    assert "- [ ] It is quick" in reading.tasks[1].text
    assert {part.file for part in reading.left_out} == {"README.md", "archive", "task-1 - Plan.md", "weed.md"}
    (tmp_path / "weed.md").write_text("# Weed\nStatus: Hecho")
    with pytest.raises(InvalidArgument, match=r"weed\.md, line 1, has the status 'Hecho'"):
        read_tasks(tmp_path)
