"""A run with its descendants, as one value, and the pure functions that decide for all of it.

`engine` decides one event for one run. This package adds what follows for the others: a child starts, a parent stops,
a budget is reached further up. Nothing here reads a clock, takes a lock or does any I/O, so the local driver and
Temporal's workflow call the same three functions, and cannot disagree:

    due(tree, busy, now)             the jobs that someone can do now                      (schedule.py)
    apply(tree, run_id, event, now)  the tree after a job's event or a person's act        (apply.py)
    waiting(tree, run)               the runs that only a person can move                  (schedule.py)

A `Tree` is never changed. `apply` gives a new one, with the entries to store, and the caller takes it up only once
those are stored. So a failed commit needs no undoing, a reader needs no lock, and to find out whether an act would be
refused, one applies it and throws the answer away.
"""
