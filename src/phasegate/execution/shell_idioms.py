"""Tell from how a command is written what it is for, and so which failures the string expects."""

import re
from collections.abc import Iterable
from itertools import takewhile

from phasegate.execution.shell_grammar import PIPES, Command, Part

LOOPS = ("for", "select", "while", "until")
JUMPS = ("exit", "return", "break", "continue")
KILLS = ("kill", "pkill", "killall", "disown")
_BASH_COMMAND = re.compile(r"\[\[ |(?:source|eval|declare|let|shopt|pushd) |set .*pipefail|(?:\[|test) .* == ")
_BASH_TOKEN = re.compile(r"&>|\d*<<<|\(\(|\$'|\w+\+?=(?:\(|\$')|[^']*\$\{(?:!|#?\w+(?:[/^,[]|:[\d $]))")
"""To dash, `a &> log` puts `a` in the background, and `! [[ a ]]` is a missing program that has passed."""
_ASSIGNMENT = re.compile(r"\w+\+?=")
SEARCH = re.compile(r"(?:^|[\s(|])(?:[efp]?grep|rg|pidof|lsof|cmp|diff(?!.*--name))\s")
QUESTION = re.compile(rf"(?:^|[;&|(!\n])\s*(?:\[\[?|\(\(|test|which|command|type|expr)\s|{SEARCH.pattern}")
"""A command whose status 1 means "no", and not that something is wrong. Through `xargs`, that becomes 123."""
MAY_FAIL = re.compile(r"2>\s*/dev/null|\$\?|PIPESTATUS|\A(?:nproc\Z|tput\s)")
"""A substitution that hides its errors, reads a status, or asks for cores or colours that a line can do without."""
STOPS_READING = re.compile(
    r"\b(?:head|read)\b|(?:grep|\brg)\s(?:.*\s)?-(?:\w*[qml]|-quiet|-silent|-max-count)|\bsed\s.*q\b|awk\s.*\bexit\b"
)
_ENDLESS = re.compile(
    r"(?:\w+=\S*\s+)*(?:yes(?!\S)|(?:cat|tr|base64)\s.*/dev/(?:u?random|zero))"
    r"|(?:(?:sudo|timeout|docker|podman|kubectl)\s.*)?\b(?:tail|logs|journalctl)\s(?:.*\s)?-(?:\w*[fF]\b|-follow)"
)
_FILTER = re.compile(
    r"(?:\w+=\S*\s+)*(?:[ef]?grep|wc|sort|uniq|cut|tr|head|tail|sed|awk|cat|tee|fold|base64)\b(?!.*\bexit)"
)
"""A command that only reshapes text, and judges nothing."""
SLEEPS = re.compile(r"\bsleep\s")
COUNTS = re.compile(r"[^;\n]*(?:\sin\s+[{\d]|\bseq\s|\(\(|\s-(?:[lg][te]|eq|ne)\s)")
"""A loop that sleeps, or counts its rounds, tries one thing again. Any other goes through things, and may find none."""
_COMPARES = re.compile(r"(?:\[|test)\s.*\s-(?:[lg][te]|eq|ne)\s")
"""It exits 2 if it is given something other than a whole number."""
QUIET_SEARCH = re.compile(r"grep\s+(?:-\w+\s+)*-(?:[a-zA-Z]*s|-no-messages)")
_XARGS_SEARCH = re.compile(
    r"xargs\s+(?:(?:-I\s*(?:\{\}|%|'\{\}')|-[dnLP]\s+\S+|-[^Ii\s]\S*)\s+)*(?=(?:[ef]?grep|rg)\s)"
)
"""Up to the search. Any other mark after `-I` might also be found in the script that goes round it."""
_FINDS_LINES = re.compile(r"(?:\w+=\S*\s+)*(?:git\s+|xargs\s+(?:-\S+\s+)*)?(?:[efp]?grep|rg)\s")
_ASKS = re.compile(r"(?:git\s+)?(?:diff|cmp|pidof|lsof|which|command\s+-v|type|expr|test|\[\[?)\s")
_GIVES_UP = re.compile(
    r"(?:exit|return)\s+[1-9]|(?:false|die|fail)(?!\S)|(?:\w*(?:fail|err|bad)\w*|rc|ret|status)=(?:[1-9]|true|\$\(\()",
    re.IGNORECASE,
)
FAILS = re.compile(r"\b(?:(?:exit|return)\b(?![ \t]+0)|false\b)")
"""After an `||`, it shows that a failure is reported, and not forgiven."""
_FAILING_GROUP = re.compile(r"[;\n{]\s*(?:exit|return)\s+[1-9]\d*\s*[;\n]\s*\}\Z")
_LEAVES_IF_GOOD = re.compile(r"&&\s*(?:(?:exit|return)(?:[ \t]+0)?|break)\Z")
IDLE = re.compile(r"(?:echo|printf|cat|tail|sleep)\b(?:>&2|[^>|&])*|\w+=\S*|\w+=\$\(\(.*\)\)")
"""A command that only talks, waits or counts, and so cannot make good a failure."""
READS_STATUS = re.compile(r'(?:local\s+|if\s+)?(?:\w+=|(?:\[\[?|test|case)\s+)"?\$\?')
"""A command such as `code=$?`, which takes over the status of the one before it."""
OWN_HANDLING = re.compile(r"\bset\s+(?:[-+]\w+\s+)*(?:\+[a-z]*e|\+o\s+errexit)(?s:.*?)(?:\bset\s+-\w*e|\Z)")
"""From a `set +e` to the next `set -e`, a script looks at statuses itself."""
CALLS_SHELL = re.compile(
    r"(?:\w+=[^\0]*\0)*(?:(?:env|exec|timeout|nice|xargs|find|(?:uv|poetry)\0run)\0(?:[^\0]*\0)*?)?"
    r"(?:/usr)?(?:/bin/)?(?P<shell>(?:ba)?sh)\0(?:(?:[-+]\w*o\0\w+|[-+]+\w+)\0)*?-[a-z]*c[a-z]*\0(?=[^-+])"
)
"""A command's words, with NUL between, up to the text for a shell of this host. A container may have no bash."""
LITERAL = re.compile(r"""(?:'[^']*'|"[^"$`\\]*")+""")


