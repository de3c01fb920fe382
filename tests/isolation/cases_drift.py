from recovery.drift.models import Episode
from tests.recovery.drift.support import BLANK, GOOD, feed
from tests.support import MARKER


def cases(project):
    for output, model, count in ((GOOD, "old", 200), (BLANK, MARKER, 5)):
        steps = [{"label": "ask", "output": output, "llm": {"model": model}}]
        feed(project, [output] * count, [MARKER], agent="drifter", steps=steps)
    episode = {"id": str(Episode.objects.filter(agent__name="drifter", label="ask").get().uuid)}
    return {
        ("drift-scan", "post"): ({}, None),
        ("drift-baselines", "get"): ({}, None),
        ("drift-notices", "get"): ({}, None),
        ("drift-episodes", "get"): ({}, None),
        ("drift-episode", "get"): (episode, None),
        ("drift-acknowledge", "post"): (episode, None),
        ("drift-accept", "post"): (episode, None),
    }
