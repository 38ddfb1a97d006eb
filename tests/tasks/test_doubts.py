"""Files whose tasks could be notes or finished work are refused, and their plain neighbours are read."""

import pytest

from phasegate.contract.exceptions import InvalidArgument
from phasegate.tasks import boxes

MIXED = "# General TODO\n- a\n- b\n\n# A way to do colours\n- Keep a table\n- Then look each one up\n"
REFUSALS = [
    ("t.md", MIXED, "line 6, has no boxes, .* under 'A way to do colours' are tasks or notes; .*--list"),
    ("t.md", "# TODO\n## API\n- a\n## Notes\n- b", "line 5, has no boxes"),
    ("t.md", "# TODO\n## Tasks finished in May\n- a\n## Next\n- b", "line 3, has no boxes"),
    ("t.md", "# Shop\nIt has:\n- a basket\n\nTo do:\n- b\n\nSee also:\n- c", "line 3, has no boxes"),
    ("t.md", "## Add search\nPeople want it.\n## Add a basket\nThey want that too.", "line 2, has no boxes"),
    ("t.md", "- a\n- b (done)", "line 2, has a task that says '.done.', and so may be done"),
    ("t.txt", "a\nb - DONE", "line 2, has a task that says"),
    ("t.md", "- ~~a~~ in 1.2\n- b", "line 1, has a task that says '~~'"),
    ("t.md", "## Done\n- [x] a\n## To do\n- b", "line 4, marks tasks elsewhere, and none under 'To do'"),
    ("t.org", "* Plan\n| Task | Owner |\n| a | me |", "line 2, has no boxes, and a table, whose rows may be the tasks"),
    ("t.org", "* TODO a\n* More\n| Task | Owner |\n| b | me |", "line 3, has a table"),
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
