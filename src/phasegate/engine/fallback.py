"""When a state's `fallback` does the work in place of its `agent`. It follows from the position, so it replays."""

from phasegate.contract.outcomes import Code
from phasegate.definition.machine import Machine, State
from phasegate.engine.position import Position

LONGEST_WAIT = 15 * 60
"""The fallback takes over from an agent that would wait longer than this many seconds."""


def is_fallbacks_turn(machine: Machine, position: Position) -> bool:
    """Whether the fallback has taken this step over, or one more FAILURE or TIMEOUT in the task could stop the run."""
    state = machine.states.get(position.state)
    if state is None or state.fallback is None:
        return False
    counters, limits = position.counters, {Code.FAILURE: machine.limits.failures, Code.TIMEOUT: machine.limits.timeouts}
    streaks = [(counters.code, counters.count), *((own.code, own.count) for own in counters.by_state.values())]
    last_chance = any(code in limits and count >= limits[code] - 1 for code, count in streaks)
    return last_chance or position.attempts.before_fallback > 0


def most_attempts(state: State) -> int:
    """The most attempts at one step. A fallback that takes over has as many again."""
    return (len(state.retry.waits) + 1) * (2 if state.fallback else 1)
