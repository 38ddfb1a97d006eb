"""Add checks to a shell string, so that it fails when any of its commands does.

Bash's `-e` lets some failures pass, and no setting changes that. So the string gets:

- a check of `$?` after each command, for a failure before an `&&`, after a `!`, or in a group that an `||` follows,
  and in macOS's bash 3.2 for that of `[[ ]]`, `(( ))` or a subshell;
- a trap in each `$(...)`, which has no status that the shell can read, and so signals its failure;
- the same signal where a crash would read as a "no": from what is piped into a search, and from a command whose
  "yes" leads to a failure, as in `! a` or `if a; then exit 1; fi`;
- a reader for what `head` or `grep -q` leaves in a pipe, so that the writer's status is its own;
- a `wait` that fails if any of its jobs did;
- all of this again in what it hands to `sh -c` or `bash -c`;
- the status of `a`, at the end of `a && exit 0; echo failed`.

A failure that the string plainly expects is left alone. `shell_idioms` says which those are.
"""

import re
import shlex
from collections import defaultdict
from enum import IntEnum
from itertools import dropwhile, takewhile

from attrs import evolve, frozen

from phasegate.execution import shell_code as code
from phasegate.execution import shell_idioms as idioms
from phasegate.execution.shell_grammar import PIPES, Command, Part, Span, Substitution, parse


class _Allowed(IntEnum):
    """How a substitution may fail."""

    NOTHING = 0
    ANSWER_NO = 1
    """It may exit 1, as in a condition."""
    ANYTHING = 2


@frozen
class _Scope:
    """What the commands around a command mean for it."""

    on_failure: str = code.END_SCRIPT
    """What a check does. It is empty where the script asks for the status itself, as in a condition."""
    allowed: _Allowed = _Allowed.NOTHING
    in_condition: bool = False
    in_substitution: bool = False
    remembers: bool = False
    """Whether a group is to run to its end, and then have the status of its last failure."""
    polls: bool = False
    """Whether it is in a loop that sleeps, whose conditions ask after something that fails until it is ready."""
    is_asked: bool = False
    """Whether a failure may be taken for the answer "no", as after a `!`."""
    bad_answer: bool | None = False
    """Whether it is a command's success that fails the string, or its failure, or neither."""

    def allowing(self, allowed: _Allowed) -> "_Scope":
        return evolve(self, allowed=max(self.allowed, allowed))


