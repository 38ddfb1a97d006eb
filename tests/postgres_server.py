"""A PostgreSQL server of the tests' own. It listens only on a socket in a temporary folder, or on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "s3cret/Of@the-store"


class Server:
    def __init__(self, programs, folder, on_loopback, durable):
        self.settings = "" if durable else "-c fsync=off -c shared_buffers=16MB"
        self.programs, self.folder, self.address, self.port = programs, folder, "", 5544
        if on_loopback:
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.address, self.port = free.getsockname()

    def url(self, user="app", password=PASSWORD, database="postgres"):
        place = f"host={self.address or self.folder}&port={self.port}"
        return f"postgresql://{user}:{quote(password, safe='')}@/{database}?{place}"

    def run(self, program, *arguments):
        """PostgreSQL refuses to run as root."""
        user = "postgres" if os.geteuid() == 0 else None
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        place = f"-k {self.folder} -p {self.port} -c listen_addresses={self.address}"
        self.run("pg_ctl", "start", "-w", "-l", "log", "-o", f"{place} {self.settings}")

    def stop(self, mode="fast"):
        self.run("pg_ctl", "stop", "-m", mode)

    def sql(self, query):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running(on_loopback=False, durable=False):
    """A `durable` one has PostgreSQL's own settings, so each commit is synced."""
    pytest.importorskip("psycopg_pool")
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("Debian's postgresql package is not installed")
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        server = Server(found[-1].parent, Path(folder), on_loopback, durable)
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
