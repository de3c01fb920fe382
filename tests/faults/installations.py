"""The two sizes of Papayya, each with the faults that it must survive. A fault ends with everything started again."""

import errno
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import httpx
import psycopg
import redis

from tests.faults.processes import Processes, free_port, send
from tests.postgres import own_postgres
from tests.server import PAPAYYA, plain_env, run, wait_for

LEASE = 4
_ENV = {"PAPAYYA_LEASE_SECONDS": LEASE, "PAPAYYA_DRIFT_SCAN_SECONDS": 2, "PAPAYYA_LOG_VALUES": 1}

_BACKFILL = """
import time
from django.core.management import call_command
from django.db import Error, connection
while not time.sleep(1):
    try:
        call_command("backfill")
    except Error:
        connection.close()
"""


class Installation:
    def faults(self):
        return [name.removeprefix("fault_") for name in dir(self) if name.startswith("fault_")]

    def manage(self, *arguments):
        result = run([*PAPAYYA, "manage", *arguments], cwd=self.processes.folder, env=self.processes.env)
        assert result.code == 0, result.err
        return result.out.strip()

    def wait_until_ready(self):
        def ready(url):
            assert not self.processes.ended(), f"{self.processes.ended()} ended unasked"
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/readyz", trust_env=False, verify=False, timeout=30).is_success

        wait_for(lambda: all(map(ready, self.urls)), "/readyz")

    def start_backfill(self):
        self.processes.start("backfill", *PAPAYYA, "manage", "shell", "--no-imports", "-c", _BACKFILL)

    def forget_documents(self, chance):
        """Leave a stretch of items as an earlier release would have, so that the backfill always has work."""
        start = f"(SELECT max(item_id) * {chance.random()} FROM ledger_searchdocument)"
        with suppress(psycopg.OperationalError, sqlite3.OperationalError):  # the fault may strike the database
            self.query(f"DELETE FROM ledger_searchdocument WHERE item_id BETWEEN {start} AND {start} + 40 RETURNING 1")

    def fault_kill_the_backfill(self, chance):
        self._restart("backfill")

    def fault_kill_an_agents_child(self, chance):
        send(wait_for(self.processes.agents, "an agent's child"), signal.SIGKILL)

    def _freeze(self, name):
        family = self.processes.family(name)
        send(family, signal.SIGSTOP)
        time.sleep(LEASE * 1.5 + 2)
        send(family, signal.SIGCONT)

    def _restart(self, name, how=signal.SIGKILL):
        self.processes.stop(name, how)
        self.processes.start(name)


