"""Find where each command of a shell string ends, and add a check of its status there.

Bash's `-e` lets some failures pass: one before an `&&`, one after a `!`, any within `$(...)` or within a group that an
`&&` follows, and in macOS's bash 3.2 that of `[[ ]]`, `(( ))` or a subshell. No setting changes that, so the string
is given checks of its own. This reads only enough of bash's grammar to place them, and leaves syntax errors to bash.
"""

import re

# A `case` changes neither `$_` nor `PIPESTATUS`. Within `$(...)`, bash 3.2 needs each pattern's opening bracket.
_CHECK = "; case $? in (0) ;; (*) {};; esac"
_END_SCRIPT = (
    'set -- $?; echo "A part of this command exited $1, which ends it. Write a mere condition with if." >&2; exit $1'
)
_END_SUBSHELL, _END_FUNCTION = "exit $?", "return $?"

_OPERATOR = r";;&|;;|;&|&&|\|\||\|&|[<>]&|>\||&>|<<<|\(\s*\)|[;&|()\n]|[<>](?!\()"
_WORD_END = r"(?=[ \t\n;&|()]|[<>](?!\())"
_BRACKET = r"\)"
_CLOSING = ("", ")", ";;", ";&", ";;&")
_CLOSING_WORDS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
_JOINING = ("&&", "||", "|", "|&")
_DECLARING = ("export", "local", "readonly", "declare", "typeset")
_ASSIGNMENT = re.compile(r"\w+\+?=(?!\()|(?=\"\w+=)")
_SUBSTITUTION = re.compile(r"\$\((?!\()|`")
_JUMPS = ("exit", "return", "break", "continue")
_BASH_ONLY = re.compile(r"\[\[|\(\(.*|source", re.DOTALL)
_FAILING_GROUP = re.compile(r"[;\n{]\s*(?:exit|return)\s+[1-9]\d*\s*[;\n]\s*\}\Z")
_OWN_HANDLING = re.compile(r"\bset\s+(?:[-+]\w+\s+)*(?:\+[a-z]*e|\+o\s+errexit)(?s:.*?)(?:\bset\s+-\w*e|\Z)")
"""From a `set +e` to the next `set -e`, a script looks at statuses itself."""


