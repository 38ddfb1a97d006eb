"""How a workflow has a worker do a job, as an activity."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from temporalio import exceptions, workflow
from temporalio.common import RawValue, RetryPolicy

from phasegate.adapters.temporal.messages import Call, express_of, pack, unpack
from phasegate.contract.events import Result, Usage
from phasegate.storage.codec import from_data

LOST_AFTER = timedelta(seconds=15)
"""A worker that has sent no heartbeat for this long is lost."""

TIDY_WITHIN = timedelta(minutes=1)
"""How long mere tidying waits for a worker. The machine may have none left."""

VERIFY_WITHIN = timedelta(seconds=10)
"""How long a report waits for a worker. Its sender is waiting too."""

_NO_LIMIT = timedelta(days=3650)
"""Temporal wants a time limit. An attempt keeps its own, and ends as a TIMEOUT outcome."""


async def make(
    call: Call,
    pointless: Callable[[], bool],
    pickup: timedelta | None = None,
    spend: Callable[[Usage | None], object] | None = None,
) -> Any:
    """The activity's result, or None if it has become pointless. `pickup` limits the wait for a worker.

    If an attempt is ended from here, `spend` is told what it had used.
    """
    # Only a lost worker uses up a try. The machine itself counts an attempt that was interrupted.
    # What waits for a worker without limit, such as a notification, is also tried without limit, which is 0.
    tries = 1 if call.activity == "attempt" else 3 if pickup else 0
    activity = workflow.start_activity(
        call.activity,
        pack(call.job),
        result_type=RawValue,
        task_queue=express_of(call.queue) if call.activity in ("verify", "notify") else call.queue,
        schedule_to_start_timeout=pickup,
        start_to_close_timeout=_NO_LIMIT,
        heartbeat_timeout=LOST_AFTER,
        retry_policy=RetryPolicy(maximum_attempts=tries, maximum_interval=LOST_AFTER),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        summary=call.job.position.state,
    )
    try:
        await workflow.wait_condition(lambda: activity.done() or pointless())
    except asyncio.CancelledError:
        await _end(activity, spend)
        raise
    return await _end(activity, spend) if pointless() else activity.result()


async def _end(activity: asyncio.Task[Any], spend: Callable[[Usage | None], object] | None) -> None:
    """Wait until the worker has ended its command, or is lost. Of what it answers, only the usage still matters."""
    activity.cancel()
    (answer,) = await asyncio.gather(activity, return_exceptions=True)
    if spend:
        spend(usage_in(answer) if isinstance(answer, BaseException) else unpack(answer, Result).usage)


def found_no_worker(error: exceptions.ActivityError) -> bool:
    return getattr(error.cause, "type", None) is exceptions.TimeoutType.SCHEDULE_TO_START


def checkpoint_in(error: BaseException) -> str | None:
    return next(iter(_progress_in(error)), None)


def usage_in(error: BaseException) -> Usage | None:
    return next((from_data(data, Usage) for data in _progress_in(error)[1:]), None)


def _progress_in(error: BaseException) -> Sequence[Any]:
    """What a lost worker's last heartbeat held, or a worker sent as it let go: a checkpoint, and then any usage."""
    cause = error.__cause__
    return getattr(cause, "last_heartbeat_details", None) or getattr(cause, "details", None) or ()
