"""A card's headline counts a rename as its diff does, and a reviewer is still told of both files."""

import httpx

from phasegate.runtime.run import node_of

from backlogs import child, night, step_of, work
from repositories import git, repository


def test_a_cards_headline_names_a_rename(dashboard, store, here):
    repository(here, {"old.txt": "one\ntwo\n"})
    run = night("A", store=store, states={"DONE": {"manual": True}})
    git(step_of(run, "A").cwd, "mv", "old.txt", "new.txt")
    work(run, "A", {})
    with httpx.Client(base_url=dashboard, trust_env=False, timeout=60) as client:
        assert "The change: new.txt (renamed, +0 -0)<" in client.get("run?id=night").text
    assert node_of(child(run, "A")).position.files.summary == ("new.txt (new, +2 -0)", "old.txt (removed, +0 -2)")
