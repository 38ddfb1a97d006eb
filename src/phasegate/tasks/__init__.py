"""Read a tasks file as people and their tools keep it: a checklist, a plan, or an export from a tracker.

`file` picks a reader by the file's name and first characters. `outline` cuts text into blocks, and `markdown` says
which are tasks, with `sections` for what the headings say and `doubts` for when that cannot be relied on.
`org`, `taskpaper` and `todo_txt` read those formats.
`data` (JSON and YAML), `sheets` (CSV) and `folder` (a task in each file) find records, which `records` reads by
`fields`. `trees` says which lists of a document hold tasks, and `groups` reads a record that holds others.
Every reader gives `items`, open or closed, and `linking` turns the open ones into a run's tasks, with their ids and
needs, of which `families` adds those that come from a parent, and `mentions` those that use another name.

A task that is dropped in silence is work that never gets done. So whatever is not a task is listed with the reason,
and whatever may or may not be one, such as an open box in a table, is refused with its line.
"""
