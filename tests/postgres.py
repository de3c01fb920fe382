"""A PostgreSQL cluster of one's own, with its default settings, in a folder that is removed afterwards."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def control(self, *arguments):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self.run("pg_ctl", "--silent", "--wait", "-t", "300", "-D", "data", "-l", "log", "-o", options, *arguments)

    def run(self, program, *arguments):
        found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=None)
        assert found, f"{program} is not on PATH: install PostgreSQL's server"
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        subprocess.run([found, *arguments], cwd=self.folder, user=user, check=True, stdout=subprocess.DEVNULL)

    def database(self, name):
        """The URL of a new database."""
        url = f"postgres://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"


@contextmanager
def own_postgres():
    with tempfile.TemporaryDirectory(prefix="papayya-postgres-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        postgres = Postgres(folder)
        postgres.run(
            "initdb", "-D", "data", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "-N"
        )
        postgres.control("start")
        try:
            yield postgres
        finally:
            postgres.control("-m", "immediate", "stop")
