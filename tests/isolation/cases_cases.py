from replay.cases import actions
from tests.replay.releases.support import bad_items
from tests.support import MARKER


def cases(project):
    bad_items(project, 1, agent="cased", partition_key=MARKER)
    selection = {"agent": "cased"}
    first, second = (actions.open_case(project, selection, title=MARKER, owner=MARKER, actor="tests") for _ in range(2))
    live, resolved = {"id": str(first)}, {"id": str(actions.resolve(second, reason=MARKER, actor="tests"))}
    return {
        ("case-list", "get"): ({}, None),
        ("case-list", "post"): ({}, {"title": "Blank", "selection": selection}),
        ("case-detail", "get"): (live, None),
        ("case-items", "get"): (live, None),
        ("case-report", "get"): (live, None),
        ("case-note", "post"): (live, {"text": "Seen."}),
        ("case-assign", "post"): (live, {"owner": "on-call"}),
        ("case-resolve", "post"): (live, {"reason": "Enough."}),
        ("case-reopen", "post"): (resolved, None),
    }
