from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from rest_framework.test import APIClient

from papayya.cli.main import main
from papayya.ledger.keys import create_key
from papayya.ledger.models import ApiKey
from tests.factories import ProjectFactory
from tests.support import Result

pytest_plugins = ["tests.server", "tests.services"]
collect_ignore = ["frameworks", "emitters"]  # make has a target for each, which runs it in an environment of their own

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and parallel workers must collect the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def project(db):
    return ProjectFactory()


@pytest.fixture
def key(project):
    return create_key(project, "tests", ApiKey.SCOPES, actor="tests")[1]


@pytest.fixture
def api(key):
    client = APIClient(headers={"X-Api-Key": key})
    client.default_format = "json"
    return client


@pytest.fixture
def offline_cli(capsys, monkeypatch, tmp_path):
    """Run `papayya …` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def cli(live_server, transactional_db, key, offline_cli, monkeypatch):
    """The same, over HTTP to a server that shares the test's database. No worker runs."""
    monkeypatch.setenv("PAPAYYA_BASE_URL", live_server.url)
    monkeypatch.setenv("PAPAYYA_API_KEY", key)
    return offline_cli


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample data is not beside the checkout, in ../shared/data")
    return folder
