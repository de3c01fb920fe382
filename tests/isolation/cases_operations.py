from papayya.operations import purging, retention
from tests.support import MARKER


def cases(project):
    retention.change(project, actor="tests", item_days=400)
    purge = purging.start(project, actor="tests", tenant=MARKER)
    return {
        ("purge-list", "post"): ({}, {"older_than": "1s"}),
        ("purge-plan", "post"): ({}, {"older_than": "1s"}),
        ("purge-detail", "get"): ({"id": purge.uuid}, None),
        ("retention-show", "get"): ({}, None),
        ("retention-show", "patch"): ({}, {"item_days": 30}),
    }
