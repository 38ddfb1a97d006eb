"""The shapes that a JSON, YAML or CSV backlog may have round its records."""

import pytest

from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks.file import read_tasks

# In each, the open tasks are `Dig` and then `Sow`.
READS = {
    "one key.yml": "garden:\n- Dig\n- Sow",
    "any key.yml": "team: [{login: bo}]\nwork: [{title: Dig}, {title: Sow}]",
    "titled.yml": "title: Garden\nwork: [{title: Dig, status: open}, {title: Sow, status: open}]",
    "open holder.yml": "june: {status: active, items: [{title: Dig}, {title: Sow}]}",
    "groups.yml": "- {area: new, todos: []}\n- {area: beds, todos: [Dig, Sow]}\n- {area: Done, todos: [Weed]}",
    "board.yml": "columns:\n- {name: To do, cards: [Dig]}\n- {name: Doing, tasks: [Sow]}\n- {name: Done, tasks: [x]}",
    "by status.yml": "- {status: done, items: [Weed]}\n- {status: open, items: [Dig, Sow]}",
    "by priority.yml": "- {priority: low, tasks: [Sow]}\n- {priority: high, tasks: [Dig]}",
    "nested.yml": "- {name: Garden, items: [{name: Beds, items: [{title: Dig}, {title: Sow}]}]}",
    "numbered groups.yml": "- {phase: 2, tasks: [Sow]}\n- {phase: 1, tasks: [Dig]}",
    "keys.yml": "tasks:\n  T1: {title: Dig}\n  T2: {title: Sow, needs: [T1]}\n  T3: {title: Weed, status: done}",
    "closed holder.yml": "may: {status: done, tasks: [Weed]}\njune: {status: active, tasks: [Dig, Sow]}",
    "ticked.yml": "- Weed: done\n- Dig\n- done: Rake\n- Sow",
    "records as documents.yml": "---\ntitle: Dig\n---\ntitle: Sow\n",
    "lists as documents.yml": "- Dig\n---\n- Sow\n",
    "front matter.yml": "---\ntitle: Garden\n---\n- Dig\n- Sow\n",
    "ids beside.yml": "tasks: [{id: A, title: Dig}, {title: Sow}]\nsprints: [{name: Week one, tasks: [A]}]",
    "notes beside.yml": "tasks: [Dig, Sow]\nnotes: [The soil is clay]",
    "behavior.yml": "- {id: 1, behavior: Dig}\n- {id: 2, behavior: Sow}",
    "wrapped.yml": "issues:\n- {key: G-1, fields: {summary: Dig, status: {name: To Do}}}\n"
    "- {key: G-2, fields: {summary: Weed, status: {name: Done}}}\n- {key: G-3, fields: {summary: Sow}}",
    "item.csv": "Item,Status\nDig,open\nWeed,done\nSow,open",
    "lone column.csv": "Idea\nDig\nSow",
    "issue as id.csv": "Issue,Problem,Waits on\n#1,Dig,\n#2,Sow,#1",
    "feature as area.csv": "Feature,Task\nBeds,Dig\nBeds,Sow",
    "sprint.csv": "Title,Priority,Sprint\nSow,High,Garden Sprint 10\nDig,Low,Garden Sprint 9",
    "milestone.yml": "- {title: Sow, milestone: {title: v1.10}}\n- {title: Dig, milestone: {title: v1.9}}",
    "no phase.csv": "Title,Phase\nDig,MVP\nSow,2",
    "ranked.csv": "Title,Phase,Order\nSow,1,2\nDig,1,1",
    "epics.jsonl": '{"id": "b", "title": "Phase 10: Crops", "type": "epic"}\n{"title": "Sow", "parent": "b"}\n'
    '{"id": "a", "title": "Phase 2: Beds", "type": "epic"}\n{"title": "Dig", "parent": "a"}',
}
SEVERAL = {
    "terms": "soon: {tasks: [Dig]}\nlater: {tasks: [Sow]}\ndone: {tasks: [Weed]}",
    "column": "tasks: [Dig deep]\nin_progress: [Sow beans]",
    "texts": "tasks: [{title: Dig}]\nknown_bugs: [Sow beans]",
    "sprints": "epics: [{title: Dig}]\nsprints: [{title: Sow, tasks: [Buy seed]}]",
    "documents": "name: Beds\ntasks: [Dig]\n---\nname: Crops\ntasks: [Sow]",
    "other title": "tasks: [{title: Dig}]\nbugs: [{id: B, bug: Sow}]",
    "only notes": "goals: [Dig]\nnotes: [Sow]",
    "unnamed": "beds: [Dig]\ncrops: [Sow]",
    "keys": "todo:\n  A: {title: Dig}\ndoing:\n  B: {title: Sow}",
}
REFUSALS = {
    "one of much.yml": ("name: Garden\nbeds: [Dig]", "if `beds` lists them, pick it with --list"),
    "three.yml": ("a: {tasks: [x]}\nb: {tasks: [y]}\nc: {tasks: [z]}", "`a.tasks`, `b.tasks` and `c.tasks`"),
    "faulty rival.yml": ("tasks: [Dig]\nbugs: [{title: Sow, status: odd}]", "may have open tasks under both"),
    "one task.yml": ("title: Dig\ncomments: [{body: Soon}]", "if it is one task, put it in a list"),
    "bold.yml": ("- *Dig* deep", "line 1, .* quote text that starts with '.'; or, .* name the file `.md`"),
    "no dash.yml": ("- title: Dig\n  title: Sow", "line 2, .* start a new item with `- `"),
    "doubt.yml": ("- {area: Done in May, todos: [Dig]}", "the group 'Done in May', which may be done"),
    "two in a group.yml": ("- {area: Beds, todos: [Dig], issues: [Sow]}", "under both 'todos' and 'issues'"),
    "unknown group.yml": ("- {area: Beds, jobs: [Dig the long bed]}", "if 'jobs' lists tasks, rename it `tasks`"),
    "board.json": ('{"cards": [{"name": "Dig", "closed": false, "idList": "5f"}]}', "has the field 'idList'"),
    "form.csv": ("Title,Status\nDig, deep\nSow, then water,open", r"line 3, has more cells .* \(3 for 2\)"),
    "headless.csv": ("Dig,Bug,Done\nSow,Feature,Open", "no title"),
    "control.yml": ("- title: Dig\n- title: S\x19ow", r"line 2, .* U\+0019; remove that\."),
    "outline.yml": ("Garden\n- Beds\n  - Dig: deep", "line 3, is not valid .* name the file `.md`"),
    "prose.yml": ("Dig the beds.\nThen sow.", "is one text, .* name the file `.md`"),
    "indented.yml": ("- title: Dig\n- title: Sow\n id: 2", r"line 3, .*; check the indentation, [a-z, ]+\."),
}


