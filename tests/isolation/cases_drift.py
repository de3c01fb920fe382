from recovery.drift.models import Episode
from tests.recovery.drift.support import BLANK, GOOD, feed
from tests.support import MARKER


def cases(project):
    for output, model, count in ((GOOD, "old", 200), (BLANK, MARKER, 5)):
        steps = [{"label": "ask", "output": output, "llm": {"model": model}}]
        feed(project, [output] * count, [MARKER], agent="drifter", steps=steps)
    episode = {"id": str(Episode.objects.filter(agent__name="drifter", label="ask").get().uuid)}
    return {
        ("scan-list", "post"): ({}, None),
        ("baseline-list", "get"): ({}, None),
        ("notice-list", "get"): ({}, None),
        ("silence-list", "get"): ({}, None),
        ("heartbeat-list", "get"): ({}, None),
        ("heartbeat-list", "post"): ({}, {"agent": "drifter", "every": "1h"}),
        ("episode-list", "get"): ({}, None),
        ("episode-detail", "get"): (episode, None),
        ("episode-acknowledge", "post"): (episode, None),
        ("episode-accept", "post"): (episode, None),
    }
