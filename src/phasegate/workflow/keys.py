"""The keys of a machine file that a workflow takes as keyword arguments, typed so that an editor knows them."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

Duration = float | str
"""Seconds, or text such as `20m` or `2d`."""

Command = str | Sequence[str]


class LimitKeys(TypedDict, total=False):
    failures: int
    timeouts: int
    stalls: int
    steps: int
    items: int
    cost: float
    tokens: int
    time: Duration


class RetryKeys(TypedDict, total=False):
    waits: Sequence[Duration]
    max_wait: Duration


class MachineKeys(TypedDict, total=False):
    description: str
    initial: str
    limits: LimitKeys
    retry: RetryKeys
    gates: Sequence[str]
    protect: Sequence[str]
    tests: Sequence[str]
    on_stop: Command
    notify: Command
    shell: Literal["strict", "plain"]
    secrets: Sequence[str]
    not_secrets: Sequence[str]


class StateKeys(TypedDict, total=False):
    instructions: str
    instructions_file: str
    timeout: Duration
    retry: RetryKeys
    verify: Sequence[Command]
    verify_deliverables: bool
    must_change: bool
    read_only: bool
    protect: Sequence[str]
    halt_on_missing: bool
    cwd: str
    env: Mapping[str, str]


class CommandKeys(StateKeys, total=False):
    exit_codes: str | Mapping[int, str]
    keep_tests: bool | Literal["strict"]
    hidden_tests: str
    must_prove: bool


class EachKeys(StateKeys, total=False):
    jobs: int
    keep_going: bool
