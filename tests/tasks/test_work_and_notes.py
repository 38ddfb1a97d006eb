"""Files in which work and notes stand side by side."""

import json

import pytest

from phasegate import InvalidArgument


def titles(reading):
    return [task.text.partition("\n")[0] for task in reading.tasks]


@pytest.mark.parametrize("name", ["## Backlog items (not yet planned)", "### Launch tasks:", "## Beds\n**Tasks:**"])
def test_a_list_that_is_called_work_is_not_taken_for_notes(read, name):
    with pytest.raises(InvalidArgument, match=r"which may be work too:\n  line 6: a list of 2 items"):
        read("t.md", f"# Garden\n## May\n- [ ] Dig\n\n{name}\n- Sow\n- Reap")


def test_a_list_with_no_boxes_can_be_picked_beside_one_that_has_them(read):
    text = "# Garden\n## May\n- [ ] Dig\n\n## Backlog\n- Sow\n- Reap"
    assert titles(read("t.md", text, list_name="Backlog")) == ["Sow", "Reap"]
    assert titles(read("t.md", text, list_name="May")) == ["Dig"]


def test_a_list_that_only_talks_of_the_tasks_is_notes(read):
    assert titles(read("t.md", "# Plan\n- [ ] T001 Dig\n\n## Parallel tasks\n- T001 can start now")) == ["T001 Dig"]


def test_criteria_in_several_lists_are_not_the_work(read):
    with pytest.raises(InvalidArgument, match="has lists of criteria"):
        read("t.md", "# Plan\n## Success criteria by phase\n### One\n- [ ] It is quick\n### Two\n- [ ] It is green")


@pytest.mark.parametrize("words", ["(deferred)", "(deferred to June)", "[cancelled]", "- **SKIPPED**: too dry"])
def test_an_open_box_that_says_it_is_set_aside_is_no_task(read, words):
    text = f"- [ ] Dig {words}\n- [ ] Count the skipped rows\n- [ ] Mend (deferred loading)"
    assert titles(read("t.md", text)) == ["Count the skipped rows", "Mend (deferred loading)"]


@pytest.mark.parametrize("bullet", ["-", "1."])
def test_notes_that_touch_an_org_task_are_still_notes(read, bullet):
    assert titles(read("t.org", f"* MAYBE Pond\n{bullet} liner\n* TODO Dig\n* Shed\n- [ ] Sweep")) == ["Dig", "Sweep"]


def test_numbered_notes_that_touch_a_checklist_are_still_notes(read):
    assert titles(read("t.md", "# Garden\n1. Be gentle\n2. Go slowly\n\n- [ ] Dig")) == ["Dig"]


@pytest.mark.parametrize("mark", ";|")
def test_a_priority_is_found_among_labels(read, mark):
    assert titles(read("t.csv", f"title,labels\nSow,beds{mark}P2\nDig,beds{mark}P0")) == ["Dig", "Sow"]


def test_a_need_may_name_a_record_of_another_list(read):
    sow = {"id": "G-2", "title": "Sow", "dependencies": ["G-1 (in May)"]}
    text = json.dumps({"completedWork": [{"id": "G-1", "title": "Dig"}], "tasks": [sow]})
    assert [(task.id, task.needs) for task in read("t.json", text).tasks] == [("G-2", ())]
    with pytest.raises(InvalidArgument, match="needs 'G-1', which is open and not in the chosen list"):
        read("t.json", text.replace("completedWork", "spring"), list_name="tasks")


def test_a_table_of_ids_is_not_passed_over_for_a_checklist(read):
    with pytest.raises(InvalidArgument, match="line 2: a table"):
        read("t.md", "# Huerto\n| ID | Título |\n|---|---|\n| 1 | Cavar |\n\n## Al final\n- [ ] Todo verde")


def test_notes_under_a_picked_heading_are_not_taken_for_work(read):
    text = "# Spring\n- Dig\n## Notes\n- The soil is clay\n# Autumn\n- Reap"
    assert titles(read("t.md", text, list_name="Spring")) == ["Dig"]