class Script:
    def __init__(self, text: str) -> None:
        self.needs_bash = False
        """Whether one command's status could hide another's, as it cannot in `a && b`, or `sh` could misread it."""
        self._text, self._at, self._depth = text, 0, 0
        self._checks: list[tuple[int, int, str]] = []
        """The place of each check, how many subshells and functions it is within, and how it leaves the innermost."""
        self._documents: list[str] = []
        """A pattern for each here-document that starts on the next line."""
        self._declarations: list[tuple[int, int, list[tuple[int, int]]]] = []
        """The start and end of each command like `export x=$(a)`, and of each value that it assigns."""
        while self._commands(_END_SCRIPT):
            pass

    def checked(self) -> str:
        """The string with its checks. Every line keeps its number."""
        text, spared = self._text, [range(*found.span()) for found in _OWN_HANDLING.finditer(self._text)]
        for start, end, values in self._declarations:
            if not any(start in span for span in spared):
                return Script(text[:start] + self._declared_apart(start, end, values) + text[end:]).checked()
        for place, _, leave in sorted(self._checks, reverse=True):
            if not any(place in span for span in spared):
                text = text[:place] + _CHECK.format(leave) + text[place:]
        return text

    def _declared_apart(self, start: int, end: int, values: list[tuple[int, int]]) -> str:
        """`export x=$(a)` has the status of `export`. This assigns the same, and has that of `a`."""
        first, command = "", ""
        for number, (left, right) in enumerate(values):
            begins = "" if number else " && _pg_status=0"
            first += f"_pg_{number}={self._text[left:right]}{begins} || _pg_status=$?; "
            command, start = f'{command}{self._text[start:left]}"$_pg_{number}"', right
        return f"{{ {first}{command}{self._text[start:end]} && (exit $_pg_status); }}"

    def _commands(self, leave: str) -> str:
        """Read commands up to the token that closes them, and give that token."""
        ended = None  # Where the last command's check goes, or 0 if it takes none.
        while True:
            first, token = len(self._checks), self._token_after_lines()
            if token in _CLOSING or token in _CLOSING_WORDS:
                if ended and token == "done":  # The next round would hide its status.
                    self._checks.append((ended, self._depth, leave))
                    self.needs_bash = True
                return token
            self.needs_bash |= ended is not None
            end, token = self._command(token, leave, first)
            if ended:
                self._checks.append((ended, self._depth, leave))
            if token not in (";", "\n", "&"):
                return token
            ended = 0 if token == "&" else end

    def _command(self, token: str, leave: str, first: int) -> tuple[int, str]:
        """Read a command with all that is joined to it. Gives the place for its check, and the token after it.

        `a && exit` takes no check: it is an `if`, since what follows could be reached in no other way.
        Nor does `a && { b; exit 1; }`.
        """
        end, at_start, is_negated, jumps = self._at, True, False, False
        while token not in (";", "\n", "&", *_CLOSING) and not (at_start and token in _CLOSING_WORDS):
            # To dash, `a &> log` puts `a` in the background, and `! [[ a ]]` is a missing program that has passed.
            self.needs_bash |= token in ("|", "|&", "&>") or (at_start and bool(_BASH_ONLY.fullmatch(token)))
            if token == "||":
                self._drop_checks(first)
            if token == "()" or (at_start and token == "function"):
                self._function(is_named=token == "()")
            elif at_start:
                is_negated, jumps = is_negated or token == "!", token in _JUMPS
                self._compound(token, leave)
                if token in _DECLARING:
                    self._declaration(self._at - len(token))
                jumps |= token == "{" and bool(_FAILING_GROUP.search(self._text, 0, self._at))
            end, at_start = self._at, token in _JOINING or (at_start and token in ("!", "time"))
            token = self._token_after_lines() if token in _JOINING else self._token(at_start)
        if is_negated:
            self._drop_checks(first)
        return 0 if jumps else end, token

    def _compound(self, token: str, leave: str) -> None:
        """Read the rest of the compound command that this token opens, if it opens one."""
        if token == "(":
            self._subshell()
        elif token == "{":
            self._commands(leave)
        elif token == "[[":
            self._skip(r"(?<=[\s)])\]\]")
        elif token in ("if", "while", "until"):
            while token in ("if", "while", "until", "elif", "then", "else", "do"):
                first, is_condition = len(self._checks), token not in ("then", "else", "do")
                token = self._commands(leave)
                if is_condition:
                    self._drop_checks(first)
        elif token in ("for", "select"):
            self._pass("do", "{")
            self._commands(leave)
        elif token == "case":
            self._pass("in")
            while self._pass(")", "esac") == ")" and self._commands(leave) != "esac":
                pass

    def _declaration(self, start: int) -> None:
        """Read the words after an `export` or its like."""
        values = []
        while not re.compile(r"(?:[ \t]|\\\n)*(?:[;&|()<>#\n]|\d+[<>]|\Z)").match(self._text, self._at):
            word = self._token()
            if name := _ASSIGNMENT.match(word):
                values.append((self._at - len(word) + name.end(), self._at))
        if any(_SUBSTITUTION.search(self._text, *value) for value in values):
            self._declarations.append((start, self._at, values))
            self.needs_bash = True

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

    def _drop_checks(self, first: int) -> None:
        """The script asks for the status of what was just read, so a failure there must not end it."""
        self._checks[first:] = [check for check in self._checks[first:] if check[1] > self._depth]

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
        start, first = self._at, len(self._checks)
        if self._take(r"<<(?!<)-?[ \t]*"):
            tabs = r"\t*" if self._text.startswith("<<-", start) else ""
            last_line = re.escape(re.sub(r"""['"\\]""", "", self._token()))
            self._documents.append(rf"(?:[^\n]*\n)*?{tabs}{last_line}(?:\n|\Z)|.*")
        elif self._take(r"\n"):
            while self._documents:
                self._take(self._documents.pop(0))
            return "\n"
        elif self._take(r"\((?=\()"):
            self._skip(_BRACKET)
        elif not self._take(_OPERATOR):
            self._skip(_WORD_END)
            # Only a lone assignment has the status of its `$(...)`. Elsewhere, a check would just cut the text short.
            is_assignment = at_start and re.match(r"\w+\+?=", self._text[start : self._at])
            if not (is_assignment and re.match(r"[ \t]*(?:[;&|)\n#]|\Z)", self._text[self._at :])):
                del self._checks[first:]
        return self._text[start : self._at]

    def _skip(self, end: str, *, quoted: bool = False) -> None:
        """Go past the pattern `end`, which does not count within quotes, brackets or an expansion."""
        while self._at < len(self._text) and not self._take(end):
            if self._take(r"\$\((?=\()"):
                self._skip(_BRACKET)
            elif self._take(r"\$\(" if quoted else r"[$<>]\("):
                self._subshell()
            elif self._take(r"\$\{"):
                self._skip(r"\}", quoted=quoted)
            elif self._take('"'):
                self._skip('"', quoted=True)
            elif backticks := self._take(r"`(?:\\.|[^`\\])*`"):
                self.needs_bash |= "|" in backticks[0]
            elif (end == _WORD_END and self._take(r"[=?*+@!]\(")) or (end == _BRACKET and self._take(r"\(")):
                self._skip(_BRACKET)
            elif not (end == _BRACKET and self._take(r"(?<=\s)#[^\n]*")):
                self._take(r"\\.|." if quoted else r"\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|.")

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.DOTALL).match(self._text, self._at):
            self._at = found.end()
        return found
