"""Evidence about the work itself: git trees of the files, and the reports of the tests."""
