import os
import shutil
import sys
from pathlib import Path

import pytest

import papayya
from papayya.sdk import notices
from papayya.sdk.sending import sender
from tests.sdk.support import Provider, Wire


@pytest.fixture(autouse=True)
def _own_process_state(monkeypatch, tmp_path):
    """An empty folder, no server, and nothing left of the agents that a test loads."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("PAPAYYA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(Path(papayya.__file__).parents[1]))
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(notices, "_said", set())
    monkeypatch.setattr(sender, "_outboxes", {})
    yield
    for outboxes in sender._outboxes.values():  # their threads live on, and must find nothing to send
        outboxes.flush(0)
        outboxes.items.take_unreported()
        shutil.rmtree(outboxes.items.spool.folder, ignore_errors=True)
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def wire(monkeypatch):
    server = Wire()
    monkeypatch.setenv("PAPAYYA_BASE_URL", server.url)
    monkeypatch.setenv("PAPAYYA_API_KEY", "cpk_test")
    yield server
    server.close()


@pytest.fixture
def sent(wire):
    """The items that have been recorded so far."""

    def items():
        assert papayya.flush(60)
        return wire.items

    return items


@pytest.fixture
def provider():
    server = Provider()
    yield server
    server.close()
