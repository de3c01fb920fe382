"""A user's application. With SDK_ONLY_PYTHON, which `.ci/sdk-only` sets, it has an environment of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager

from tests.server import run, running, wait_for

SDK_ONLY_PYTHON = os.environ.get("SDK_ONLY_PYTHON")
PYTHON = SDK_ONLY_PYTHON or sys.executable
PAPAYYA = [PYTHON, "-P", "-m", "papayya"]


def app_env(env, **variables):
    return {name: value for name, value in env.items() if name != "PYTHONPATH" or not SDK_ONLY_PYTHON} | variables


class App:
    """It runs with a key that can only record and work. `papayya` is the operator, in the same folder."""

    def __init__(self, server, folder, **variables):
        key = server.manage("createkey", "app", "--project", server.project, "--scope=record", "--scope=work").strip()
        self.server, self.folder = server, folder
        self.env = app_env(server.env, PAPAYYA_API_KEY=key, **variables)
        self.log = folder / "worker.log"

    def python(self, *arguments):
        return passed(run([PYTHON, *arguments], cwd=self.folder, env=self.env, timeout=600))

    def papayya(self, *arguments):
        return run([*PAPAYYA, *arguments], cwd=self.folder, env=self.env | {"PAPAYYA_API_KEY": self.server.key})

    @contextmanager
    def worker(self, *arguments, **variables):
        self.log.touch()
        served = self.log.read_text().count("Serving")
        with self.log.open("a") as log:
            options = {"cwd": self.folder, "env": self.env | variables, "stdout": subprocess.PIPE, "stderr": log}
            with running([*PAPAYYA, "worker", "--json", *arguments], **options) as process:
                wait_for(lambda: self.log.read_text().count("Serving") > served or process.poll(), "the worker")
                assert process.poll() is None, self.log.read_text()
                yield process


def passed(result):
    assert result.code == 0, result.out[-2000:] + result.err[-2000:]
    return result
