"""A deployed version, unpacked and ready to run. It is kept warm for a while between drains."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from papayya.core.text import printable
from papayya.ledger.models import AgentVersion, Bundle
from papayya.sdk.bundle import archive
from papayya.sdk.executor.executor import Executor
from papayya.sdk.executor.process import Launch

WARM_SECONDS = 60
MOST_WARM = 4
_PREFIX = "papayya-agent-"
_ALWAYS_PASSED = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH")
_NEVER_PASSED = ("DATABASE_URL", "CELERY_BROKER_URL", "PAPAYYA_SECRET_KEY", "PAPAYYA_API_KEY", "PAPAYYA_BASE_URL")
_agent_log = logging.getLogger("papayya.agents")


class _Workspace:
    def __init__(self, version: AgentVersion) -> None:
        # Not under PAPAYYA_HOME: tools that search upwards for a `.env` would find the operator's.
        self._root = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._in_use = os.open(self._root, os.O_RDONLY)
        fcntl.flock(self._in_use, fcntl.LOCK_EX)
        self.timer: threading.Timer | None = None
        code, name = self._root / "agent-files", version.agent.name
        names = {*_ALWAYS_PASSED, *settings.AGENT_ENV}.difference(_NEVER_PASSED)
        env = {variable: os.environ[variable] for variable in names if variable in os.environ}
        env["PAPAYYA_HOME"] = str(self._root / "home")  # so that the SDK in the child finds no client.json
        launch = Launch(
            str(code / version.entry),
            name,
            python=_python(),
            cwd=(code / version.entry).parent,
            env=env,
            on_output=lambda line: _agent_log.info("%s: %s", name, printable(line)),
        )
        self.executor = Executor(launch)
        try:
            archive.unpack(bytes(Bundle.objects.get(agentversion=version).archive), code)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.executor.close()
        shutil.rmtree(self._root, ignore_errors=True)
        os.close(self._in_use)


_warm: dict[int, _Workspace] = {}  # idle ones by version, the oldest first
_lock = threading.Lock()


@contextlib.contextmanager
def executor_for(version: AgentVersion) -> Iterator[Executor]:
    """The caller holds a lease on the version."""
    workspace = _take(version.pk) or _Workspace(version)
    try:
        yield workspace.executor
    except BaseException:
        workspace.close()
        raise
    if workspace.executor.broken:  # the operator may be installing what it lacks
        workspace.close()
        return
    with _lock:
        if kept := _warm.setdefault(version.pk, workspace) is workspace:
            workspace.timer = threading.Timer(WARM_SECONDS, _cool, [version.pk])
            workspace.timer.daemon = True
            workspace.timer.start()
        surplus = list(_warm)[:-MOST_WARM]
    if not kept:  # another thread has left one warm
        workspace.close()
    for pk in surplus:
        _cool(pk)


@atexit.register
def close_idle() -> None:
    for pk in list(_warm):
        _cool(pk)


def remove_abandoned() -> None:
    """Delete the folders of workers that were killed. A live worker holds a lock on each of its own."""
    for root in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            found = root.lstat()
            if found.st_uid == os.getuid() and time.time() - found.st_mtime > 60:
                descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(root, ignore_errors=True)


def _take(pk: int) -> _Workspace | None:
    with _lock:
        workspace = _warm.pop(pk, None)
    if workspace and workspace.timer:
        workspace.timer.cancel()
    return workspace


def _cool(pk: int) -> None:
    if workspace := _take(pk):
        workspace.close()


def _python() -> str:
    python = os.path.expanduser(settings.AGENT_PYTHON) or sys.executable
    return os.path.abspath(python) if os.sep in python else python  # not resolved: a virtualenv's python is a link
