"""Files whose tasks could be notes or finished work are refused, and their plain neighbours are read."""

import pytest

from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks import boxes
from phasegate.tasks.file import read_tasks

from support import cli

MIXED = "# General TODO\n- a\n- b\n\n# A way to do colours\n- Keep a table\n- Then look each one up\n"
LONG = "Find out whether the prices can be kept in one table, as they are in"
CONFLICT = "- [ ] a\n<<<<<<< HEAD\n- [x] b\n=======\n- [ ] b\n>>>>>>> side"
REFUSALS = [
    ("TODO.md", "# Shop\n## Render context\n- a\n## API\n- b", "line 3: a list of 1 item under 'Render context'"),
    ("t.md", "# Shop\nLater:\n- a\n\nNow:\n- [ ] b", "line 2: 'Later:' stands above a list with no boxes"),
    ("TODO", "25/02/2008\n- a\n\n07/10/2007\n- [ ] b", "line 1: '25/02/2008' stands above a list with no boxes"),
    ("TODO", "= TODO\n\n== Cards\n\nTake them.\n\n== Carts\n\n1. Keep", "(?s)text under 'Cards'.*`--list headings`"),
    ("TODO", "- Take cards  [ ]\n- Keep carts  [x]", "line 2: 'Keep carts .x.' says 'x'"),
    *((name, CONFLICT, "line 2, has the markers of a merge conflict") for name in ("t.md", "t.org", "t.csv", "TODO")),
    ("TODO", "- Take cards\n- notes on the tax:\n  It is due in May", "line 2: .* may be a note"),
    ("TODO", "* Shop\n** Take cards\n* Depot\n** Count stock", "line 1: 'Shop' has lines under it"),
    ("BUGS", "Tax is wrong\n============\nBy a cent.\n\nCarts go\n========\nAt night.", "under 'Carts go'"),
    (
        "t.md",
        MIXED,
        "(?s)marks no task with a box.*line 6: a list of 2 items under 'A way to do colours'.*`--list all`",
    ),
    ("t.md", "# TODO\n## API\n- a\n## Dependencies\n- b", "line 5: a list of 1 item under 'Dependencies'"),
    ("TODO.md", "# Shop\n## API\n- a\n## Let people pay by card\n- With Visa", "line 5: a list of 1 item"),
    ("TODO.md", "# Shop\n## API\n- a\n## Cards\nPeople want to pay by card.", "line 5: plain text under 'Cards'"),
    ("TODO.md", "# Shop\n## API\n- a\n## Cards\n- **Effort:** a day", "line 5: a list of 1 item"),
    ("t.md", "# Shop\n## API\n- [ ] a\n## Cards\n- Visa", "(?s)marks some tasks.*line 5: a list.*`--list marked`"),
    ("t.md", "# Shop\n## API\n- [ ] a\n## Cards\nTake them.", "line 5: plain text"),
    ("t.md", "# Shop\n## A\n1. [ ] a\n## B\n1. [ ] b\n## Cards\n1. Visa", "line 7: a list"),
    ("t.md", "# Shop\n- [ ] a\n## Let people pay by card", "line 3: 'Let .*' is a heading with no text"),
    ("TODO", "- a\n\n# Rest\n# Cards\n# Carts\n# Taxes", "line 4: 'Cards' is a heading with no text"),
    ("t.md", "# A\n- [x] T-1 a\n- [x] T-2 b\n# B\n- **T-3** c", "line 5: .*T-3.* has an id like those of the tasks"),
    ("t.md", "# Plan\n**Status:** ✅ **Implemented**\n## Task 1: a", "line 2: .*Status.* of which none is ticked"),
    ("t.md", "# Shop\n## API\n- [ ] a\n## Known issues\n- It is slow", "line 5: a list of 1 item under 'Known issues'"),
    ("t.md", "- [x] a\n- [ ] b DONE", "line 2: 'b DONE' says 'DONE'.*Tick what is done"),
    ("t.md", "# Shop\n## API ✅\n- [ ] a", "line 3: 'a' is open, under the heading 'API ✅'"),
    ("t.md", "## Task 1: a\nStatus: Fertig", "line 1, has the status 'Fertig'"),
    ("TODO", f"{LONG}\nthe rest.\n\n{LONG}\nOslo too", "line 5: 'Oslo too' may be a task, or go on"),
    ("TODO", "API\nadd a search by name\n\nPages\nshow the price with tax", "line 4: 'Pages' starts a group of lines"),
    ("TODO", "Take cards\nAdd carts\nPAGES\nShow the tax", "line 3: 'PAGES' is in capitals"),
    ("TODO", "Shop\n\nTake cards\nAdd carts\nShow the tax", "line 1: 'Shop' stands apart"),
    ("TODO", "Shop\n  Take cards\n  Add carts\n  Show the tax", "line 1: 'Shop' has all the other lines under it"),
    ("TODO", "Take cards\n-->Pages\nShow the tax", "line 2: '-->Pages' starts with a mark that is no known bullet"),
    ("TODO", "Take cards and refund them\n- a\n- b", "line 1: 'Take cards and refund them' has no bullet"),
    ("TODO", "Shop:\n  a\n  b\n[x] c", "line 1: 'Shop:' has no bullet"),
    ("t.md", "a\n\nb\nIt is quicker.\n\nc\n\nd", "line 4: 'It is quicker.' may be a task, or go on"),
    ("t.md", "# TODO\n-- a\n\n- b", "line 2: '-- a' starts with a mark that is no known bullet"),
    ("t.md", "# TODO\n- a\n\nshow the price with tax", "line 4: 'show the price with tax' has no bullet"),
    ("t.md", "- a\n+ b\n- c", "line 2: a list that mixes the bullets"),
    ("t.md", "- Later\n  - a\n  - b\n- c", "line 1: 'Later' has lines under it, and may be their title"),
    ("TODO.md", "# Shop\n## Getting started\n- Install it\n## Todo\n- a", "line 3: .* under 'Getting started'"),
    ("t.md", "# Bugs\n- a\n# Open a file from the menu\n- By name", "line 4: .* under 'Open a file"),
    ("t.md", "# Bugs\n- a\n# Cards\nTake them.", "line 4: plain text under 'Cards'"),
    ("t.md", "# Ann Done\n- a", "line 2: 'a' is open, under the heading 'Ann Done'"),
    ("t.md", "- [v] a\n- [ ] b", r"line 1: 'a' has the mark \[v\], which may be a tick"),
    ("t.md", "# Done\n- [x] a\n- [ ] b", "line 3: 'b' is open, among tasks that are done"),
    ("t.md", "- ~~a~~\n  - ~~b~~\n- ~~c~~\n  - d", "line 3: '~~c~~' is struck out, and an item under it is not"),
    ("t.org", "* DONE a\n** TODO b", "line 1, has a headline that is done, with an open task"),
    ("t.csv", "Now:\na\nLater:\nb", "line 1, has a row that is a heading"),
    ("t.csv", "title,labels\nBeds,type:epic\nDig,beds", "line 2, has an epic, and nothing says which"),
    ("t.csv", "title\nEPIC: Beds\nDig", "line 2, has an epic, and nothing says which"),
    ("t.yaml", "- {id: a, title: a, status: blocked}\n- {title: b, needs: [a]}", "needs 'a', which is blocked"),
    ("t.yaml", "pages: [a, 'b: c']\nbugs: [d]", r"has several lists \(pages, bugs\)"),
    ("t.yaml", "features: [{id: 1, title: a}]\nbugs: [{id: 2, title: b}]", "both `features` and `bugs`"),
    ("t.yaml", "backlog: [a]\nsoon: {top: [{name: b, status: pending}]}", r"both `backlog` and `soon\.top`"),
    ("t.yaml", "tasks: [{id: 1, title: a}]\nbugs: [{id: 2, title: b}]", "both `tasks` and `bugs`"),
    ("t.md", "☐ Take cards\n\n- [ ] a", "line 1, has an open box that is not in a list"),
    ("t.csv", "ID,Type,What,Priority\nA,User Story,a,High", r"line 2, has a record with no title .*ID, Type, What"),
    ("t.yaml", "- a\n<<<<<<< HEAD\n- b\n=======\n- c\n>>>>>>> side", "the markers of a merge conflict"),
    ("t.yaml", "- Pages: [a, b]", "has a list under 'Pages', which may be one task's steps"),
    ("t.yaml", "- title: a\n  owner: @me", "line 2, .* starts with '@'; put it in quotes"),
    ("t.md", "# TODO\n## Tasks finished in May\n- a\n## Next\n- b", "line 3: a list of 1 item"),
    (
        "t.md",
        "# Shop\nIt has:\n- a basket\n\nTo do:\n- b\n\nSee also:\n- c",
        "line 2: 3 lists with 3 items and plain text",
    ),
    (
        "t.md",
        "## Add search\nPeople want it.\n## Add a basket\nThey want that too.",
        "line 2: plain text under 'Add search'",
    ),
    ("t.md", "- a\n- b (done), and c", "line 2: .* says 'done'"),
    ("t.txt", "a\nb is half DONE", "line 2: .* says 'DONE'"),
    ("t.md", "- ~~a~~ in 1.2\n- b", "line 1: .* says '~~'"),
    ("t.md", "## Done\n- [x] a\n## To do\n- b", "line 4: a list of 1 item under 'To do'"),
    ("t.org", "* Plan\n| Task | Owner |\n| a | me |", "(?s)line 2: a table.*as CSV.*`. TODO Add tests`"),
    ("t.org", "* TODO a\n* More\n| Task | Owner |\n| b | me |", "line 3: a table with a column of tasks"),
    ("t.csv", "title,opened\na,True\nb,False", "has the field 'opened', which is not known"),
    ("t.csv", "title,status,is_open\na,todo,0", "line 2, has the field 'is_open'"),
    ("t.json", '[{"title": "a", "fertig": true}]', "has the field 'fertig'"),
    ("t.yaml", "- {title: a, lane: Inbox}\n- {title: b, lane: Done}", "line 2, has the field 'lane'"),
    ("t.yaml", "- {title: a, status: open, shipped: 2020-01-01}", "has the field 'shipped'"),
    ("t.yaml", "- {title: a, parts: [{title: b, status: done}]}", "has the field 'parts'"),
    ("t.yaml", "todo: [a]\nin progress: [b]\ndone: [c]", "both `todo` and `in progress`"),
    ("t.yaml", "features:\n  search: {title: a, steps: [b]}", "if its tasks are keys"),
]
READS = [
    ("t.md", "# Shop\nWhat I want.\n- a\n- b"),
    ("t.md", "# TODO\n## API\n- a\n## Pages\n- b"),
    ("t.md", "# Shop\nWords.\n## Bugs\n- a\n## Later\n- b"),
    ("TODO", "TODO\n----\nSome day.\n\nFirst\n~~~~~\n\n - a\n\nSecond\n~~~~~~\n\n - b\n\nDone\n~~~~\n\n - c"),
    ("TODO.md", "# Shop\n## API\n- a\n## Pages\n- b\n## Design notes\n- c"),
    ("t.md", "# Shop\n- c\n## API\n- [ ] a\n## Pages\n- [ ] b\n## Ideas\n- d\n## Cards\n_None yet._\n## Carts"),
    ("t.md", "# Shop\n## API\n- [ ] a\n- [ ] b\n## Cards\n- ✅ Visa\n## Task template\n- [ ] Title"),
    ("t.md", "# Shop\n## API ✅\n- [x] c\n- [ ] a\n- [ ] b"),
    ("t.md", "- a\n- ~~c~~ (done in 1.2)\n- (none yet)\n- b"),
    ("t.md", "- [ ] a\n- - [x] c\n- - [ ] b"),
    ("t.md", "# Shop\n## Steps to complete\n1. a\n2. b"),
    ("t.yaml", "To-Do list: [a, b]\nOwners: [me]"),
    ("t.csv", "ID,Type,Summary / Description\nA,User Story,a\nB,Task,b"),
    ("t.md", "- **[ ]** a\n- **[x] c**\n- [ ] b"),
    ("t.txt", "[TODO]\n\na\n== Later ==\nb\nDONE\nc"),
    ("TODO.md", "# Shop\n## May (completed)\n### API\n- c\n## June\n- a\n- b\n## July (deferred)\n- e"),
    ("t.md", "- a\n- c (done)\n- DONE: d\n- e - Done!\n- b"),
    ("TODO", "TODO:\n\ta\n\tb\nDONE:\n\tc"),
    ("TODO", "Short term\n- a\n\nLong term\n- b"),
    ("TODO", f"{LONG}\nthe rest.\n\n- a\n- b"),
    ("TODO", "[x] = finished\n[-] = under way\n\nShop:\n[...] a\n[-] b"),
    ("t.md", "Legend: `[x]` done, `[~]` future / out of scope\n\n- [~] c\n- [ ] a\n- [ ] b"),
    ("t.md", "# Shop\n## [ ] a\n## [x] c\nWhy.\n## [ ] b"),
    ("TODO.md", "# Table\n- a\n# Pages\n- b\n# Blocked\n- Nothing pending"),
    ("t.txt", "Today:\na\nLater:\nb\nDone:\nc"),
    ("t.org", "* TODO\n** Pages\n- [ ] a\n- [ ] b"),
    ("todo.txt", "x c\n(Z) ------ +shop\na\n=== LATER ===\nb"),
    ("t.yaml", "tasks: [a, b]\nmilestones: [{name: c, status: open}]\ntools: [{name: d, status: broken}]"),
    ("t.csv", "type,title\nlabel,c\nissue,a\nbug,b"),
    ("t.csv", "title,status\nc,blocked\na,open\nb,open"),
    ("t.yaml", "- {title: c, status: done, completed: {by: me}}\n- a\n- b"),
    ("t.csv", "title,urgent,status\na,true,open\nb,false"),
    ("t.yaml", "now: [{title: a}, {title: b}]\ndone: [{title: c}]"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSALS)
def test_a_doubt_is_refused_with_its_cause(read, name, text, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read(name, text)


@pytest.mark.parametrize(("name", "text"), READS)
def test_a_file_that_leaves_no_doubt_is_read(read, name, text):
    assert [task.text for task in read(name, text).tasks] == ["a", "b"]


def test_a_picked_heading_settles_the_doubt_and_its_boxes_can_be_ticked(read):
    assert [task.text for task in read("t.md", MIXED, list_name="General").tasks] == ["a", "b"]
    text = "# Now\n- [ ] a\n# Owners\n| Task | Who |\n"
    (task,) = read("t.md", text, list_name="Now").tasks
    assert boxes.ticked(text, task.origin) == text.replace("[ ]", "[x]")


def test_an_org_heading_that_is_left_out_is_shown_as_written(read):
    assert [part.text for part in read("t.org", "* Plan\n** Pages\n*** TODO a").left_out] == ["* Plan", "** Pages"]


def test_the_marked_tasks_can_be_taken_whatever_stands_round_them(read):
    text = "# Shop\n## API\n- [ ] a\n## Cards\n- Visa\n## Pages\n- [ ] b\n## Owners\n| Task | Who |"
    assert [task.text for task in read("t.md", text, list_name="marked").tasks] == ["a", "b"]


def test_where_every_task_has_an_id_a_section_with_none_is_notes(read):
    assert [task.id for task in read("t.md", "# Shop\n- [ ] T1 a\n- [ ] T2 b\n## Cards\n- Visa").tasks] == ["T1", "T2"]


def test_sections_that_have_a_status_or_a_priority_are_the_tasks(read):
    text = "# Shop\n## Carts\n- Keep them\n- **Priority**: low\n## Tax\nStatus: done in May\n## Cards\nPriority: high"
    assert [task.text.split()[0] for task in read("t.md", text).tasks] == ["Cards", "Carts"]


def test_a_blocked_record_that_names_its_need_waits_for_it(read):
    reading = read("t.yaml", "- {id: a, title: a}\n- {id: b, title: b, status: blocked, needs: [a]}")
    assert [(task.id, task.needs) for task in reading.tasks] == [("a", ()), ("b", ("a",))]


def test_a_need_that_names_no_id_is_not_passed_over_in_silence(read):
    assert read("t.md", "- Carts\n- Cards (depends on the carts)").unread_fields == (
        "the need in line 2 (it names no task's id)",
    )
    assert read("t.md", "- Carts\n  Depends on: none").unread_fields == ()


def test_one_space_nests_under_a_box_with_no_bullet(read):
    assert [task.text for task in read("t.md", "[ ] a\n * why\n[ ] b").tasks] == ["a\n* why", "b"]


def test_priorities_in_headings_are_named_if_the_file_is_not_in_their_order(read):
    low, high = "## Carts (LOW priority)\n- [ ] a\n", "## P1: Cards\n- [ ] b\n"
    assert read("t.md", low + high).unread_fields == ("the priorities in its headings",)
    assert read("t.md", high + low).unread_fields == ()


def test_a_line_that_ends_in_a_colon_can_be_picked(read):
    assert [task.text for task in read("t.txt", "Shop:\na\nHacks:\nb", list_name="Shop").tasks] == ["a"]


def test_a_second_list_is_refused_and_not_dropped(tmp_path):
    (tmp_path / "t.md").write_text("# Now\n- a\n# Next\n- b")
    assert "it picks one list" in cli("tasks", tmp_path / "t.md", "--list", "Now", "--list", "Next").stderr


def test_the_way_on_that_a_refusal_gives_works(read):
    text = "Shop\n- Take cards\nTwo ways to do it\n- By redirect\nOr not"
    with pytest.raises(InvalidArgument, match=r"mark each task, .* and add `--list marked`"):
        read("TODO", text)
    marked = read("TODO", text.replace("- Take", "- [ ] Take"), list_name="marked")
    assert [task.text for task in marked.tasks] == ["Take cards"]
    assert len(read("t.md", "# Shop\n## Plans\n### Goals\n- a\n### Ideas\n- b", list_name="Plans").tasks) == 2


def test_every_section_in_doubt_is_named_and_only_what_is_marked_is_then_taken(read):
    text = "# Shop\n## API\n- [ ] a\n- why\n## Cards\n- Visa\n## Carts\nKeep them."
    with pytest.raises(InvalidArgument, match=r"line 6: .* under 'Cards'\n  line 8: plain text under 'Carts'"):
        read("t.md", text)
    assert [task.text for task in read("t.md", text, list_name="marked").tasks] == ["a"]


def test_a_task_whose_heading_calls_it_done_is_done(read):
    text = "## Task 1: a [DONE]\n## Task 2: b [PENDING]\n## Task 3: c - complete\n## Task 4: Make it complete"
    assert [task.id for task in read("t.md", text).tasks] == ["2", "4"]


def test_an_empty_square_is_an_open_box(read):
    assert [task.text for task in read("t.md", "- [ ] a\n- ✅ b\n  - ⬜ c\n- ✅ d").tasks] == ["a", "✅ b\n- ⬜ c"]


def test_a_need_may_use_the_id_on_a_line_under_a_task(read):
    text = "## Task 1: a\n**ID**: T-001\n## Task 2: b\n**Dependencies**: T-001"
    assert [task.needs for task in read("t.md", text).tasks] == [(), ("1",)]


def test_numbered_steps_are_the_tasks_of_a_file_with_no_boxes(read):
    text = "# Plan\n## Step 1: Carts\n- Keep them\n## Step 2: Cards\nTake them."
    assert [task.text[:6] for task in read("t.md", text).tasks] == ["Step 1", "Step 2"]


def test_all_the_lists_of_a_file_with_no_marks_can_be_taken(read):
    assert len(read("t.md", MIXED + "# Done\n- c", list_name="all").tasks) == 4


def test_a_dash_with_no_space_before_a_capital_is_a_bullet(read):
    assert [task.text for task in read("t.txt", "Goals\n-Take cards\n-Add carts").tasks] == ["Take cards", "Add carts"]
    assert [task.text for task in read("t.txt", "-v is ignored").tasks] == ["-v is ignored"]


def test_each_way_on_is_offered_with_what_it_would_give(read):
    text = "## Take cards\n- Visa\n- Amex\n## Keep carts\nFor a week.\n## Notes\n## ~~Search~~\n## Done\n- [x] Tax"
    with pytest.raises(InvalidArgument) as refused:
        read("t.md", text)
    assert "`--list marked` takes" not in refused.value.recovery
    assert "`--list all` takes every item: 2 tasks, from 'Visa' on." in refused.value.recovery
    assert "`--list headings` takes each heading, with its section: 2 tasks" in refused.value.recovery
    tasks = read("t.md", text, list_name="headings").tasks
    assert [task.text for task in tasks] == ["Take cards\n- Visa\n- Amex", "Keep carts\nFor a week."]


def test_lists_with_no_boxes_can_be_taken_with_those_that_have_them(read):
    text = "# Shop\n## API\n- [ ] a\n- [x] c\n## Cards\n- b"
    assert [task.text for task in read("t.md", text, list_name="all").tasks] == ["a", "b"]


def test_one_space_nests_where_it_is_a_habit(read):
    assert [task.text for task in read("t.md", "* a\n * why\n * how\n* b").tasks] == ["a\n* why\n* how", "b"]


def test_a_status_that_is_not_known_does_not_stop_another_task_from_being_ticked(read):
    (task,) = read("t.md", "- [ ] a").tasks
    text = "- [ ] a\n- [ ] b\n  Status: Fertig"
    assert boxes.ticked(text, task.origin) == text.replace("[ ] a", "[x] a")


def test_a_heading_with_no_task_under_it_is_not_called_done(read):
    with pytest.raises(InvalidArgument, match="line 1, has no task between 'Epics' and the next heading"):
        read("t.md", "# Epics\n# v2\n- a", list_name="Epics")


def test_a_wrapped_item_keeps_the_lines_at_the_margin(read):
    assert [task.text for task in read("TODO", f"- {LONG}\nthe depot\n- b").tasks] == [f"{LONG}\nthe depot", "b"]


def test_more_stars_nest_when_every_item_is_taken(read):
    assert [task.text for task in read("t.adoc", "* a\n** why\n* b", list_name="all").tasks] == ["a\n** why", "b"]


def test_a_conflict_in_a_folder_names_its_file(tmp_path):
    (tmp_path / "one.md").write_text(CONFLICT)
    with pytest.raises(InvalidArgument, match=r"one\.md, line 2, has the markers"):
        read_tasks(tmp_path)


@pytest.mark.parametrize("title", ["03-20-2026", "2026/03/20", "20 March 2026", "Mar 20, 2026", "v1.2", "Release 2.x"])
def test_a_date_or_a_version_on_a_line_of_its_own_is_no_task(read, title):
    assert [task.text for task in read("t.txt", f"{title}\nTake cards\nKeep carts").tasks] == [
        "Take cards",
        "Keep carts",
    ]


@pytest.mark.parametrize(("name", "cause"), [("marked", "marks no task"), ("headings", "has no level at which")])
def test_a_choice_that_finds_nothing_is_not_called_done(read, name, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read("t.md", "# Shop\n- a", list_name=name)


def test_the_rows_of_a_table_are_never_offered_as_items(read):
    with pytest.raises(InvalidArgument, match="line 2: a table") as refused:
        read("t.md", "# TODO\n| Shop | Depot |\n|---|---|\n| Cards | Stock |\n\nAsk first.")
    assert "--list all" not in refused.value.recovery


def test_a_way_on_says_if_it_leaves_a_doubt(read):
    text = "## Take cards\n\nVisa first.\n\nDone (0.4).\n## Keep carts\n\nFor a week."
    with pytest.raises(InvalidArgument, match="2 tasks, from 'Take cards' on, but will ask you which are done"):
        read("t.md", text)
    with pytest.raises(InvalidArgument, match="line 1: 'Take cards' has a paragraph that starts with 'Done'"):
        read("t.md", text, list_name="headings")
