"""A machine declared in Python: states as typed functions, and edges in the words of `transitions`.

A `Workflow` only gathers declarations. `compiling` writes them as the mapping that a machine file would hold, and the
one loader checks it. What cannot be stored stays in the process: the handlers, the classes and the edges' conditions.
"""