def test_a_parent_may_be_named_by_its_title(read):
    assert titles(read("t.csv", "Title,Labels,Parent\nBeds,epic,\nDig,,Beds\nSow,,Beds")) == ["Dig", "Sow"]


def test_the_stories_of_an_epic_are_the_tasks(read):
    stories = [{"id": "S1", "title": "Sow", "depends_on": ["S2"], "effort": 3}, {"id": "S2", "title": "Dig"}]
    epics = [{"epic": "Beds", "stories": stories}, {"name": "Shed", "status": "done", "stories": [{"title": "Sweep"}]}]
    reading = read("t.json", json.dumps({"epics": epics}))
    assert [(task.id, task.needs) for task in reading.tasks] == [("S1", ("S2",)), ("S2", ())]
    assert reading.unread_fields == ("effort",)


def test_the_unread_fields_of_subtasks_are_named(read):
    assert read("t.json", '[{"title": "Beds", "subtasks": [{"title": "Dig", "tool": "spade"}]}]').unread_fields == (
        "tool",
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.md", "# Plan\n## Success criteria\n| Dig | [ ] |\n## Limits\n- No rain", "line 3, has an open box"),
        ("t.yaml", "1: {description: Dig, features: [deep], status: Open}", "has its tasks as keys"),
        ("TODO", "# Dig\n# Sow", "line 1: 'Dig' starts with `#`, which may be a bullet"),
        ("t.md", "# Dig\n# Sow", "each of its parts is left out as a heading"),
        ("t.org", "* TODO Sow\n:PROPERTIES:\n:BLOCKER: dig\n:END:", "`:BLOCKER:`, which is not read"),
    ],
)
def test_a_refusal_names_the_true_cause(read, name, text, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read(name, text)


def test_guidelines_under_a_picked_heading_are_not_taken_for_work(read):
    with pytest.raises(InvalidArgument, match="does not tell tasks from notes"):
        read("t.md", "# Garden\nGuidelines:\n- Be brief\n\nBacklog:\n- Dig", list_name="Garden")


def test_a_label_may_give_a_numbered_priority(read):
    assert titles(read("t.csv", "title,labels\nSow,Priority:P1\nDig,priority: P0")) == ["Dig", "Sow"]


def test_a_list_under_a_ticked_heading_is_not_taken_for_work(read):
    with pytest.raises(InvalidArgument, match="'Dug them' is open, under the heading '✅ Beds'"):
        read("t.md", "# Garden\n## Remaining\n### ✅ Beds\n- Dug them\n### Shed\n- Sweep", list_name="Remaining")


def test_a_list_of_ids_is_not_taken_in_place_of_the_epics(read):
    text = "epics:\n- {title: Beds, stories: [{id: S1, title: Dig}]}\nfirst:\n  stories: [S1]"
    with pytest.raises(InvalidArgument, match=r"both `epics` and `first\.stories`"):
        read("t.yaml", text)
    assert titles(read("t.yaml", text, list_name="epics")) == ["Dig"]


def test_a_definition_of_ready_is_not_work(read):
    assert titles(read("t.md", "# Backlog\n## Now\n- Dig\n## Definition of Ready (ticket)\n- A clear aim")) == ["Dig"]


def test_a_file_is_not_called_done_while_sections_stand_under_open_items(read):
    with pytest.raises(InvalidArgument, match="line 4: a list of 1 item under 'A pond'"):
        read("t.md", "# Garden\n## Open Items\n### A pond\n- Line it\n## Completed\n- [x] Dig")
    assert titles(read("t.md", "# Backlog\n## May\n- [x] Dig\n## Notes\n- A spade")) == []


def test_a_record_with_no_title_is_told_to_name_one(read):
    with pytest.raises(InvalidArgument, match=r"\(its fields are: r, notes\); name one `title`"):
        read("t.csv", "r,notes\nDig,")
