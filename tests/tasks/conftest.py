import pytest

from phasegate.tasks.file import read_tasks


@pytest.fixture
def read(tmp_path):
    """Save a text under a name, and read it as a tasks file."""

    def save_and_read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_tasks(tmp_path / name, **options)

    return save_and_read
