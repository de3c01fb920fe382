"""What a released server had learned, and the episode that it had open, carry on."""

import json
import sys

import pytest

from tests.formats.support import SAMPLES, home_of
from tests.server import plain_env, run

CARRY_ON = """
import json, os, django
os.environ["DJANGO_SETTINGS_MODULE"] = "papayya.site.settings"
django.setup()
from django.core.management import call_command
call_command("migrate", verbosity=0)
from papayya.ledger.models import Project
from tests.recovery.drift.support import BLANK, GOOD, feed
project, seen = Project.objects.get(name="sample"), []
for outputs in ([BLANK] * 5, [GOOD] * 60, [BLANK] * 4):
    feed(project, outputs, input=None)
    seen.append([[episode.state, episode.count] for episode in project.episodes.order_by("pk")])
print(json.dumps(seen))
"""


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_an_open_episode_grows_and_closes_and_its_baseline_is_still_armed(sample, tmp_path):
    env = plain_env(PAPAYYA_HOME=home_of(sample, tmp_path))

    result = run([sys.executable, "-c", CARRY_ON], cwd=env["PYTHONPATH"], env=env)

    assert result.code == 0, result.err
    assert json.loads(result.out) == [[["open", 10]], [["closed", 10]], [["closed", 10], ["open", 4]]]
