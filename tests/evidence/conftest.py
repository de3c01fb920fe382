import shutil
import sys

import pytest

from papayya.evidence.audit import auditing
from papayya.evidence.format.folder import Folder
from tests.evidence.own_runs import record_of, seal, write_agent
from tests.evidence.retrieval_runs import retrieval_run


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    """One healthy run of each producer, and in `code` the agent that made ours. Tests work on copies."""
    folder = tmp_path_factory.mktemp("originals")
    retrieval_run(folder / "theirs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", sys.path[:])
        seal(record_of(write_agent(folder / "code")), folder / "ours")
    return folder


@pytest.fixture
def theirs(originals, tmp_path):
    return shutil.copytree(originals / "theirs", tmp_path / "theirs")


@pytest.fixture
def ours(originals, tmp_path):
    return shutil.copytree(originals / "ours", tmp_path / "ours")


@pytest.fixture(params=["theirs", "ours"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def code(run, originals):
    """The flags with which `run` is replayed."""
    return ["--agent-module", originals / "code/agent.py"] if run.name == "ours" else []


@pytest.fixture(scope="session")
def audit():
    return lambda path: auditing.audit(auditing.Examined(Folder(path)))