class Script:
    def __init__(self, text: str) -> None:
        self.needs_bash = False
        """Whether one command's status could hide another's, as it cannot in `a && b`, or `sh` could misread it."""
        self._text = text
        self._spared = [range(*found.span()) for found in idioms.OWN_HANDLING.finditer(text)]
        self._additions: dict[int, str] = defaultdict(str)
        self._removals: dict[int, int] = defaultdict(int)
        self._jobs: list[int] = []
        self._waits: list[Part] = []
        self._first_kill = len(text)
        self._exports_functions = False
        self._functions: list[Part] = []
        self._calls: dict[str, list[_Scope]] = defaultdict(list)
        """For each command's name, the scope of each place where it is called."""
        commands = parse(text)
        self._places = commands[:-1]
        """The commands that a message may name as the one that ended the string."""
        for number, command in enumerate(commands if self._places else []):
            if not self._is_spared(command.start):
                self._add(command.start, code.NOTE_PLACE.format(number))
        self._commands(commands, _Scope())
        self._keep_last_try(commands, code.CHECK.format(code.END_SCRIPT))
        while self._functions:  # Each comes after its callers, since they say how it may fail.
            self._function(self._functions.pop())
        self._check_jobs()

    def checked(self) -> str:
        """The string with its checks. Every line keeps its number."""
        text = self._text
        for place in sorted(self._additions, reverse=True):
            text = text[:place] + self._additions[place] + text[place + self._removals[place] :]
        if self.needs_bash:
            names = (re.sub(r"\n.*", " ...", command.text, flags=re.DOTALL) for command in self._places)
            text = code.NAME_PLACES.format(shlex.join(f": {name}" for name in names)) + text
        export = "export -f {}; " * self._exports_functions
        helpers = ""
        for name, helper in code.HELPERS.items():  # One may call those after it.
            helpers += (helper + export.format(name)) * (name in helpers + text)
        return helpers + text

    def _add(self, place: int, text: str) -> None:
        self._additions[place] += text

    def _replace(self, span: Span, text: str) -> None:
        self._add(span.start, text)
        self._removals[span.start] = len(span.text)

    def _is_spared(self, place: int) -> bool:
        return any(place in span for span in self._spared)

    def _commands(self, commands: list[Command], scope: _Scope, *, is_loop: bool = False, unread: bool = False) -> None:
        """Check each command whose status the next would hide. `unread` says that only a check reads the last one's."""
        self.needs_bash |= len(commands) > 1 or (is_loop and not all(map(idioms.is_an_if, commands)))
        for command, following in zip(commands, [*commands[1:], None], strict=False):
            is_hidden = not idioms.READS_STATUS.match(following.text) if following else is_loop
            is_strict = bool(scope.on_failure) and not self._is_spared(command.end - 1)
            is_checked = is_hidden and is_strict
            self._command(command, scope, unread=is_checked if following else unread)
            if command.ampersand:
                self._jobs.append(command.ampersand.end)
            elif (following or unread) and is_strict and idioms.stores_an_answer(command, self._text[command.end :]):
                self._add(command.end, code.CHECK_ANSWER.format(code.KEEP_STATUS * bool(following), scope.on_failure))
            elif not idioms.is_an_if(command):
                self._add(command.end, code.CHECK.format(scope.on_failure) * is_checked)
            elif unread and not following and command.parts[-1].joiner == "&&" and not idioms.is_a_try(command):
                self._add(command.end, "; :")  # The "no" of a condition is not a failure of the loop around it.

    def _command(self, command: Command, scope: _Scope, *, unread: bool) -> None:
        parts = command.parts
        last_or = max((part.start for part in parts if part.joiner == "||"), default=0)
        is_forgiven = not idioms.FAILS.search(self._text, last_or, command.end)
        if scope.polls and idioms.is_an_if(command):
            scope = scope.allowing(_Allowed.ANYTHING)
        asks = parts[-1].joiner == "&&" and idioms.is_an_if(command) and not idioms.is_a_try(command)
        for number, part in enumerate(parts, 1):
            within = evolve(scope, is_asked=True) if part.is_negated or asks else scope
            if part.is_negated or part.start < last_or:
                within = evolve(within, on_failure="", remembers=scope.in_condition or not part.is_negated)
            is_feared = idioms.gives_up(dropwhile(lambda later: later.joiner != "&&", parts[number:]))
            if part.start < last_or and is_forgiven:  # In `a && exit 1 || exit 0`, the `||` is only for a "no".
                within = within.allowing(_Allowed.ANSWER_NO if is_feared and not scope.polls else _Allowed.ANYTHING)
            if self._is_spared(part.start):
                within = within.allowing(_Allowed.ANYTHING)
            within = _with_bad_answer(within, part, is_feared=is_feared)
            if part.defines:
                self._functions.append(part)
            else:
                before, after = _around_asked(part, parts[number:], within)
                opening, closing = _around_piped(parts[:number], parts[number:])
                self._add(part.start, before + opening)
                self._part(part, within, unread=unread and len(parts) == 1 and not part.is_negated)
                self._add(part.end, closing + after)

    def _part(self, part: Part, scope: _Scope, *, unread: bool = False) -> None:
        words = part.words
        self.needs_bash |= part.joiner in PIPES or idioms.is_bash_only(part)
        self._calls[part.name].append(scope)
        if part.name == "wait" and not self._is_spared(part.start):
            self._waits.append(part)
        if any(word in idioms.KILLS for word in words) or words[:2] == ["wait", "-n"]:
            self._first_kill = min(self._first_kill, part.start)
        if words[:2] == ["export", "-f"]:  # A child shell needs the helpers that those functions call.
            self._exports_functions = self.needs_bash = True
        self._substitutions(part, scope)
        is_watched = scope.allowed < _Allowed.ANYTHING and not idioms.MAY_FAIL.search(part.text)
        if is_watched and (scope.bad_answer or scope.in_substitution) and (place := idioms.search_of_xargs(part)):
            self._add(place, code.EACH_SEARCH)
        # Where a failure is the answer "no", a shell that stopped early would give that answer unasked.
        if not scope.allowed and (not scope.is_asked or scope.on_failure.startswith("_pg_signal")):
            self._inner_shell(part)
        if part.bodies:
            self._compound(part, scope, unread=unread and part.name not in ("(", "eval"))

    def _inner_shell(self, part: Part) -> None:
        """Make an `sh -c` as strict as the string. Text that is computed, or that a tool fills in, gets no checks."""
        if not (call := idioms.CALLS_SHELL.match("\0".join(token.text for token in part.tokens))):
            return
        shell, text = (part.tokens[call.string.count("\0", 0, end)] for end in (call.end("shell"), call.end()))
        if idioms.LITERAL.fullmatch(text.text):
            inner = Script(plain := shlex.split(text.text)[0])
            if not inner.needs_bash and inner.checked() == plain:
                return
            # Single quotes would end the text of an `eval` that has none.
            if not {"xargs", "find"} & set(part.words) and (text.text[0] == "'" or "eval" not in self._text):
                self._replace(text, shlex.quote(inner.checked()))
        self._replace(shell, "bash -e -o pipefail")
        self.needs_bash = True

    def _compound(self, part: Part, scope: _Scope, *, unread: bool) -> None:
        is_loop, after = part.name in idioms.LOOPS, ""
        if part.name == "(":
            scope = evolve(scope, on_failure="exit $?", remembers=False)
        elif scope.remembers:
            status = f"_pg_{part.start}"
            scope = evolve(scope, on_failure=f"{status}=$?; (exit ${status}) && :", remembers=False)
            self._add(part.start, f"{{ {status}=0; ")
            after = f" && (exit ${status}); }}"
        if part.name == "eval":  # The shell must not expand a check's `$?` before `eval` reads it.
            start, end = part.tokens[1].start, part.tokens[1].end
            self._text = f"{self._text[:start]}'{self._text[start + 1 : end - 1]}'{self._text[end:]}"
        if sleeps := is_loop and idioms.SLEEPS.search(part.text):
            scope = evolve(scope, polls=True)
        asking = scope.allowing(_Allowed.ANYTHING if scope.polls else _Allowed.ANSWER_NO)
        asking = evolve(asking, on_failure="", in_condition=True, remembers=True)
        for number, commands in enumerate(part.conditions):
            self._commands(commands, evolve(asking, bad_answer=idioms.bad_answer(part, number)))
        for commands in part.bodies:
            self._commands(commands, scope, is_loop=is_loop, unread=unread)
            if sleeps or (is_loop and idioms.COUNTS.match(part.text)):
                self._keep_last_try(commands)
        self._add(part.end, after)

    def _function(self, body: Part) -> None:
        calls = self._calls[body.defines] or [_Scope()]
        allowed, answers = min(call.allowed for call in calls), {call.bad_answer for call in calls}
        answer = answers.pop() if len(answers) == 1 else None if allowed else False
        self._part(body, _Scope("return $?", allowed, bad_answer=answer))
        if self._exports_functions and body.name == "{":  # A child shell inherits no trap.
            self._add(body.start + 1, f" {code.HEED}")

    def _substitutions(self, part: Part, scope: _Scope) -> None:
        found = [substitution for token in part.tokens for substitution in token.substitutions]
        for substitution in found:
            # An assignment with no command has the status of its last substitution.
            self._substitution(substitution, scope, has_status=idioms.only_assigns(part) and substitution is found[-1])
        if found and part.name in ("exec", "exit") and part.words[1:]:
            self._add(part.start, "_pg_call ")

    def _substitution(self, substitution: Substitution, scope: _Scope, *, has_status: bool) -> None:
        text = substitution.text.strip()
        self.needs_bash |= not substitution.commands and "|" in text
        # `$(<file)` must stand alone, and `>(...)` may outlive the shell.
        if idioms.MAY_FAIL.search(text) or text.startswith("<") or substitution.opener == ">(":
            scope = scope.allowing(_Allowed.ANYTHING)
        signal = ""
        if scope.allowed < _Allowed.ANYTHING:
            signal = _signal(text, scope.allowed)
            self._add(substitution.start, "" if has_status else f'trap "{signal}" EXIT; ')
        scope = evolve(scope, on_failure=signal, remembers=False, is_asked=True, in_substitution=True)
        self._commands(substitution.commands, evolve(scope, bad_answer=None if scope.allowed else False))

    def _keep_last_try(self, commands: list[Command], then: str = "") -> None:
        """End with the status of `a`, if only idle commands follow an `a && exit` or an `a && break`."""
        busy = [command for command in commands if not idioms.IDLE.fullmatch(command.text)]
        if busy and busy[-1] is not commands[-1] and idioms.is_a_try(busy[-1]) and not self._is_spared(busy[-1].start):
            self._add(busy[-1].end, "; _pg_tried=$?")
            self._add(commands[-1].end, "; (exit $_pg_tried) && :" + then)

    def _check_jobs(self) -> None:
        """A server that is told to stop may exit with any status, so after a `kill` only a job that is named counts."""
        waits = [
            wait
            for wait in self._waits
            if wait.start < self._first_kill or re.match(r'wait\s+["$%]', wait.text)
            if not re.match(r"wait\s+-", wait.text)
        ]
        if self._jobs and waits:
            for place in self._jobs:
                self._additions[place] = code.NOTE_JOB + self._additions[place]
            for wait in waits:
                self._add(wait.start, "_pg_")


