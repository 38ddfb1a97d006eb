"""`verify`: each of the state's commands must pass. All of them run, so that the agent hears of everything at once."""

from phasegate.definition.machine import State
from phasegate.execution.attempt import Attempt
from phasegate.execution.turns import run_gate
from phasegate.judges.judge import Judge, Trial


class Verify(Judge):
    def may_object(self, state: State, has_checks: bool) -> bool:
        return bool(state.verify)

    def runs_code(self, attempt: Attempt) -> bool:
        return bool(attempt.state.verify)

    async def examine(self, trial: Trial) -> None:
        attempt = trial.attempt

        def failures() -> list[str]:
            attempt.watch()
            endings = (attempt.workspace.execute(command, trial.time_limit) for command in attempt.state.verify)
            return [ended.account() for ended in endings if ended.status != 0]

        if trial.claim and attempt.state.verify and not attempt.context.tree.dry:
            trial.object("verify", await attempt.runner.at_length(lambda: run_gate(attempt, failures, bool)))
