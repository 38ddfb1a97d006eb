"""Give a join the concerns that its children raised or accepted."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from phasegate.contract.concerns import OF_THE_FILES, Concern, accepts_in
from phasegate.definition.machine import COMPLETED
from phasegate.definition.reviewers import is_strict
from phasegate.engine.concerns import APPROVED, handed_up, still_open
from phasegate.judges.judge import Judge, Trial
from phasegate.text.phrases import clip
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


class Reviews(Judge):
    async def examine(self, trial: Trial) -> None:
        context, watcher = trial.attempt.context, trial.watcher
        if not (watcher and watcher.state.delegation):
            return
        # The work of a child that completed stays in the files, even if the join fails.
        children = [run for run in context.tree.present_children(context.run) if trial.claim or run.state == COMPLETED]
        for child in children:
            for concern in handed_up(child.position.files):
                trial.concern(concern.name, *concern.evidence)
        left_open = set(watcher.concerns)
        # What a child accepted is this run's concern too, so that a later change to the files drops the acceptance.
        # Those of the files it works out for itself.
        accepted = [each for child in children for each in _accepted(child) if each.name not in OF_THE_FILES]
        for concern in accepted:
            trial.concern(concern.name, *concern.evidence)
        for name in watcher.concerns.keys() - left_open:
            by = ", ".join(dict.fromkeys(each.accepted_by for each in accepted if each.name == name))
            why = " ".join(dict.fromkeys(each.why for each in accepted if each.name == name))
            watcher.concerns[name] = evolve(watcher.concerns[name], accepted_by=by, why=clip(why, 5_000))
        names = [concern.name for concern in still_open(watcher.files)]
        answers = [answer for child in children for answer in _answers(context.tree, child, names)] if names else []
        watcher.accepts = {
            name: " ".join(dict.fromkeys(answer[name] for answer in answers))
            for name in names
            if answers and all(name in answer for answer in answers)
        }


def concerns_told(run: Node) -> list[str]:
    """A line of a commit's message for each concern that was accepted in a run, or in the children of its states."""
    return [f"Concern: {concern}" for concern in _accepted(run)]


def _accepted(run: Node) -> list[Concern]:
    files = run.position.files
    own = files.concerns if run.machine.has_backlog else (*files.earlier_concerns, *files.concerns)
    return [concern for concern in own if concern.accepted_by]


def _answers(tree: Tree, run: Node, names: list[str]) -> Iterator[Mapping[str, str]]:
    """What each agent and person in a child run accepted. One that failed, or was not asked, accepted nothing."""
    outcomes = run.position.handoff.outcomes if run.state == COMPLETED else {}
    for name, state in run.machine.states.items():
        if state.kind == "manual":
            yield dict.fromkeys(names, APPROVED) if name in outcomes else {}
        elif state.kind == "agent" and not is_strict(tree.root.machine):
            yield accepts_in(outcomes[name]) if name in outcomes else {}
    for child in tree.children(run):
        yield from _answers(tree, child, names)
