import json

import pytest

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec

PAIR = (TaskSpec("Add logout", "2"), TaskSpec("Add help, in café", "3", ("2",)))
SHEET = 'ID,Title,Status,Depends on\n1,Add login,Done,\n2,Add logout,To Do,1\n3,"Add help, in café",In progress,1 2\n'
ROWS = [
    {"id": 1, "title": "Add login", "done": True},
    {"id": 2, "title": "Add logout", "done": False, "needs": [1]},
    {"id": 3, "title": "Add help, in café", "needs": "1, 2"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "commas.csv": SHEET,
    "tabs.tsv": SHEET.replace(",", "\t").replace("\t in", ", in"),
    "semicolons.csv": "sep=;\nDescription\n;;;\n" + SHEET.replace(",", ";").replace("; in", ", in"),
    "sheet.txt": SHEET,
    "floats.csv": '#,Task,Done?,After\n1.0,Add login,TRUE\n2.0,Add logout,,-\n3.0,"Add help, in café",FALSE,#2',
    "rows.json": json.dumps(ROWS),
    "keyed.json": json.dumps({"name": "shop", "tags": ["web"], "work": ROWS}),
    "rows.jsonl": LINES,
    "lines.json": LINES,
    "rows.yaml": "todo:\n- {id: 2, text: Add logout}\n- id: 3\n  task: Add help, in café\n  depends_on: 2\ndone: [a]",
}
REFUSALS = {
    "status.csv": ("title,status\na,open\nb,Hecho", "line 3, has the status 'Hecho'"),
    "both.yaml": ("- {title: a, done: true, status: open}", "line 1, has a record that one field calls done"),
    "wide.csv": ("title,status\na, b,open", "line 2, has more cells than the header"),
    "headless.csv": ("1,Task,done\n2,Bug,open", "line 1, has several columns, and no header"),
    "quote.csv": ('title,status\n"a,open\nb,open', "line 2, is not valid CSV"),
    "slash.yaml": ("- {id: a/b, title: c}", "line 1, has the id 'a/b'"),
    "later.yaml": ("- {id: a, title: b, status: deferred}\n- {title: c, needs: a}", "line 2, needs 'a', which is put"),
    "tags.yaml": ("main: {tasks: [a]}\nside: {tasks: [b]}", "line 2, has open tasks under both `main.tasks` and"),
    "issue.json": ('{"title": "a", "labels": [{"name": "bug"}]}', "holds no list"),
    "cut.jsonl": ('{"title": "a"}\n{"title": ', "line 2, is not valid JSON Lines"),
    "twice.jsonl": ('{"title": "a", "title": "b"}', "line 1, has the duplicate key 'title'"),
    "deep.jsonl": ("[" * 50_000 + "]" * 50_000, "line 1, is nested deeper"),
}


@pytest.mark.parametrize("name", FORMS)
def test_records_read_the_same_in_every_form(read, name):
    assert read(name, FORMS[name]).tasks == PAIR


@pytest.mark.parametrize("name", REFUSALS)
def test_an_ambiguous_record_is_refused_with_its_line(read, name):
    text, cause = REFUSALS[name]
    with pytest.raises(InvalidArgument, match=cause):
        read(name, text)


def test_a_single_column_needs_no_header(read):
    assert [task.text for task in read("t.csv", 'Add login\n"Add a, b"').tasks] == ["Add login", "Add a, b"]


def test_a_numeric_priority_orders_records_lowest_first(read):
    tasks = read("t.csv", "title,priority\na,\nb,1.00E+01\nc,2\nd,0\ne,2").tasks
    assert [task.text for task in tasks] == ["d", "c", "e", "b", "a"]


def test_task_master_gives_a_task_with_its_details_and_subtasks(read):
    steps = [{"id": 1, "title": "Table", "status": "done"}, {"id": 2, "title": "Index", "status": "pending"}]
    tasks = [
        {"id": 1, "title": "Store", "details": "Use SQL.", "testStrategy": "Query it.", "subtasks": steps},
        {"id": 2, "title": "Search", "status": "in-progress", "dependencies": ["1.2"], "complexity": 3},
        {"id": 3, "title": "Forum", "status": "cancelled"},
        {"id": 4, "title": "Help", "status": "done", "subtasks": steps},
    ]
    reading = read("tasks.json", json.dumps({"old": {"tasks": tasks[2:]}, "master": {"tasks": tasks}}))
    assert reading.tasks == (
        TaskSpec("Store\n\nUse SQL.\n\nAcceptance criteria:\nQuery it.\n\nSubtasks:\n- [x] Table\n- [ ] Index", "1"),
        TaskSpec("Search", "2", ("1",)),
    )
    reasons = {"another list", "its status is 'cancelled'", "done, though a subtask is open"}
    assert {part.reason for part in reading.left_out} == reasons
    assert reading.unread_fields == ("complexity",)


def test_of_the_links_in_beads_only_blocks_is_a_need(read):
    links = [{"issue_id": "c", "depends_on_id": to, "type": kind} for to, kind in (("a", "blocks"), ("b", "related"))]
    records = [{"id": "a", "title": "A"}, {"id": "b", "title": "B"}, {"id": "c", "title": "C", "dependencies": links}]
    assert read("issues.jsonl", "\n".join(map(json.dumps, records))).tasks[2].needs == ("a",)


def test_github_issues_go_by_their_number_and_keep_any_character(read):
    issues = [
        {"id": "I_k/1", "number": 7, "title": "Crash", "body": "a\r\nb\x85\x7f\u2028c", "closedAt": None},
        {"id": "I_k/2", "number": 8, "title": "Old", "closedAt": "2025-01-02T03:04:05Z"},
        {"id": "I_k/3", "number": 9, "title": "Older", "state": "CLOSED"},
    ]
    tasks = read("issues.json", json.dumps(issues, ensure_ascii=False)).tasks
    assert tasks == (TaskSpec("Crash\n\na\nb\x85\x7f\u2028c", "7"),)


def test_a_hash_in_a_yaml_title_is_kept_and_a_comment_is_not(read):
    tasks = read("t.yaml", "- title: Close #12 # soon\n  status: open #really\n").tasks
    assert tasks == (TaskSpec("Close #12", "1"),)


def test_an_open_subtasks_need_of_another_task_is_its_holders_need(read):
    parts = [{"id": 1, "title": "p", "status": "done", "dependencies": ["2.1"]}]
    parts += [{"id": 2, "title": "q", "dependencies": [1, "3.1"]}, {"id": 3, "title": "r", "dependencies": [2, "4.2"]}]
    records = [{"id": n, "title": "Other", "subtasks": [{"id": 1, "title": "o"}]} for n in (1, 2, 3)]
    tasks = read("tasks.json", json.dumps([*records, {"id": 4, "title": "Last", "subtasks": parts}])).tasks
    assert tasks[3].needs == ("3",)


def test_a_priority_whose_comma_may_mark_thousands_is_refused(read):
    assert [task.text for task in read("t.csv", "Title;Priority\nLate;2,5\nSoon;1,25").tasks] == ["Soon", "Late"]
    with pytest.raises(InvalidArgument, match="line 3, has the priority 1,000, whose comma"):
        read("t.csv", "Title;Priority\nSoon;2\nLate;1,000")
