"""Evidence about the work itself: snapshots of the files, and the reports of the tests.

A tree in this package is always a git tree, which is git's id for one snapshot. It is never the tree of runs.
"""
