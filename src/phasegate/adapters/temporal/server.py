"""Reach a Temporal server, and say plainly when it or its workers do not answer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from phasegate.contract import exit_codes
from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.text.phrases import one_line

PATIENCE = timedelta(seconds=20)
"""How long a client waits for an answer that should come at once."""

_SETTINGS = "Check the address, and TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and the TEMPORAL_TLS settings."
_PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.INTERNAL,
    RPCStatusCode.ABORTED,
)


class ServerError(PhasegateError):
    """The Temporal server cannot be reached just now."""

    exit_code = exit_codes.EXIT_RESOURCE_NETWORK_ERROR


class NoWorker(PhasegateError):
    """No worker is running, or none knows the machine."""

    exit_code = exit_codes.EXIT_BLOCKER_RESOURCE_UNAVAILABLE


async def connect(address: str, **options: Any) -> Client:
    """A client with the namespace, TLS and API key of Temporal's own environment settings.

    `options` go to `Client.connect`.
    """
    try:
        settings: dict[str, Any] = {**ClientConfig.load_client_connect_config(), **options, "target_host": address}
    except (RuntimeError, ValueError, OSError) as error:
        raise InvalidArgument(f"Temporal's settings cannot be read: {one_line(str(error), 300)}", _SETTINGS) from None
    try:
        return await Client.connect(**settings)
    except ValueError as error:
        raise InvalidArgument(f"Cannot connect to {address!r}: {error}", f"Write HOST:PORT. {_SETTINGS}") from None
    except RuntimeError as error:
        raise ServerError(f"No Temporal server answers at {address}: {one_line(str(error), 300)}", _SETTINGS) from None


def task_queue_named(given: str | None) -> str:
    return given or os.environ.get("TEMPORAL_TASK_QUEUE") or "phasegate"


@contextmanager
def calling() -> Iterator[None]:
    """Around calls to the server."""
    try:
        yield
    except RPCError as error:
        said = one_line(error.message, 300).rstrip(".")
        if error.status in _PASSING:
            raise ServerError(f"The Temporal server did not answer: {said}.", "Check it, and try again.") from error
        raise InvalidArgument(f"The Temporal server refused the call: {said}.", _SETTINGS) from error


def is_absent(error: RPCError) -> bool:
    """Whether the workflow was not found. A namespace that is not found has the same status."""
    kinds = "".join(detail.type_url for detail in error.grpc_status.details)
    return error.status is RPCStatusCode.NOT_FOUND and "Namespace" not in kinds


async def is_polled(client: Client, task_queue: str) -> bool:
    """Whether a worker has asked this queue for work lately. One that was killed still counts for some minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    with calling():
        return bool((await client.workflow_service.describe_task_queue(request, retry=True, timeout=PATIENCE)).pollers)


def none_running(task_queue: str) -> NoWorker:
    return NoWorker(
        f"No worker is running on the task queue {task_queue}.",
        "Start one with `phasegate worker MACHINE --temporal ADDRESS`.",
    )
