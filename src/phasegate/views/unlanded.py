"""The lines of a backlog's summary about ignored files that did not land, and large ones that did."""

from collections.abc import Iterable, Iterator, Sequence

from phasegate.runtime.run import Run
from phasegate.text.phrases import one_line

_MOST_NAMED = 20


def files_to_know_of(runs: Iterable[Run]) -> Iterator[str]:
    from phasegate.evidence.trees import LARGE_FILE
    from phasegate.evidence.unlanded import MOST_KEPT
    from phasegate.runtime.unlanded import unlanded_of

    for run in runs:
        if not (unlanded := unlanded_of(run)):
            continue
        if listed := unlanded.listed():
            names = [path if is_kept else f"{path} (not kept)" for path, is_kept in listed.items()]
            yield f"{run.id} wrote ignored files, which do not land: {_named(names)}"
            yield f"  Up to {MOST_KEPT >> 20} MB of them, and the whole list, are kept in {unlanded.folder.parent}"
        if large := unlanded.large():
            yield f"{run.id} adds files of over {LARGE_FILE >> 20} MB: {_named(large)}"


def _named(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(map(one_line, names[:_MOST_NAMED])) + more
