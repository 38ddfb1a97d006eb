"""A backlog's git: the clone that each task works in, the landing, and the branch.

Each task is a child run with a git repository of its own, its *clone*, so that tasks can be done side by side and the
user's stays as it is. The root has one too, for the states before and after the tasks. Finished work *lands*: it is
merged with the tip of the run's branch, and the branch moves only to a commit that has passed `verify` as itself.

A commit to the store and a change in git cannot be made as one, so a crash can come between them. Every operation
here can therefore be repeated, and work is recorded as a git tree before the files that hold it are touched.

Other packages use these modules, and import them only for a run that has a backlog:

    start.py      what a new run needs of the user's repository
    clone.py      where a run works. The layers below this package know it only as a `Place`
    lifecycle.py  setting a clone up before a step, and removing it
    landing.py    the executor of LAND
    settling.py   completing a task that landed just before a crash or a cancel
    history.py    which tasks earlier nights have landed
    picking.py    a new branch of some or all of a run's commits

A clone is made of `places.py` (where it is), `recipe.py` (its git data), `repository.py` (what is done to it),
`environment.py` (its commands' variables) and `teardown.py`.
"""
