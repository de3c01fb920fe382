from replay.audits import store, tasks
from tests.factories import make_item
from tests.support import MARKER


def cases(project):
    item = make_item(project, agent="sealer", partition_key=MARKER, input=MARKER)
    run, _ = store.seal(item, actor="tests")
    tasks.audit_sealed_runs()
    kept = {"id": run.uuid}
    other = store.seal(make_item(project, agent="sealer"), actor="tests")[0]
    with other.archive.open("rb") as archive:
        body = archive.read()
    return {
        ("sealed-run-list", "get"): ({}, None),
        ("sealed-run-list", "post"): ({}, body, {"content_type": "application/zip"}),
        ("sealed-run-seal", "post"): ({}, {"item": str(item.uuid), "recovers": str(other.uuid)}),
        ("sealed-run-detail", "get"): (kept, None),
        ("sealed-run-audit", "post"): (kept, {"policy": "audit"}),
        ("sealed-run-archive", "get"): (kept, None),
    }
