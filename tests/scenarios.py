"""The scenarios that every front end plays, and the decisions that each must come to.

A front end starts a run of `machine` with `GOAL` and `tasks`, in a folder that `prepare` has filled. It gives
`replies` in order, one for each attempt. If the run stops and there is a `note`, a person resumes it once with that.
"""

from dataclasses import dataclass, field

from support import SAMPLES

GOAL = "Add a CSV export"

SUCCESS, FAILURE, PARTIAL, TIMEOUT, MISSING = (
    SAMPLES[code] for code in ("SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING")
)
NO_EVIDENCE = SUCCESS | {"deliverables": [], "checks_passed": []}
"""It fits `step.schema`, so structured output lets it through, and it is not a valid outcome."""


@dataclass(frozen=True)
class Scenario:
    name: str
    replies: list
    decisions: list
    """Source, code, target and rule of each entry that a rule decided."""
    state: str = "COMPLETED"
    exit_code: int = 0
    machine: dict = field(default_factory=lambda: {"extends": "task"})
    tasks: tuple = ()
    files: tuple = ()
    note: str | None = None
    tokens: int = 0
    """What each attempt uses, if it matters."""

    @property
    def sent(self):
        """The replies as an agent program prints them: in an envelope, if they have tokens to tell of."""
        envelope = {"type": "result", "subtype": "success", "usage": {"input_tokens": self.tokens, "output_tokens": 0}}
        return [envelope | {"structured_output": reply} if self.tokens else reply for reply in self.replies]

    def prepare(self, folder):
        for name in self.files:
            (folder / name).write_text("made\n")

    def assert_played(self, trail):
        """The trail, as entries or as `log --json` prints them, is whole and holds just these decisions."""
        entries = [entry if isinstance(entry, dict) else {key: getattr(entry, key) for key in _KEYS} for entry in trail]
        numbers = [entry["seq"] for entry in entries]
        assert numbers == list(range(1, len(entries) + 1)), f"{self.name}: the entries are numbered {numbers}"
        made = [tuple(entry.get(key) for key in _KEYS[1:]) for entry in entries if entry.get("rule")]
        assert made == self.decisions, f"{self.name}: expected {self.decisions}, found {made}"


_KEYS = ("seq", "source", "code", "target", "rule")

_INIT = ("INIT", "SUCCESS", "WORK", "table")
_WORK = ("WORK", "SUCCESS", "TEST", "table")
_TEST = ("TEST", "SUCCESS", "DONE", "table")
_DONE = ("DONE", "SUCCESS", "COMPLETED", "table")
_SENT_BACK = ("TEST", "FAILURE", "WORK", "table")