def titles(reading):
    return [task.text.split()[0] for task in reading.tasks]


@pytest.mark.parametrize("name", READS)
def test_a_known_shape_is_read(read, name):
    assert [task.text for task in read(name, READS[name]).tasks] == ["Dig", "Sow"]


@pytest.mark.parametrize("name", SEVERAL)
def test_a_second_list_of_work_is_asked_about_and_all_can_be_taken(read, name):
    with pytest.raises(InvalidArgument, match="take them all with `--list all`"):
        read("t.yml", SEVERAL[name])
    assert titles(read("t.yml", SEVERAL[name], list_name="all")) == ["Dig", "Sow"]


@pytest.mark.parametrize("name", REFUSALS)
def test_another_shape_is_refused_with_what_was_seen(read, name):
    text, cause = REFUSALS[name]
    with pytest.raises(InvalidArgument, match=cause):
        read(name, text)


def test_a_file_whose_only_list_is_done_has_no_open_task(read):
    assert [task.text for task in read("t.yml", "todo:\ndone: [Dig]").done] == ["Dig"]


def test_an_unknown_list_of_sentences_stays_with_its_task(read):
    reading = read("t.yml", "- {title: Dig, chores: [Clear the stones], tools: [spade], comments: [I like this]}")
    assert reading.tasks[0].text == "Dig\n\nchores:\n- Clear the stones"
    assert reading.unread_fields == ("comments", "tools")


def test_an_unknown_field_that_tells_of_the_work_stays_with_its_task(read):
    reading = read("t.csv", "Issue,Status,Proposed fix,Reporter\nDig,open,Use the long spade,Head of the garden")
    assert reading.tasks[0].text == "Dig\n\nProposed fix:\nUse the long spade"
    assert reading.unread_fields == ("Reporter",)


def test_a_file_in_a_folder_is_one_task_whatever_it_holds(tmp_path):
    (tmp_path / "beds.yml").write_text("title: Beds\ntodos: [{title: Dig}]", encoding="utf-8")
    assert [task.text for task in read_tasks(tmp_path).tasks] == ["Beds\n\nSubtasks:\n- [ ] Dig"]


def test_a_needed_task_is_known_again_when_it_moves_to_the_finished_list(read):
    before = read("t.yml", "tasks: [{id: A, title: Dig}, {title: Sow, needs: [A]}]")
    after = read("t.yml", "tasks: [{title: Sow, needs: [A]}]\ncompleted: [{id: A, title: Dig}]")
    assert after.done[0].origin == before.tasks[0].origin


def test_a_task_in_no_phase_keeps_its_place_and_a_phase_with_no_number_is_named(read):
    reading = read("t.csv", "Title,Phase,Priority\nSow,2,P1\nDig,1,P2\nMend,Any,P0")
    assert (titles(reading), reading.unread_fields) == (["Mend", "Dig", "Sow"], ("Phase",))


def test_the_files_of_a_folder_go_by_their_phases(tmp_path):
    for name, phase in (("a", 2), ("b", 1)):
        (tmp_path / f"{name}.md").write_text(f"---\ntitle: Do {name}\nphase: {phase}\n---\n")
    assert [task.id for task in read_tasks(tmp_path).tasks] == ["b", "a"]
