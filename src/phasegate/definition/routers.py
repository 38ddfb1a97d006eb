"""The functions that pick a target in a state's `guarded` cells.

A machine's text has only their names. Like its classes, they stay in the process that declared them, where a machine
that is read back from a store, a snapshot or a Temporal history finds them again.
"""

from collections.abc import Callable, Mapping

from phasegate.contract.outcomes import Outcome

Router = Callable[[Outcome], str]
"""Gives the target of the first edge whose conditions hold."""

DECLARED: dict[str, Mapping[str, Router]] = {}
"""The routers that each machine was last declared with in this process, by its digest and by states' paths."""
