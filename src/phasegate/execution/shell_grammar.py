"""Read a shell string into a tree of its commands, each with its place in the string.

This is only as much of bash's grammar as it takes to see where commands start and end. Syntax errors are left to bash.
"""

from __future__ import annotations

import re

from attrs import Factory, define

_REDIRECTION = r"&>|(?:\d*|\{\w+\})(?:<<<|[<>]&|>\||>>|<(?![<(])|>(?!\())"
_OPERATOR = rf"{_REDIRECTION}|;;&|;;|;&|&&|\|\||\|&|[;&|()]"
_WORD_END = r"(?=[ \t\n;&|()]|[<>](?!\())"
_BRACKET = r"\)"
_SEPARATORS = (";", "\n", "&")
_CLOSING = ("", ")", ";;", ";&", ";;&")
_CLOSING_WORDS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
PIPES = ("|", "|&")
_JOINING = ("&&", "||", *PIPES)
_PLAIN_TEXT = re.compile(r"""[ \t]+(?:'(?![^']*eval)([^']*)'|"([^"'$`\\]*)")(?=[ \t]*(?:[;&|)\n]|\Z))""")


@define
class Span:
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@define
class Substitution(Span):
    """What stands within `$(...)`, `<(...)`, `>(...)` or backticks."""

    opener: str
    commands: list[Command]


@define
class Token(Span):
    """A word, an operator or an expression. The one at the end of the string is empty."""

    substitutions: list[Substitution]


@define
class Part(Span):
    """A simple command, a compound one such as a loop, or the definition of a function."""

    tokens: list[Token]
    """Its own words and redirections, without those of the commands within it."""
    joiner: str = ""
    """The `&&`, `||` or pipe before it."""
    is_negated: bool = False
    """Whether its pipeline begins with `!`."""
    defines: str = ""
    """The name of the function whose body it is."""
    conditions: list[list[Command]] = Factory(list)
    bodies: list[list[Command]] = Factory(list)
    """The commands within it. An `eval` has a body if it is given plain text."""

    @property
    def name(self) -> str:
        return self.tokens[0].text

    @property
    def words(self) -> list[str]:
        """Its tokens without the redirections and their files."""
        words, is_file = [], False
        for token in self.tokens:
            redirects = bool(re.fullmatch(_REDIRECTION, token.text))
            if not (redirects or is_file):
                words.append(token.text)
            is_file = redirects
        return words


@define
class Command(Span):
    """Parts that are joined by `&&`, `||` and pipes."""

    parts: list[Part]
    ampersand: Token | None
    """The `&` that makes it a job."""


def parse(text: str) -> list[Command]:
    reader, commands = _Reader(text), []
    while reader.at < len(text):
        commands += reader.commands()[0]
    return commands


