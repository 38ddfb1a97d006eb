"""Find where each command of a shell string ends, and add a check of its status there.

Bash's `-e` lets some failures pass: one before an `&&`, one after a `!`, any within `$(...)` or within a group that an
`&&` or `||` follows, that of a job, and in macOS's bash 3.2 that of `[[ ]]`, `(( ))` or a subshell. No setting changes
that, so the string is given checks of its own. This reads only enough of bash's grammar to place them, and leaves
syntax errors to bash.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# A `case` changes neither `$_` nor `PIPESTATUS`. Within `$(...)`, bash 3.2 needs each pattern's opening bracket.
_CHECK = "; case $? in (0) ;; (*) {};; esac"
_END_SCRIPT = (
    'set -- $?; echo "A part of this command exited $1, which ends it. Write a mere condition with if." >&2; exit $1'
)
_END_SUBSHELL, _END_FUNCTION = "exit $?", "return $?"
_SIGNAL = (
    'trap "exit 1" USR1; _pg_signal() { set -- $? $1; case $1 in (0|141|$2) ;; (*) echo "A command substitution exited'
    ' $1, which fails this command. If that is fine, end it with || true." >&2; kill -USR1 $$;; esac; }; '
    '_pg_call() { "$@"; }; '
)
"""A `$(...)` among a command's words has no status that the shell can read, so it signals its failure.