class Split(Installation):
    """PostgreSQL, Redis, two web processes, two workers and beat."""

    def __init__(self, folder, postgres):
        self.postgres, self.database = postgres, postgres.database("papayya")
        self.redis_port, ports = free_port(), [free_port(), free_port()]
        services = {"DATABASE_URL": self.database, "CELERY_BROKER_URL": f"redis://127.0.0.1:{self.redis_port}/0"}
        self.processes = Processes(folder, plain_env(PAPAYYA_HOME=folder / "home", **_ENV, **services))
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        self._celery = (sys.executable, "-m", "celery", "--quiet", "-A", "papayya.site")
        self._ports = ports

    def start(self):
        start = self.processes.start
        start("redis", "redis-server", "--bind", "127.0.0.1", "--port", self.redis_port, "--save", "")
        self.manage("migrate")
        for n, port in enumerate(self._ports):
            interface = ("asgi", "wsgi")[n]
            options = ("--interface", interface, "--port", port, "--log-level", "error")
            start(f"web{n}", sys.executable, "-m", "granian", *options, f"papayya.site.{interface}:application")
            start(f"worker{n}", *self._celery, "worker", "-c", 2, "-n", f"worker{n}")
        start("beat", *self._celery, "beat")

    def query(self, sql):
        with psycopg.connect(self.database) as database:
            return database.execute(sql).fetchall()

    def fault_kill_a_worker(self, chance):
        self._restart(self._busy_worker(chance))

    def fault_kill_a_workers_pool(self, chance):
        agents = self.processes.agents()
        send([pid for pid in self.processes.family(self._busy_worker(chance))[1:] if pid not in agents], signal.SIGKILL)

    def fault_freeze_a_worker(self, chance):
        self._freeze(self._busy_worker(chance))

    def fault_kill_a_web_process(self, chance):
        name = chance.choice(["web0", "web1"])
        send(self.processes.family(name), signal.SIGKILL)
        self._restart(name)

    def fault_kill_beat(self, chance):
        self._restart("beat")

    def fault_two_beats(self, chance):
        self.processes.start("beat2", *self._celery, "beat")
        time.sleep(6)
        self.processes.stop("beat2")

    def fault_flush_redis(self, chance):
        with redis.Redis("127.0.0.1", self.redis_port) as broker:
            for _ in range(20):
                broker.flushall()
                time.sleep(0.05)

    def fault_restart_redis(self, chance):
        self.processes.stop("redis")
        time.sleep(chance.uniform(0, 2))
        self.processes.start("redis")

    def fault_restart_postgres(self, chance):
        self.postgres.control("-m", chance.choice(["fast", "immediate"]), "restart")

    def _busy_worker(self, chance):
        """One that has an agent's child, if any has."""
        agents, workers = set(self.processes.agents()), ["worker0", "worker1"]
        return chance.choice([name for name in workers if agents & set(self.processes.family(name))] or workers)


class Embedded(Installation):
    """`papayya up`. With `volume`, its home is on a small file system of its own."""

    def __init__(self, folder, volume):
        self.volume, self.home, self._port = volume, (volume or folder) / "home", free_port()
        self.processes = Processes(folder, plain_env(PAPAYYA_HOME=self.home, **_ENV))
        self.urls = [f"http://127.0.0.1:{self._port}"]

    def start(self):
        self.processes.start("up", *PAPAYYA, "up", "--port", self._port)

    def faults(self):
        return [name for name in super().faults() if self.volume or name != "fill_the_disk"]

    def query(self, sql):
        with closing(sqlite3.connect(self.home / "papayya.sqlite3", timeout=60)) as database, database:
            return database.execute(sql).fetchall()

    def fault_kill_up(self, chance):
        self._restart("up")

    def fault_stop_up(self, chance):
        self._restart("up", signal.SIGTERM)

    def fault_kill_the_serving_process(self, chance):
        agents = self.processes.agents()
        send([pid for pid in self.processes.family("up")[1:] if pid not in agents], signal.SIGKILL)
        self.processes.started["up"].wait(60)
        self.processes.start("up")

    def fault_freeze_up(self, chance):
        self._freeze("up")

    def fault_fill_the_disk(self, chance):
        # A write-ahead log that has grown earlier would take every write, and the disk would never be missed.
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        filler, refused = self.volume / "filler", self._refusals_for_space()
        with filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        wait_for(lambda: self._refusals_for_space() > refused, "a write to fail")
        time.sleep(chance.uniform(1, LEASE + 2))
        filler.unlink()

    def _refusals_for_space(self):
        return (self.processes.folder / "up.log").read_text().count("disk is full")


@contextmanager
def split(folder):
    with own_postgres() as postgres, closing((installation := Split(folder, postgres)).processes):
        yield installation


@contextmanager
def embedded(folder):
    volume = folder / "volume"
    volume.mkdir()
    mounted = os.geteuid() == 0 and subprocess.call(["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", volume]) == 0
    if not mounted:
        print("fill_the_disk is left out: it needs root, to mount a small volume.")
    try:
        with closing((installation := Embedded(folder, volume if mounted else None)).processes):
            yield installation
    finally:
        if mounted:
            subprocess.check_call(["umount", "--lazy", volume])
