import pytest

from tests.console.support import signed_in


@pytest.fixture
def staff(project):
    return signed_in("administrator", project)
