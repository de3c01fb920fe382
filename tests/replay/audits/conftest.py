import shutil

import pytest

from replay.audits.models import SealedRun
from replay.audits.tasks import audit_sealed_runs
from tests.evidence.retrieval_runs import retrieval_run
from tests.replay.audits.support import zipped


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "storage"
    return settings.MEDIA_ROOT


@pytest.fixture
def theirs(tmp_path):
    return retrieval_run(tmp_path / "theirs")


@pytest.fixture
def copy(theirs, tmp_path):
    return shutil.copytree(theirs, tmp_path / "copy")


@pytest.fixture
def keep(api):
    """Upload a directory, let the task audit it, and give its row."""

    def upload(run, query=""):
        response = api.post(f"/api/v1/sealed-runs/?name={run.name}{query}", zipped(run), content_type="application/zip")
        assert response.status_code in (200, 201), response.json()
        audit_sealed_runs()
        return SealedRun.objects.get(uuid=response.json()["id"])

    return upload
