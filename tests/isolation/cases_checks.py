from recovery.checks.findings import register, store
from tests.factories import make_item
from tests.support import MARKER


def cases(project):
    item = make_item(project, output=MARKER)
    check = register(project, "private", "v1", MARKER, watch=False, actor="tests")
    store(project, check.current, {item.pk: {"result": "error", "reason": MARKER}})
    named = {"name": "private", "version": "v1"}
    return {
        ("check-list", "get"): ({}, None),
        ("check-list", "post"): ({}, {"name": "another", "version": "v1"}),
        ("check-detail", "get"): ({"name": "private"}, None),
        ("finding-unjudged", "post"): ({}, named),
        ("finding-list", "post"): ({}, named | {"findings": [{"item": str(item.uuid), "result": "found"}]}),
    }
