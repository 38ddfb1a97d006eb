"""Gather what steps emit, and hand it to the store in batches from another thread, so that no step waits for it."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.progress import KEPT, Progress
from phasegate.contract.step import Step
from phasegate.execution.masking import Secrets
from phasegate.execution.stream_masking import ProgressMasker
from phasegate.tree.tree import Tree

_BATCH_SECONDS = 0.1


class Outbox:
    def __init__(self, send: Callable[[Sequence[Progress]], None], secrets: Callable[[], Secrets]) -> None:
        self._send, self._secrets = send, secrets
        self._waiting: deque[Progress] = deque(maxlen=KEPT)
        self._streams: dict[str, tuple[Step, ProgressMasker]] = {}
        """For each run, the attempt that is emitting."""
        self._is_due = False
        self._lock, self._sending = threading.Lock(), threading.Lock()

    def add(self, tree: Tree, step: Step, value: Any) -> None:
        with self._lock:
            known, masker = self._streams.get(step.run_id, (None, None))
            if not (known and masker and (known.id, known.attempt) == (step.id, step.attempt)):
                self._streams[step.run_id] = step, (masker := ProgressMasker(self._secrets()))
            self._queue(tree, step, masker.feed(value))
            if not self._is_due:
                self._is_due, timer = True, threading.Timer(_BATCH_SECONDS, self._flush)
                timer.daemon = True
                timer.start()

    def end_attempt(self, tree: Tree, run_id: str) -> None:
        """Send all that is left, so that a reader has it before the entry that ends the attempt."""
        with self._lock:
            if stream := self._streams.pop(run_id, None):
                self._queue(tree, stream[0], stream[1].rest())
        if stream:
            self._flush()

    def _queue(self, tree: Tree, step: Step, values: Iterable[Any]) -> None:
        self._waiting += (Progress(step.run_id, step.id, step.state, step.attempt, v, tree.version) for v in values)

    def _flush(self) -> None:
        with self._sending:
            with self._lock:
                batch, self._is_due = list(self._waiting), False
                self._waiting.clear()
            if batch:
                with suppress(PhasegateError):  # A store that fails is for the step's own commit to report.
                    self._send(batch)
