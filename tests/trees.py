"""Seeded trees of machines, and an agent for them whose reply depends on nothing but the seed and the step."""

import random

from phasegate import TransientError, load_machine
from phasegate.contract.step import briefing_of

from support import error, sample

INPUTS = {"pages": ["one", "two", "three"]}
_STOPS = ["FAILED", "FAILED", "ESCALATED", "HALTED"]


def tree(seed, *, all_at_once=False):
    """Up to three levels. With `all_at_once`, no `jobs`, budget or person makes a child wait for its siblings."""
    chance = random.Random(seed)

    def doer():
        return chance.choice([{}, {}, {}, {"manual": not all_at_once}, {"agent": "first", "fallback": "second"}])

    def children(depth, earlier):
        jobs = {} if all_at_once else chance.choice([{}, {"jobs": 1}, {"jobs": 2}])
        one = lambda: {"machine": machine(depth + 1)} if chance.random() < 0.5 else doer()  # noqa: E731
        kind = chance.choice(["machine", "parallel", "each"])
        if kind == "machine":
            return {"machine": machine(depth + 1)}
        if kind == "parallel":
            return {"parallel": {name: one() for name in "xyz"[: chance.randint(1, 3)]}} | jobs
        source = chance.choice(["inputs.pages", *(f"{name}.parts" for name in earlier)])
        return {"each": source} | one() | jobs | chance.choice([{}, {}, {"need": 2}, {"keep_going": True}])

    def machine(depth):
        names, states, plain = "ABC"[: chance.randint(1, 3 - bool(depth))], {}, []
        for name, after in zip(names, [*names[1:], "COMPLETED"], strict=True):
            back = names[: names.index(name) + 1]
            on = {"SUCCESS": after, "FAILURE": chance.choice([*back, *_STOPS]), "TIMEOUT": chance.choice(back)}
            if chance.random() < (0.6, 0.3, 0)[depth] or (not depth and len(plain) == len(names) - 1 == len(states)):
                states[name] = children(depth, plain) | {"on": on}
            else:
                states[name] = doer() | {"on": on}
                plain.append(name)
        if depth and "each" not in states[names[-1]] and chance.random() < 0.2:
            states[names[-1]]["on"]["SUCCESS"] = "NEXT"
            states["NEXT"] = {"controller": {"task": names[-1], "finished": "COMPLETED"}}
            if len(names) > 1:
                states[names[-2]]["on"]["SUCCESS"] = "NEXT"
        limits = {"steps": chance.randint(3, 6), "failures": chance.randint(2, 3), "items": 3, "planned_tasks": 2}
        budget = {"cost": 4} if not all_at_once and chance.random() < 0.2 else {}
        return {"name": "generated", "states": states, "limits": limits | budget, "retry": {"waits": [0]}}

    return load_machine(machine(0))


def reply(seed, step, mood):
    """A report or an exception, and its cost. `mood` lists what the agent may do, the likelier more often."""
    chance, required = random.Random(f"{seed} {step.id} {step.attempt}"), briefing_of(step).requirements
    code, cost = chance.choice(mood), chance.choice([None, 0.25, 0.5])
    if step.kind == "manual" and code in ("fault", "nonsense"):
        code = "SUCCESS"
    if code == "fault":
        return TransientError("Busy."), None
    if code == "nonsense":
        return "I did it.", cost
    fields = {"percent": min(int(step.id.rpartition(":")[2]), 99)} if code == "PARTIAL" else {}
    if code == "SUCCESS":
        fields["data"] = {key: INPUTS["pages"][: chance.randint(0, 3)] for key in required.lists}
        fields |= {"tasks": ["first", "second"]} if required.planned_tasks else {}
    if chance.random() < 0.15:
        fields["errors"] = [error(f"e-{chance.getrandbits(40)}", chance.choice(["P1", "P2", *["P3"] * 6]))]
    return sample(code, **fields), cost


def descendants(run):
    for child in run.children:
        yield child
        yield from descendants(child)