def only_assigns(part: Part) -> bool:
    return all(_ASSIGNMENT.match(word) for word in part.words or [""])


def is_an_if(command: Command) -> bool:
    """Whether it is a short way to write an `if`, such as `a && exit` or `[ -f .env ] && . ./.env`."""
    *before, last = command.parts
    if last.name in JUMPS or (last.name == "{" and _FAILING_GROUP.search(last.text)):
        return True
    sets = last.name in ("export", "source", ".") or only_assigns(last)
    return sets and last.joiner == "&&" and all(QUESTION.match(part.text) for part in before)


def is_a_try(command: Command) -> bool:
    """Whether it leaves once some work has passed, as `pytest && break` does."""
    return bool(_LEAVES_IF_GOOD.search(command.text)) and not QUESTION.search(command.text)


def is_bash_only(part: Part) -> bool:
    substitutes = any(found.opener in ("<(", ">(") for token in part.tokens for found in token.substitutions)
    has_token = any(_BASH_TOKEN.match(token.text) for token in part.tokens)
    return substitutes or has_token or bool(_BASH_COMMAND.match(" ".join(part.words)))


def is_endless(parts: list[Part]) -> bool:
    """Whether the last of these writes until its pipe is closed, as in `yes` or `tail -f log | cut -c 1-80`."""
    *before, last = parts
    if last.joiner in PIPES and _FILTER.match(last.text) and not STOPS_READING.search(last.text):
        return is_endless(before)
    return not last.bodies and bool(_ENDLESS.match(last.text))


def gives_up(parts: Iterable[Part]) -> bool:
    """Whether these parts lead to a failure, as `echo bad && exit 1` and `failed=1` do, with no `||` before it."""
    return any(
        _GIVES_UP.match(part.text) or (part.name in ("{", "(") and _body_gives_up(part.bodies[0]))
        for part in takewhile(lambda part: part.joiner != "||", parts)
    )


def _body_gives_up(commands: list[Command]) -> bool:
    return any(gives_up(command.parts) for command in commands)


def bad_answer(compound: Part, number: int) -> bool | None:
    """Which answer to one of the conditions of an `if` leads to a failure, if either does."""
    if compound.name != "if":
        return None
    if any(map(_body_gives_up, compound.bodies[number : number + 1])):
        return True
    return False if any(map(_body_gives_up, compound.bodies[len(compound.conditions) :])) else None


def says_no_with_1(part: Part) -> bool:
    """Whether any higher status is an error."""
    return bool(SEARCH.search(part.text) or _COMPARES.match(part.text))


def search_of_xargs(part: Part) -> int | None:
    """Where the search starts, if the part is an `xargs` that runs one."""
    found = _XARGS_SEARCH.match(part.text)
    return part.start + found.end() if found else None


def stores_an_answer(command: Command, rest: str) -> bool:
    """Whether it is like `n=$(grep -c a f)`, where status 1 can only be a "no". `rest` is the text after it.

    Finding no lines is an answer. The "no" of `diff` or `which` is one only if the rest tests it.
    """
    part = command.parts[0]
    found = [substitution for token in part.tokens for substitution in token.substitutions]
    if len(command.parts) > 1 or part.is_negated or not (only_assigns(part) and found and len(found[-1].commands) == 1):
        return False
    parts = list(found[-1].commands[0].parts)
    if any(inner.is_negated or inner.joiner in ("&&", "||") for inner in parts):
        return False
    while len(parts) > 1 and _FILTER.match(parts[-1].text) and not _FINDS_LINES.match(parts[-1].text):
        parts.pop()
    *writers, asker = parts
    if MAY_FAIL.search(found[-1].text) and not all(_FINDS_LINES.match(writer.text) for writer in writers):
        return False  # Nothing signals a writer's failure then.
    name = re.split(r"\W", part.name)[0]
    is_tested = READS_STATUS.match(rest.lstrip("; \t\n")) or re.search(
        rf"(?:\[|test|case)\s[^;\n]*\$\{{?{name}\b", rest
    )
    return bool(_FINDS_LINES.match(asker.text) or (_ASKS.match(asker.text) and is_tested))
