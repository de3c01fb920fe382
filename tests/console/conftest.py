import pytest

from tests.console.support import signed_in


@pytest.fixture
def staff(project):
    return signed_in("administrator", project)


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "storage"
