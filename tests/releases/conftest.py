import subprocess
from contextlib import ExitStack

import pytest
from releases.homes import FOLDER, home, places_in

pytest.register_assert_rewrite("releases.reading", "releases.stories")


@pytest.fixture
def unpack(monkeypatch):
    """Put a fixture, such as `format-2/store-tree`, back where it was recorded, and work in its project."""
    with ExitStack() as held:

        def unpacked(name):
            folder = held.enter_context(home(name.replace("/", "-")))
            subprocess.run(["tar", "-xf", FOLDER / f"{name}.tar.xz", "-C", folder], check=True)
            for variable, value in (places_in(folder) | {"FIXTURE": str(folder)}).items():
                monkeypatch.setenv(variable, value)
            monkeypatch.delenv("RECORDING", raising=False)
            monkeypatch.chdir(folder / "project")
            return folder

        yield unpacked
