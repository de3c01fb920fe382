"""These tests need the libraries of requirements/frameworks.txt, which `make frameworks` installs apart."""

import os
import socket

import pytest

import papayya
from papayya.sdk import context
from papayya.sdk.integrations import httpx, tools
from tests.frameworks.provider import Provider
from tests.frameworks.support import KEY
from tests.sdk.conftest import _own_process_state, sent, wire  # noqa: F401

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)
papayya.instrument()


@pytest.fixture(autouse=True)
def provider(monkeypatch):
    """Every client's provider, unless it is told another. No name outside this machine is looked up."""
    server = Provider()
    resolve = socket.getaddrinfo

    def on_this_machine(host, *args, **kwargs):
        assert host in ("127.0.0.1", b"127.0.0.1", "localhost", None), f"a library tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", on_this_machine)
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    for name in ("ANTHROPIC_BASE_URL", "OLLAMA_API_BASE"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setattr(tools, "safe", set())
    monkeypatch.setattr(tools, "effects", set())
    yield server
    server.close()


@pytest.fixture
def uninstrumented(monkeypatch):
    """As in a process that has only the decorators."""
    monkeypatch.setattr(context, "instrumented", None)
    monkeypatch.setattr(httpx, "begin", lambda *args: None)
