"""A tasks file as the texts that `Run.start` takes."""

from pathlib import Path

from phasegate.cli.tasks import tasks_to_run
from phasegate.contract.tasks import in_order


def read_tasks(path: Path) -> list[str]:
    return [task.text for task in in_order(tasks_to_run(path, ()))]
