"""A real PostgreSQL server with pgvector."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from tests.support.calling import eventually
from tests.support.needs import missing
from tests.support.ports import free_port

_SETTINGS = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=200"]


def _programs_with_pgvector():
    """A machine may have several PostgreSQLs."""
    if not find_spec("asyncpg"):
        missing("the extra `cluster` is not installed")
    for initdb in filter(None, (shutil.which("initdb", path=folder) for folder in os.get_exec_path())):
        programs = Path(initdb).resolve().parent
        if (programs / "pg_config").exists():
            shared = subprocess.check_output([programs / "pg_config", "--sharedir"], text=True).strip()
            if Path(shared, "extension", "vector.control").exists():
                return programs
    return missing("no initdb on PATH belongs to a PostgreSQL with pgvector")


class PostgresServer:
    def __init__(self):
        self.programs = _programs_with_pgvector()
        self.port = free_port()
        self.url = f"postgresql://warmgate@127.0.0.1:{self.port}/postgres"
        self._folder = Path(tempfile.mkdtemp(prefix="warmgate-postgres-"))
        self._as_user = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "nobody")
            self._as_user["user"] = "nobody"
        command = [self.programs / "initdb", "-D", "data", "-U", "warmgate", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*command, "--no-sync", "--no-locale"], capture_output=True, check=True, **self._as_user
        )
        self.start()

    def query(self, sql, *values):
        """The rows, as tuples. Tables are in the schema that has the cluster's name."""
        import asyncpg

        async def ask():
            connection = await asyncpg.connect(self.url)
            try:
                return [tuple(row) for row in await connection.fetch(sql, *values)]
            finally:
                await connection.close()

        with ThreadPoolExecutor(1) as thread:  # the test may have a loop of its own
            return thread.submit(asyncio.run, ask()).result()

    def start(self):
        options = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = [self.programs / "postgres", "-D", "data", "-p", str(self.port), *options]
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_user)
        eventually(self._is_ready)

    def kill(self):
        """At once, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self._folder)

    def _is_ready(self):
        assert self.process.poll() is None, (self._folder / "log").read_text()
        command = [self.programs / "pg_isready", "-q", "-d", self.url]
        return subprocess.run(command, check=False).returncode == 0
