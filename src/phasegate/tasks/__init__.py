"""Tasks files, as people and their tools keep them.

`file` picks the form. Text goes through `parsing` and `outline` to `markdown` or `lines`. JSON and YAML go through
`data`, and CSV through `sheets`, to `records`. Each gives `items`, which `linking` turns into a run's tasks.
"""
