"""How much each commit of a backlog's branch changes."""

from phasegate.evidence.git import Repository, git


def line_counts(repository: Repository, base: str, tip: str) -> dict[str, list[tuple[int, int]]]:
    """For each commit, the lines added to and removed from each of its files. One call to git reads them all."""
    options = ("--numstat", "--find-renames", "--no-relative", "--no-show-signature", "--format=commit %H")
    printed = git("log", *options, f"{base}..{tip}", "--", cwd=repository.top).decode(errors="replace")
    counts: dict[str, list[tuple[int, int]]] = {}
    for line in filter(None, printed.split("\n")):
        if line.startswith("commit "):
            files = counts[line.removeprefix("commit ")] = []
        else:
            added, removed, _ = line.split("\t", 2)
            files.append((0, 0) if added == "-" else (int(added), int(removed)))  # A binary file has no lines.
    return counts
