"""Running users' code in the command's own process."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from papayya.core.errors import Refused
from papayya.sdk import config

DEPLOYED = re.compile("[0-9a-f]{12}")


def version_if_deployed(file: Path) -> str | None:
    """The name that `deploy` would give this code, so that unchanged code is not reported as another version."""
    from papayya.sdk.bundle import archive, files

    if not file.is_file():
        return None
    try:
        packed = files.pack(file, config.home())
        return archive.version_name(archive.digest_of(packed.archive, packed.entry))
    except (Refused, OSError):
        return None


@contextlib.contextmanager
def hosting_users_code() -> Iterator[None]:
    """What the agent prints goes to stderr, it leaves no bytecode, and it cannot end the command with a false 0."""
    real_exit, pid, writes_none = os._exit, os.getpid(), sys.dont_write_bytecode

    def exit_item(status: int) -> NoReturn:
        if os.getpid() == pid:
            raise SystemExit(status)
        real_exit(status)

    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    os._exit, sys.dont_write_bytecode = exit_item, True
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os._exit, sys.dont_write_bytecode = real_exit, writes_none
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
