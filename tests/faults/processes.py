"""The processes of one installation under test. Each has the same TMPDIR, which even an agent's child inherits."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Processes:
    def __init__(self, folder, env):
        self.folder, self.started, self._commands = folder, {}, {}
        (folder / "tmp").mkdir()
        self.env = env | {"TMPDIR": str(folder / "tmp")}

    def start(self, name, *command):
        """With no command, start it again as before."""
        self._commands[name] = [str(part) for part in command] or self._commands[name]
        with (self.folder / f"{name}.log").open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            self.started[name] = subprocess.Popen(self._commands[name], cwd=self.folder, env=self.env, **options)

    def stop(self, name, how=signal.SIGKILL):
        """The signal goes to that one process, so that what it started has to follow by itself."""
        process = self.started.pop(name)
        process.send_signal(how)
        process.wait(120)

    def ended(self):
        return [name for name, process in self.started.items() if process.poll() is not None]

    def family(self, name):
        """The process and its descendants, parents first."""
        parents, found = self._parents(), [self.started[name].pid]
        for pid in found:
            found += [child for child, parent in parents.items() if parent == pid]
        return found

    def agents(self):
        return [pid for pid in self._parents() if b"papayya-agent-" in _where(pid)]

    def strays(self):
        everyone = self._parents()
        known = {pid for name in self.started for pid in self.family(name)}
        return {pid: _read(pid, "cmdline")[:120] for pid in everyone if pid not in known and _read(pid, "cmdline")}

    def close(self):
        send(self._parents(), signal.SIGKILL)
        for process in self.started.values():
            process.kill()
            process.wait()
        self.started.clear()

    def _parents(self):
        """Ours by their variable or, as Celery's new titles overwrite that, by their folder."""
        mark, found = f"TMPDIR={self.env['TMPDIR']}\0".encode(), {}
        for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()):
            ours = mark in _read(pid, "environ") or _where(pid) == os.fsencode(self.folder)
            if ours and (stat := _read(pid, "stat")):
                found[pid] = int(stat.rpartition(b")")[2].split()[1])
        return found


def send(pids, how):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, how)


def _read(pid, file):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_bytes()
    return b""


def _where(pid):
    with suppress(OSError):
        return os.fsencode(os.readlink(f"/proc/{pid}/cwd"))
    return b""