def _signal(text: str, allowed: _Allowed = _Allowed.NOTHING) -> str:
    if idioms.QUESTION.search(text):
        return "_pg_signal 1 123" if "xargs" in text else "_pg_signal 1"
    return "_pg_signal 1" if allowed else "_pg_signal"


def _with_bad_answer(scope: _Scope, part: Part, *, is_feared: bool) -> _Scope:
    """`is_feared` says that an `&&` leads from the part to a failure."""
    answer = is_feared or scope.bad_answer
    if part.is_negated and answer is not None:
        answer = not answer
    is_quiet = idioms.MAY_FAIL.search(part.text) or (not part.is_negated and idioms.QUIET_SEARCH.search(part.text))
    return evolve(scope, bad_answer=None if answer and is_quiet else answer, is_asked=scope.is_asked or is_feared)


def _around_asked(part: Part, later: list[Part], scope: _Scope) -> tuple[str, str]:
    """What stands before and after a part whose crash would be taken for the answer "no"."""
    is_asked = scope.is_asked or scope.allowed or scope.bad_answer
    if scope.allowed is _Allowed.ANYTHING or not is_asked or idioms.MAY_FAIL.search(part.text):
        return "", ""
    readers = list(takewhile(lambda reader: reader.joiner in PIPES, later))
    if any(idioms.SEARCH.search(f"{reader.text} ") for reader in readers):
        return "{ ( ", f" ) || {_signal(part.text)}; }}"  # This passes, so the pipe has the search's own answer.
    if not scope.bad_answer or part.bodies or part.name in idioms.JUMPS:
        return "", ""
    if idioms.says_no_with_1(part):
        return "{ ", " || _pg_searched 123; }" if "xargs" in part.text else " || _pg_searched; }"
    return ("", "") if idioms.QUESTION.match(part.text) else ("{ ", " || _pg_started; }")


def _around_piped(so_far: list[Part], later: list[Part]) -> tuple[str, str]:
    """What stands before and after the last part so far, so that a reader which has seen enough fails no writer."""
    *earlier, part = so_far
    if later and later[0].joiner in PIPES and idioms.is_endless(so_far):
        return "{ ", " || _pg_cut_off; }"
    if part.joiner in PIPES and idioms.STOPS_READING.search(part.text) and not idioms.is_endless(earlier):
        return "{ ", "; _pg_drain; }"
    return "", ""