SCENARIOS = [
    Scenario(
        "happy-path",
        machine={"extends": "standard"},
        tasks=("Write the rows", "Write the header"),
        replies=[SUCCESS] * 7,
        decisions=[
            ("INIT", "SUCCESS", "CONTROLLER", "table"),
            ("CONTROLLER", "SUCCESS", "WORK", "table"),
            _WORK,
            _TEST,
            ("DONE", "SUCCESS", "CONTROLLER", "table"),
            ("CONTROLLER", "SUCCESS", "WORK", "table"),
            _WORK,
            _TEST,
            ("DONE", "SUCCESS", "CONTROLLER", "table"),
            ("CONTROLLER", "SUCCESS", "COMPLETED", "table"),
        ],
    ),
    Scenario(
        "send-back",
        replies=[SUCCESS, SUCCESS, FAILURE, SUCCESS, SUCCESS, FAILURE | {"return_to": "TEST"}, SUCCESS, SUCCESS],
        decisions=[_INIT, _WORK, _SENT_BACK, _WORK, _TEST, ("DONE", "FAILURE", "TEST", "table"), _TEST, _DONE],
    ),
    Scenario(
        "three-failures",
        replies=[SUCCESS, SUCCESS, FAILURE, SUCCESS, FAILURE, SUCCESS, FAILURE],
        decisions=[
            _INIT,
            _WORK,
            _SENT_BACK,
            _WORK,
            _SENT_BACK,
            _WORK,
            ("TEST", "FAILURE", "ESCALATED", "failure-limit"),
        ],
        state="ESCALATED",
        exit_code=15,
    ),
    Scenario(
        "two-timeouts",
        replies=[SUCCESS, PARTIAL, TIMEOUT, TIMEOUT],
        decisions=[
            _INIT,
            ("WORK", "PARTIAL", "WORK", "table"),
            ("WORK", "TIMEOUT", "WORK", "table"),
            ("WORK", "TIMEOUT", "ESCALATED", "timeout-limit"),
        ],
        state="ESCALATED",
        exit_code=15,
    ),
    Scenario(
        "missing",
        replies=[SUCCESS, MISSING],
        decisions=[_INIT, ("WORK", "MISSING", "HALTED", "missing")],
        state="HALTED",
        exit_code=6,
    ),
    Scenario(
        "rejection",
        replies=[SUCCESS, NO_EVIDENCE, SUCCESS, SUCCESS, SUCCESS],
        decisions=[_INIT, ("WORK", None, "WORK", "retry"), _WORK, _TEST, _DONE],
    ),
    Scenario(
        "four-rejections",
        machine={"extends": "task", "retry": {"waits": [0, 0, 0]}},
        replies=[NO_EVIDENCE] * 4,
        decisions=[*[("INIT", None, "INIT", "retry")] * 3, ("INIT", "FAILURE", "HALTED", "retries-exhausted")],
        state="HALTED",
        exit_code=22,
    ),
    Scenario(
        "overruled",
        machine={"extends": "task", "states": {"WORK": {"verify_deliverables": True, "verify": ["test -s export.py"]}}},
        files=("export.py",),
        replies=[SUCCESS, SUCCESS, SUCCESS | {"deliverables": ["export.py"]}, SUCCESS, SUCCESS],
        decisions=[_INIT, ("WORK", "FAILURE", "WORK", "overruled"), _WORK, _TEST, _DONE],
    ),
    Scenario(
        "resume",
        replies=[SUCCESS, MISSING, SUCCESS, SUCCESS, SUCCESS],
        note="schema.sql is in db/ now.",
        decisions=[
            _INIT,
            ("WORK", "MISSING", "HALTED", "missing"),
            ("HALTED", None, "WORK", "resume"),
            _WORK,
            _TEST,
            _DONE,
        ],
    ),
]


def _review(branches, **keys):
    """One job, so that the replies reach the branches in the order written."""
    review = {"parallel": branches, "jobs": 1, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    return {"name": "review", "states": {"REVIEW": review}, **keys}


_TWO = _review({"a": {}, "b": {}})
_JOINED = ("REVIEW", "SUCCESS", "COMPLETED", "table")
_HALTED_BY_A_CHILD = ("REVIEW", "MISSING", "HALTED", "child-stopped")
_P1 = {"status": "failed", "error_code": "data-loss", "message": "It drops a table.", "severity": "P1"}

TREE_SCENARIOS = [
    Scenario("join-completed", machine=_TWO, replies=[SUCCESS, PARTIAL, SUCCESS], decisions=[_JOINED]),
    Scenario(
        "join-failed",
        machine=_TWO,
        replies=[FAILURE, SUCCESS],
        decisions=[("REVIEW", "FAILURE", "FAILED", "table")],
        state="FAILED",
        exit_code=10,
    ),
    Scenario(
        "join-escalated",
        machine=_TWO,
        replies=[SUCCESS, SUCCESS | {"errors": [_P1]}],
        decisions=[("REVIEW", "FAILURE", "ESCALATED", "child-stopped")],
        state="ESCALATED",
        exit_code=15,
    ),
    Scenario(
        "join-halted", machine=_TWO, replies=[MISSING], decisions=[_HALTED_BY_A_CHILD], state="HALTED", exit_code=6
    ),
    Scenario(
        "join-waits",
        machine=_review({"owner": {"manual": True}, "b": {}}),
        replies=[SUCCESS],
        decisions=[],
        state="REVIEW",
        exit_code=None,
    ),
    Scenario(
        "resumed-child",
        machine=_TWO,
        replies=[SUCCESS, MISSING, SUCCESS],
        note="schema.sql is in db/ now.",
        decisions=[_HALTED_BY_A_CHILD, ("HALTED", None, "REVIEW", "resume"), _JOINED],
    ),
    Scenario(
        "spent-budget",
        machine=_review({"a": {}, "b": {}}, limits={"tokens": 10}),
        replies=[SUCCESS],
        tokens=13,
        decisions=[("REVIEW", None, "HALTED", "token-limit")],
        state="HALTED",
        exit_code=9,
    ),
]
"""Each row of the join, a resumed child and a spent budget. The decisions are the root's."""
