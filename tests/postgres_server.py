"""A PostgreSQL server of the tests' own. It listens only on a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "s3cret/Of@the-store"


class Server:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder

    def url(self, user="app", password=PASSWORD, database="postgres"):
        return f"postgresql://{user}:{quote(password, safe='')}@/{database}?host={self.folder}&port=5544"

    def run(self, program, *arguments):
        """PostgreSQL refuses to run as root."""
        user = "postgres" if os.geteuid() == 0 else None
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-k {self.folder} -p 5544 -c listen_addresses= -c fsync=off -c shared_buffers=16MB"
        self.run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "fast")

    def sql(self, query):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running():
    pytest.importorskip("psycopg_pool")
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("Debian's postgresql package is not installed")
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        server = Server(found[-1].parent, Path(folder))
        (server.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            for path in (server.folder, server.folder / "password"):
                shutil.chown(path, "postgres")
        server.run("initdb", "-U", "app", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
        server.start()
        try:
            yield server
        finally:
            server.stop()
