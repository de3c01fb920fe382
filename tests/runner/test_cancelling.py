import uuid

from papayya.ledger import quota
from papayya.runner import runs
from papayya.runner.queue import Lease
from papayya.site.admin.display import url_of
from tests.console.support import press, see, signed_in
from tests.replay.releases.support import GOOD, bad_items, deploy, execute, results, start


def started(project, total):
    run = runs.draft(project, "summarizer", uuid.uuid4())
    runs.stage(run, 0, [{"input": n} for n in range(total)])
    return runs.start(run, total, actor="tests")


def test_what_has_not_started_is_cancelled_and_refunded(project, cli):
    version = deploy(project)
    run, other = started(project, 5), started(project, 2)
    lease = Lease.take(version.pk)
    finishing, _lost = lease.claim(2)

    first, second = (cli("runs", "cancel", run.uuid, "--json").json for _ in range(2))
    lease.record(results([finishing], GOOD))
    lease.end()

    assert (first["cancelled"], first["running"], second["cancelled"]) == (3, 2, 3)
    assert len(execute()) == other.items.count() == 2
    summary = runs.summary(run)
    assert (summary["state"], summary["cancelled"], summary["counts"]["ok"]) == ("finished", 4, 1)
    assert quota.used(project) == 3


def test_a_release_is_not_cancelled_as_a_run(project, api):
    deploy(project)
    bad_items(project, 1)

    response = api.post(f"/api/v1/runs/{start(project).run}/cancel/")

    assert (response.status_code, len(execute())) == (409, 1)
    assert "papayya releases cancel" in response.text


def test_a_run_is_cancelled_from_its_agents_page(project):
    agent = deploy(project).agent
    run, staff = started(project, 3), signed_in("releaser", project)
    assert "has 3 items to go" in see(staff, url_of(agent))
    assert signed_in("triager", project).post(url_of(run, "cancel")).status_code == 403

    page = press(staff, url_of(run, "cancel"))

    assert ("Cancelled 3 items" in page, "to go" in see(staff, url_of(agent)), execute()) == (True, False, [])
