"""The folder that holds the embedded database and the secrets that Papayya generates."""

from __future__ import annotations

import os
import secrets
import tempfile
from pathlib import Path


def prepare_home(home: Path) -> Path:
    if not home.is_dir():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")
    return home


def secret_key(home: Path) -> str:
    path = prepare_home(home) / "secret_key"
    if not path.exists():
        # Linked into place once whole, so that processes which start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_text()
    return path.read_text()
