from papayya.operations import purging, retention
from tests.support import MARKER


def cases(project):
    retention.change(project, actor="tests", item_days=400)
    purge = purging.start(project, actor="tests", tenant=MARKER)
    return {
        ("purges", "post"): ({}, {"older_than": "1s"}),
        ("purge-plan", "post"): ({}, {"older_than": "1s"}),
        ("purge", "get"): ({"id": purge.uuid}, None),
        ("retention", "get"): ({}, None),
        ("retention", "patch"): ({}, {"item_days": 30}),
    }
