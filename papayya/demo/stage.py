"""Where the demo's commands run: its folder, its own server, and the reader's terminal."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from papayya.core.text import printable

_PAPAYYA = (sys.executable, "-P", "-m", "papayya")
_HEAD, _TAIL = 4, 10  # the lines that are shown of a long output
_WIDTH = 100


class Derailed(Exception):
    """A command did not do what the story says it does."""


class Stage:
    def __init__(self, folder: Path, out: TextIO) -> None:
        self.folder = folder
        self._out = out
        # These would point the demo at the reader's own server or database.
        self._foreign = sorted(
            name for name in os.environ if name.startswith(("PAPAYYA_", "CELERY_")) or name == "DATABASE_URL"
        )
        self._env = {name: value for name, value in os.environ.items() if name not in self._foreign}

    def say(self, line: str = "", *, style: str = "") -> None:
        line = printable(line)
        styled = style and self._out.isatty() and not os.environ.get("NO_COLOR")
        print(f"\033[{style}m{line}\033[0m" if styled else line, file=self._out, flush=True)

    def tell(self, text: str) -> None:
        self.say()
        for line in textwrap.wrap(text, _WIDTH):
            self.say(line, style="1")

    def show(self, *command: str) -> None:
        self.say(f"$ {shlex.join(command)}", style="36")

    def show_way_in(self) -> None:
        """What another terminal needs before it can repeat the commands."""
        self.show("cd", str(self.folder))
        if self._foreign:
            self.show("unset", *self._foreign)
        scripts = Path(sysconfig.get_path("scripts"))
        if not (found := shutil.which("papayya")) or Path(found).resolve() != (scripts / "papayya").resolve():
            self.say(f'$ export PATH={shlex.quote(str(scripts))}:"$PATH"', style="36")

    def run(self, *arguments: str, expect: int = 0, whole: bool = False) -> str:
        """Show a command, run it, and return what it printed. A long middle is not shown, unless `whole`."""
        self.show("papayya", *arguments)
        done = self._execute(arguments, stderr=subprocess.STDOUT)
        lines = done.stdout.splitlines()
        if done.returncode == expect and not whole and (hidden := len(lines) - _HEAD - _TAIL) > 2:
            lines[_HEAD:-_TAIL] = [f"[{hidden:,} more lines]"]
        for line in lines:
            self.say(f"  {line}".rstrip())
        if done.returncode:
            self.say(f"  [exit {done.returncode}]")
        if done.returncode != expect:
            raise Derailed(f"`papayya {arguments[0]}` exited with {done.returncode}, where {expect} was expected.")
        return done.stdout

    def ask(self, *arguments: str) -> Any:
        """The `--json` answer of a command that only reads. The story takes its numbers from these."""
        done = self._execute((*arguments, "--json"), stderr=subprocess.PIPE)
        if done.returncode not in (0, 1) or not done.stdout:
            raise Derailed(f"`papayya {shlex.join(arguments)}` failed: {done.stderr.strip()}")
        return json.loads(done.stdout)

    @contextmanager
    def server(self) -> Iterator[Server]:
        command = [*_PAPAYYA, "up", "--port", "0", "--json", "--stop-with", str(os.getpid())]
        with (self.folder / "server.log").open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._env | {"PAPAYYA_DRIFT_SCAN_SECONDS": "2"},  # the demo's two days take seconds
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches the demo, which stops the server
            )
        with process:
            try:
                yield Server(process, Path(log.name))
            finally:
                process.terminate()

    def _execute(self, arguments: tuple[str, ...], stderr: int) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*_PAPAYYA, *arguments],
            cwd=self.folder,
            env=self._env | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
        )


class Server:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log

    def wait_until_ready(self) -> dict[str, str]:
        """Its `admin_url`, `username` and `password`."""
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if b"admin_url" not in line:
            raise Derailed(f"The server did not start:\n{self._log.read_text(errors='replace')}")
        ready = json.loads(line)
        admin = json.loads((Path(ready["home"]) / "admin.json").read_text())
        return {"admin_url": ready["admin_url"], "username": admin["username"], "password": admin["password"]}

    def wait(self) -> None:
        if self._process.wait():
            raise Derailed(f"The server stopped. Its log is {self._log}.")
