"""Refuse a text file unless each of its parts is known to be work, or known not to be.

A box, an Org keyword or a `Task 1` heading marks a task. In a file with such marks, a section that has none needs a
reason to be left out (`beside_marks`). In a file with no marks, a list needs a reason to be taken (`without_marks`),
and so does each line of a file with no list (`lines`). `done` finds tasks that may be finished after all, or not.

A doubt says what stands on a line, and never guesses what was meant. `refusal` lists them all, with the ways on.
"""
