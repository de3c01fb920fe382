from recovery.probes.search import search_like
from signals.recording import record_signal
from tests.factories import make_item
from tests.support import MARKER


def cases(project):
    item = make_item(project, agent="example", partition_key=MARKER, output={MARKER: ""})
    record_signal(project, {"item": item, "reason": MARKER, "external_id": "ticket-1"}, actor="tests")
    [proposal] = search_like(item, actor="tests").proposals
    signal = {"item_id": str(item.uuid), "external_id": "ticket-1"}
    return {
        ("signal-list", "get"): ({}, None),
        ("signal-list", "post"): ({}, signal),
        ("signal-batch", "post"): ({}, {"signals": [signal, {"item": str(item.uuid)}, {"item_id": item.item_id}]}),
        ("probe-list", "post"): ({}, {"like": str(item.uuid)}),
        ("probe-detail", "get"): ({"id": proposal.probe.uuid}, None),
    }
