"""How the tables hold a tree. Each store's schema.py makes them."""

IS_ROOT = "NOT EXISTS (SELECT 1 FROM children WHERE children.run = runs.number)"
"""A condition on a row of `runs`."""

SUBTREE = """
    WITH RECURSIVE tree (run, version) AS (
        SELECT CAST(:top AS BIGINT), CAST(NULL AS BIGINT)
        UNION ALL SELECT children.run, children.version FROM children JOIN tree ON parent = tree.run)
"""
"""The run numbered `top`, and all the descendants that it has had."""


def child_key(parent: int, step: int, name: str) -> str:
    """A child's `runs.id`. Its tabs set it apart from any root's, and being unique it lets no child start twice."""
    return f"\t{parent}/{step}/{name}"
