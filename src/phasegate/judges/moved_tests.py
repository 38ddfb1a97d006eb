"""Recognise an old test under a new id.

OLD puts the test files back, and with them most ids. But the code has a say in some: a Go module's path, a crate's
name, and the place and name of a test that stands among the code.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from attrs import evolve

from phasegate.evidence.baselines import Baseline, function_of
from phasegate.evidence.cases import Case, Ending


def moves(base: Baseline, old: Sequence[Case], renamed: Mapping[str, str]) -> dict[str, str]:
    """The id in BASE of each function that OLD has elsewhere, under the same name or the one that `renamed` gives it.

    A test that failed in BASE is not followed: a namesake that passes does not show that it was mended.
    """
    before = set(map(function_of, base.tests))
    now = {function_of(case.id) for case in old if case.ending is not Ending.UNLOADED}
    gone, come = defaultdict(list), defaultdict(list)
    for function in sorted(before - now - set(map(function_of, base.failed))):
        gone[renamed.get(_name(function), _name(function))].append(function)
    for function in sorted(now - before):
        come[_name(function)].append(function)
    pairs = (zip(come[name], were, strict=True) for name, were in gone.items() if len(come[name]) == len(were))
    return {new: was for each in pairs for new, was in each}


def with_old_ids(cases: Sequence[Case], moved: Mapping[str, str]) -> list[Case]:
    def restored(case: Case) -> Case:
        if (function := function_of(case.id)) not in moved:
            return case
        parameters = case.id.partition(function)[2]
        group, _, name = moved[function].partition("::")
        return evolve(case, group=group if name else "", name=(name or group) + parameters)

    return [restored(case) for case in cases]


def _name(function: str) -> str:
    """Without its package, its modules, or the file of a Rust doctest."""
    return re.sub(r"^.*(?:::|\.rs - )", "", function)