class _Reader:
    def __init__(self, text: str, at: int = 0) -> None:
        self._text, self.at = text, at
        self._documents: list[str] = []
        """A pattern for each here-document that starts on the next line."""

    def commands(self) -> tuple[list[Command], str]:
        """The commands up to the token that closes them, and that token."""
        commands: list[Command] = []
        while (token := self._token_after_lines()).text not in _CLOSING + _CLOSING_WORDS:
            start, parts = token.start, [self._part(token)]
            while (token := self._rest_of(parts[-1])).text in _JOINING:
                parts.append(self._part(self._token_after_lines(), token.text))
                parts[-1].is_negated |= parts[-2].is_negated and token.text in PIPES
            ampersand = token if token.text == "&" else None
            commands.append(Command(start, self._text[start : parts[-1].end], parts, ampersand))
            if token.text not in _SEPARATORS:
                self.at = token.start
        return commands, token.text

    def _part(self, token: Token, joiner: str = "") -> Part:
        """Read a part's first word, and the rest of the compound command that it opens, if it opens one."""
        is_negated, defines = False, ""
        while token.text in ("!", "time"):
            is_negated, token = is_negated or token.text == "!", self._token()
        if token.text == "function":
            defines = self._token().text
            self._take(r"\s*\(\s*\)")
        elif self._take(r"[ \t]*\(\s*\)"):
            defines = token.text
        if defines:
            token = self._token_after_lines()
        part = Part(token.start, "", [token], joiner, is_negated, defines)
        self._compound(part)
        part.text = self._text[part.start : self.at]
        return part

    def _rest_of(self, part: Part) -> Token:
        """Read a part's other words, and give the token after them."""
        ends = _SEPARATORS + _CLOSING + _JOINING + (_CLOSING_WORDS if part.bodies else ())
        while (token := self._token()).text not in ends:
            part.tokens.append(token)
            part.text = self._text[part.start : self.at]
        return token

    def _compound(self, part: Part) -> None:
        word = part.name
        if word in ("(", "{"):
            part.bodies.append(self.commands()[0])
        elif word == "[[":
            start, found = self.at, self._skip(r"(?<=[\s)])\]\]")
            part.tokens.append(Token(start, self._text[start : self.at], found))
        elif word in ("if", "while", "until"):
            while word in ("if", "while", "until", "elif", "then", "else", "do"):
                lists = part.bodies if word in ("then", "else", "do") else part.conditions
                commands, word = self.commands()
                lists.append(commands)
        elif word in ("for", "select"):
            self._pass(part, "do", "{")
            part.bodies.append(self.commands()[0])
        elif word == "case":
            self._pass(part, "in")
            while word != "esac" and self._pass(part, ")", "esac") == ")":
                commands, word = self.commands()
                part.bodies.append(commands)
        elif word == "eval" and (plain := _PLAIN_TEXT.match(self._text, self.at)):
            part.bodies.append(self._between(*plain.span(plain.lastindex or 0)))
            part.tokens.append(self._token())

    def _between(self, start: int, end: int) -> list[Command]:
        return _Reader(self._text[:end], start).commands()[0]

    def _pass(self, part: Part, *wanted: str) -> str:
        while (token := self._token()).text not in ("", *wanted):
            part.tokens.append(token)
        return token.text

    def _token_after_lines(self) -> Token:
        while (token := self._token()).text == "\n":
            pass
        return token

    def _token(self) -> Token:
        self._take(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
        start, found = self.at, []
        if self._take(r"<<(?!<)-?[ \t]*"):
            tabs = r"\t*" if self._text.startswith("<<-", start) else ""
            last_line = re.escape(re.sub(r"""['"\\]""", "", self._token().text))
            self._documents.append(rf"(?:[^\n]*\n)*?{tabs}{last_line}(?:\n|\Z)|.*")
        elif self._take(r"\n"):
            while self._documents:
                self._take(self._documents.pop(0))
            return Token(start, "\n", [])
        elif self._take(r"\((?=\()"):
            found = self._skip(_BRACKET)
        elif not self._take(_OPERATOR):
            found = self._skip(_WORD_END)
        return Token(start, self._text[start : self.at], found)

    def _skip(self, end: str, *, quoted: bool = False) -> list[Substitution]:
        """Go past the pattern `end`, which does not count within quotes or brackets. Gives the substitutions met."""
        found = []
        while self.at < len(self._text) and not self._take(end):
            if self._take(r"\$\((?=\()"):
                found += self._skip(_BRACKET)
            elif opener := self._take(r"\$\(" if quoted else r"[$<>]\("):
                start, (commands, _) = self.at, self.commands()
                found.append(Substitution(start, self._text[start : self.at - 1], opener[0], commands))
            elif self._take(r"\$\{"):
                found += self._skip(r"\}", quoted=quoted)
            elif self._take('"'):
                found += self._skip('"', quoted=True)
            elif ticks := self._take(r"`((?:\\.|[^`\\])*)`"):
                is_plain = not re.search(r'\\[`"$\\]', ticks[1])  # These would mean something else inside.
                commands = self._between(*ticks.span(1)) if is_plain else []
                found.append(Substitution(ticks.start(1), ticks[1], "`", commands))
            elif (end == _WORD_END and self._take(r"[=?*+@!]\(")) or (end == _BRACKET and self._take(r"\(")):
                found += self._skip(_BRACKET)
            elif not (end == _BRACKET and self._take(r"(?<=\s)#[^\n]*")):
                self._take(r"\\.|." if quoted else r"\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|.")
        return found

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.DOTALL).match(self._text, self.at):
            self.at = found.end()
        return found