A shell heeds a signal only between commands, so `exec` and `exit` go through a function.
"""
_WAIT = (
    '_pg_wait() { local IFS=" " job left failed=0; for job in ${@:-${_pg_jobs[BASH_SUBSHELL]-}}; do'
    " wait $job || failed=$?; left=${_pg_jobs[BASH_SUBSHELL]-}; _pg_jobs[BASH_SUBSHELL]=${left/ $job / }; done;"
    " return $failed; }; "
)
"""A `wait` that fails if any of its jobs did. Bash forgets a job that has ended, so each is noted as it starts."""
_NOTE_JOB = ' _pg_jobs[BASH_SUBSHELL]+=" $! ";'

_OPERATOR = r";;&|;;|;&|&&|\|\||\|&|[<>]&|>\||&>|<<<|\(\s*\)|[;&|()\n]|[<>](?!\()"
_WORD_END = r"(?=[ \t\n;&|()]|[<>](?!\())"
_BRACKET = r"\)"
_CLOSING = ("", ")", ";;", ";&", ";;&")
_CLOSING_WORDS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
_JOINING = ("&&", "||", "|", "|&")
_JUMPS = ("exit", "return", "break", "continue")
_BASH_ONLY = re.compile(r"\[\[|\(\(.*|source", re.DOTALL)
_FAILING_GROUP = re.compile(r"[;\n{]\s*(?:exit|return)\s+[1-9]\d*\s*[;\n]\s*\}\Z")
_QUESTION = re.compile(r"(?:^|[\s(`|])(?:\[\[?|\(\(|test|[efp]?grep|rg|which|command|type|lsof|cmp|diff(?!.*--name))\s")
"""A command whose status 1 means "no", and not that something is wrong."""
_EXPECTED_TO_FAIL = re.compile(r"2>\s*/dev/null|[(`]nproc[)`]")
"""macOS has no `nproc`, and `make -j` does without it."""
_FAILS = re.compile(r"\b(?:(?:exit|return)\b(?![ \t]+0)|false\b)")
_LEAVES_IF_GOOD = re.compile(r"&&\s*(?:(?:exit|return)(?:[ \t]+0)?|break)\Z")
_IDLE = re.compile(r"(?:echo|printf|cat|tail|sleep)\b(?:>&2|[^>|&])*|\w+=\S*|\w+=\$\(\(.*\)\)")
"""A command that only talks, waits or counts, and so cannot make good a failure."""
_SUBSTITUTED = re.compile(r"[ \t]++(?![\d&]?[<>])[^\n;&|]*(?:\$\(|`)")
_JOB = re.compile(r'[ \t]+["$%]')
_PLAIN_TEXT = re.compile(r"""[ \t]+(?:'(?![^']*eval)([^']*)'|"([^"'$`\\]*)")(?=[ \t]*(?:[;&|)\n]|\Z))""")
_OWN_HANDLING = re.compile(r"\bset\s+(?:[-+]\w+\s+)*(?:\+[a-z]*e|\+o\s+errexit)(?s:.*?)(?:\bset\s+-\w*e|\Z)")
"""From a `set +e` to the next `set -e`, a script looks at statuses itself."""


class Script:
    def __init__(self, text: str) -> None:
        self.needs_bash = False
        """Whether one command's status could hide another's, as it cannot in `a && b`, or `sh` could misread it."""
        self._text, self._at, self._depth = text, 0, 0
        self._spared = [range(*found.span()) for found in _OWN_HANDLING.finditer(text)]
        self._is_condition = self._ends_jobs = False
        self._checks: list[tuple[int, int, str]] = []
        """The place of each check, how many subshells and functions it is within, and how it leaves the innermost."""
        self._signals: list[tuple[int, str]] = []
        """The place and the text of each call of `_pg_signal`."""
        self._additions: list[tuple[int, str]] = []
        """Any other text to put in, with its place."""
        self._groups: list[tuple[int, int]] = []
        """The start and end of each compound command, the inner ones first."""
        self._substitutions: list[int] = []
        """Where each command substitution of the word at hand starts."""
        self._jobs: list[int] = []
        self._waits: list[int] = []
        self._documents: list[str] = []
        """A pattern for each here-document that starts on the next line."""
        while self._commands(_END_SCRIPT):
            pass

    def checked(self) -> str:
        """The string with its checks. Every line keeps its number."""
        added = [*self._additions, *self._signals, *((at, _CHECK.format(leave)) for at, _, leave in self._checks)]
        text, has_jobs = self._text, bool(self._jobs and self._waits)
        if has_jobs:
            added = [(at, _NOTE_JOB) for at in self._jobs] + added + [(at, "_pg_") for at in self._waits]
        for place, addition in sorted(added, key=lambda placed: placed[0])[
            ::-1
        ]:  # Those at one place keep their order.
            text = text[:place] + addition + text[place:]
        return _SIGNAL * bool(self._signals) + _WAIT * has_jobs + text

    def _is_spared(self, place: int) -> bool:
        return any(place in span for span in self._spared)

    def _check(self, place: int, leave: str) -> None:
        if place and not self._is_spared(place):
            self._checks.append((place, self._depth, leave))

    def _commands(self, leave: str) -> str:
        """Read commands up to the token that closes them, and give that token."""
        ended = None  # Where the last command's check goes, or 0 if it takes none.
        tried = 0  # The end of an `a && break` or its like, if only idle commands have come since.
        while True:
            token = self._token_after_lines()
            if token in _CLOSING or token in _CLOSING_WORDS:
                if ended and tried and token in ("", "done"):
                    self._additions += [(tried, "; _pg_tried=$?"), (ended, "; (exit $_pg_tried) && :")]
                elif ended and token == "done":  # The next round would hide its status.
                    self._check(ended, leave)
                    self.needs_bash = True
                return token
            self.needs_bash |= ended is not None
            start = self._at - len(token)
            end, jumps, token = self._command(token, leave)
            self._check(ended or 0, leave)
            command = self._text[start:end]
            if _LEAVES_IF_GOOD.search(command) and not (_QUESTION.search(command) or self._is_spared(end)):
                tried = end
            elif not _IDLE.fullmatch(command):
                tried = 0
            if token == "&":
                self._jobs.append(self._at)
            ended = 0 if jumps or token == "&" else end
            if token not in (";", "\n", "&"):
                self._at -= len(token)  # It closes the commands.

    def _command(self, token: str, leave: str) -> tuple[int, bool, str]:
        """Read a command with all that is joined to it. Gives its end, whether it jumps, and the token after it.

        `a && exit` takes no check: it is an `if`, since what follows could be reached in no other way.
        Nor does `a && { b; exit 1; }`.
        """
        start, end, at_start, is_negated, jumps = self._at - len(token), self._at, True, False, False
        otherwise = 0  # The place of the last `||`.
        while token not in (";", "\n", "&", *_CLOSING) and not (at_start and token in _CLOSING_WORDS):
            # To dash, `a &> log` puts `a` in the background, and `! [[ a ]]` is a missing program that has passed.
            self.needs_bash |= token in ("|", "|&", "&>") or (at_start and bool(_BASH_ONLY.fullmatch(token)))
            if token == "||":
                otherwise = self._at
                self._drop_checks(start, remember=self._is_condition or not is_negated)
            if token == "()" or (at_start and token == "function"):
                self._function(is_named=token == "()")
            elif at_start:
                is_negated, jumps = is_negated or token == "!", token in _JUMPS
                self._compound(token, leave)
                self._builtin(token, leave)
                jumps |= token == "{" and bool(_FAILING_GROUP.search(self._text, 0, self._at))
            end, at_start = self._at, token in _JOINING or (at_start and token in ("!", "time"))
            token = self._token_after_lines() if token in _JOINING else self._token(at_start)
        if is_negated:
            self._drop_checks(start, remember=self._is_condition)
        if otherwise and not _FAILS.search(self._text, otherwise, end):
            self._signals = [signal for signal in self._signals if not start <= signal[0] < otherwise]
        return end, jumps, token

    def _builtin(self, token: str, leave: str) -> None:
        """Attend to the commands that run others, or wait for them."""
        if token == "eval":
            self.needs_bash = True
            if plain := _PLAIN_TEXT.match(self._text, self._at):
                start, end = plain.span(plain.lastindex or 0)
                self._text = f"{self._text[: start - 1]}'{self._text[start:end]}'{self._text[end + 1 :]}"
                with self._within(start, end):
                    self._commands(leave)
                self._groups.append((plain.start() - len(token), self._at))
        elif token in ("exec", "exit") and _SUBSTITUTED.match(self._text, self._at):
            self._signals.append((self._at - len(token), "_pg_call "))
        elif token in ("kill", "disown") or (token == "wait" and re.match(r"[ \t]+-", self._text[self._at :])):
            self._ends_jobs = True  # A server that is told to stop may exit with any status.
        elif (
            token == "wait"
            and not self._is_spared(self._at)
            and (not self._ends_jobs or _JOB.match(self._text, self._at))
        ):
            self._waits.append(self._at - len(token))

    @contextmanager
    def _within(self, start: int, end: int) -> Iterator[None]:
        """Read what stands between two quotation marks as if the string ended there."""
        rest, self._text, self._at = self._text[end:], self._text[:end], start
        yield
        self._text, self._at = self._text + rest, end + 1

    def _compound(self, token: str, leave: str) -> None:
        """Read the rest of the compound command that this token opens, if it opens one."""
        start = self._at - len(token)
        if token == "(":
            self._subshell()
        elif token == "{":
            self._commands(leave)
        elif token == "[[":
            self._word(r"(?<=[\s)])\]\]")
        elif token in ("if", "while", "until"):
            while token in ("if", "while", "until", "elif", "then", "else", "do"):
                first, was_condition, is_condition = self._at, self._is_condition, token not in ("then", "else", "do")
                self._is_condition |= is_condition
                token = self._commands(leave)
                self._is_condition = was_condition
                if is_condition:
                    self._drop_checks(first, remember=True)
        elif token in ("for", "select"):
            self._pass("do", "{")
            self._commands(leave)
        elif token == "case":
            self._pass("in")
            while self._pass(")", "esac") == ")" and self._commands(leave) != "esac":
                pass
        self._groups.append((start, self._at))

    def _subshell(self) -> None:
        self._depth += 1
        self._commands(_END_SUBSHELL)
        self._depth -= 1

    def _function(self, *, is_named: bool) -> None:
        if not is_named:
            self._token()
            self._take(r"\s*\(\s*\)")
        self._depth += 1
        self._compound(self._token_after_lines(), _END_FUNCTION)
        self._depth -= 1

    def _drop_checks(self, first: int, *, remember: bool) -> None:
        """The script asks for the status of what it has from `first` on, so a failure there must not end it.

        With `remember`, a group runs to its end, and then has the status of its last failure.
        """
        dropped = {place for place, depth, _ in self._checks if place >= first and depth <= self._depth}
        self._checks = [check for check in self._checks if check[0] not in dropped]
        for start, end in reversed(self._groups) if remember else ():
            if start >= first and (inside := {place for place in dropped if start < place < end}):
                dropped -= inside
                self._additions += [(start, f"{{ _pg_{start}=0; "), (end, f" && (exit $_pg_{start}); }}")]
                self._additions += [(place, _CHECK.format(f"_pg_{start}=$?")) for place in inside]

    def _pass(self, *wanted: str) -> str:
        while (token := self._token()) and token not in wanted:
            pass
        return token

    def _token_after_lines(self) -> str:
        while (token := self._token(at_start=True)) == "\n":
            pass
        return token

    def _token(self, at_start: bool = False) -> str:
        """The next operator or word, which is empty at the end. `at_start` says that a command would start there."""
        self._take(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
        start = self._at
        if self._take(r"<<(?!<)-?[ \t]*"):
            tabs = r"\t*" if self._text.startswith("<<-", start) else ""
            last_line = re.escape(re.sub(r"""['"\\]""", "", self._token()))
            self._documents.append(rf"(?:[^\n]*\n)*?{tabs}{last_line}(?:\n|\Z)|.*")
        elif self._take(r"\n"):
            while self._documents:
                self._take(self._documents.pop(0))
            return "\n"
        elif self._take(r"\((?=\()"):
            self._word(_BRACKET)
        elif not self._take(_OPERATOR):
            self._word(_WORD_END, at_start)
        return self._text[start : self._at]

    def _word(self, until: str, at_start: bool = False) -> None:
        """Read a word or an expression. Its substitutions signal their failures, since a check would cut them short."""
        start, outer, self._substitutions = self._at, self._substitutions, []
        self._skip(until)
        word, places, self._substitutions = self._text[start : self._at], self._substitutions, outer
        is_last = re.match(r"[ \t]*(?:[;&|)\n#]|\d?>|\Z)", self._text[self._at :])
        # A lone assignment has the status of its last substitution.
        end = places.pop() if places and at_start and is_last and re.match(r"\w+\+?=", word) else self._at
        inside = [place for place, _, _ in self._checks if start < place < end]
        self._checks = [check for check in self._checks if check[0] not in inside]
        if not (self._is_spared(start) or _EXPECTED_TO_FAIL.search(word)):
            signal = f"_pg_signal {int(self._is_condition or bool(_QUESTION.search(word)))}"
            self._signals += [(place, _CHECK.format(signal)) for place in inside]
            self._signals += [(place, f'trap "{signal}" EXIT; ') for place in places]

    def _skip(self, end: str, *, quoted: bool = False) -> None:
        """Go past the pattern `end`, which does not count within quotes, brackets or an expansion."""
        while self._at < len(self._text) and not self._take(end):
            if self._take(r"\$\((?=\()"):
                self._skip(_BRACKET)
            elif self._take(r"\$\(" if quoted else r"[$<>]\("):
                if not self._text[self._at :].lstrip().startswith("<"):  # `$(<file)` must stand alone.
                    self._substitutions.append(self._at)
                self._subshell()
            elif self._take(r"\$\{"):
                self._skip(r"\}", quoted=quoted)
            elif self._take('"'):
                self._skip('"', quoted=True)
            elif backticks := self._take(r"`(?:\\.|[^`\\])*`"):
                self._substitutions.append(backticks.start() + 1)
                self.needs_bash |= "|" in backticks[0]
                if not re.search(r'\\[`"$\\]', backticks[0]):  # These would mean something else inside.
                    with self._within(backticks.start() + 1, self._at - 1):
                        self._subshell()
            elif (end == _WORD_END and self._take(r"[=?*+@!]\(")) or (end == _BRACKET and self._take(r"\(")):
                self._skip(_BRACKET)
            elif not (end == _BRACKET and self._take(r"(?<=\s)#[^\n]*")):
                self._take(r"\\.|." if quoted else r"\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|.")

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.DOTALL).match(self._text, self._at):
            self._at = found.end()
        return found
