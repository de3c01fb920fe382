import uuid

from papayya.runner import workers
from replay.releases.models import Member
from tests.replay.releases.support import GOOD, bad_items, preview_of, results, start
from tests.support import MARKER


def cases(project):
    offered = [{"name": "inapp", "version": "abc", "concurrency": 1, "max_duration_seconds": 60}]
    workers.register(project, offered, actor="tests")
    bad_items(project, 3, agent="inapp", partition_key=MARKER, input=MARKER)
    release = start(project, preview_of(project, agent="inapp"))
    [lease] = workers.lease_waiting(project, offered, 600)
    done, held = lease.claim(2)
    lease.record(results([done], GOOD))
    applied = release.members.get(verdict=Member.Verdict.RECOVERED).redrive.uuid
    token, offer = {"token": lease.token}, {"agents": offered}
    return {
        ("worker-register", "post"): ({}, offer | {"make_current": True}),
        ("worker-leave", "post"): ({}, offer),
        ("lease-list", "post"): ({}, offer),
        ("lease-detail", "delete"): (token, None),
        ("lease-claim", "post"): (token, {"limit": 5}),
        ("lease-renew", "post"): (token, {}),
        ("lease-record", "post"): (token, {"items": results([held], GOOD)}),
        ("lease-give-back", "post"): (token, {"ids": [held["id"], uuid.uuid4()]}),
        ("result-list", "get"): ({}, None),
        ("result-acknowledge", "post"): ({}, {"ids": [applied]}),
    }
