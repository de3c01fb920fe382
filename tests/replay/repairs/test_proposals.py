import json

import pytest
from django.db import IntegrityError, connection, transaction

from papayya.core.errors import Refused
from replay.repairs import datasets, decisions, evidence, integrations, proposals
from replay.repairs.models import Dataset, Decision, Incident, Proposal
from replay.repairs.tasks import replay_proposal
from tests.replay.repairs.support import HEALTHY, RENAMED, REPAIR, incident_of, replayed, report_of, send
from tests.support import needs_postgres, race


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def approve(api, proposal):
    return api.post(f"/api/v1/proposals/{proposal}/approve/", {"note": "Read it."})


def test_a_dataset_describes_itself_and_serves_until_the_evidence_changes(api, project):
    incident = incident_of(project, [RENAMED] * 2)
    first, second = replayed(incident), replayed(incident, candidate=REPAIR)

    manifest = api.get(f"/api/v1/datasets/{first.dataset}/").json()["manifest"]
    assert (manifest["incident"], manifest["integration"], manifest["evidence_count"]) == (str(incident), "ats", 2)
    assert manifest["redaction_policy"]["name"] == "shapes_only"
    assert second.dataset == first.dataset
    assert second.replays.get(role="proposed").report == first.replays.get(role="proposed").report

    send(project, [RENAMED])

    stale = api.post(f"/api/v1/incidents/{incident}/proposals/", {"dataset": str(first.dataset)})
    assert refusal(stale) == refusal(approve(api, first)) == (409, "replay_evidence_snapshot_changed")
    rebuilt = replayed(incident).dataset
    assert rebuilt.evidence_count == 3
    assert replayed(incident, dataset=rebuilt).state == "passed"


@pytest.mark.parametrize("snapshot", [True, False], ids=["snapshot", "timeline"])
def test_past_a_thousand_fixtures_nothing_is_created(api, project, snapshot):
    incident = incident_of(project, [RENAMED] * 1000, open_incident=snapshot)
    url = f"/api/v1/incidents/{incident or api.post('/api/v1/incidents/', {'integration': 'ats'}).json()['id']}"
    manifest = api.post(f"{url}/datasets/").json()["manifest"]
    assert (manifest["evidence_count"], manifest["evidence"]) == (1000, "snapshot" if snapshot else "timeline")
    send(project, [RENAMED], open_incident=snapshot)

    for route in ("datasets", "proposals"):
        response = api.post(f"{url}/{route}/")
        assert refusal(response) == (409, "replay_evidence_capacity_exceeded")
        assert (response.json()["error"]["limit"], response.json()["error"]["total"]) == (1000, 1001)
    assert (Dataset.objects.count(), Proposal.objects.count()) == (1, 0)


def test_a_timeline_holds_what_failed_in_its_window(api, project):
    send(project, [HEALTHY], accepted=True)
    for day in (1, 2, 3):
        send(project, [RENAMED], open_incident=False, observed_at=f"2026-08-0{day}T00:00Z")

    window = {"integration": "ats", "since": "2026-08-02T00:00Z", "until": "2026-08-03T00:00Z"}
    assert api.post("/api/v1/incidents/", window).json()["missing"] == 1
    assert approve(api, replayed(Incident.objects.get())).status_code == 200
    assert refusal(api.post("/api/v1/incidents/", window | {"since": "2027-01-01T00:00Z"})) == (409, "no_evidence")


def test_the_database_refuses_to_change_a_dataset_or_a_decision(project):
    decisions.decide(replayed(incident_of(project)), approve=False, actor="tests")
    statements = ["UPDATE repairs_dataset SET content = '{}'", "UPDATE repairs_decision SET approved = TRUE"]
    if connection.vendor == "sqlite":
        statements.append("INSERT OR REPLACE INTO repairs_dataset SELECT * FROM repairs_dataset")

    for statement in statements:
        with pytest.raises(IntegrityError, match="immutable"), transaction.atomic():
            connection.cursor().execute(statement)


def test_a_dataset_that_was_tampered_with_is_never_replayed_and_is_rebuilt(project):
    incident = incident_of(project)
    forged = datasets.prepare(incident, actor="tests")
    forged.delete()
    forged.content = forged.content.replace("text-", "fake-")
    forged.save()

    proposal = replayed(incident, dataset=forged)

    assert (proposal.state, proposal.error_code, proposal.replays.count()) == ("error", "dataset_damaged", 0)
    assert replayed(incident).state == "passed"


def test_a_choice_is_kept_for_later_proposals_and_a_useless_one_is_refused(project):
    incident = incident_of(project, [{"first_name": "a", "last_name": "b", "age": {}}], [{"name": "a"}])
    assert replayed(incident).state == "failed"

    for choices in ({"name": "nowhere"}, {"name": "age"}, {"other": "last_name"}, {"name": {"form": "a"}}, ["name"]):
        with pytest.raises(Refused, match=r"[cC]hoice"):
            replayed(incident, choices=choices)
    replayed(incident, choices={"name": "last_name"})

    assert replayed(Incident.objects.get()).operations == [{"op": "move", "from": "$.last_name", "to": "$.name"}]
    assert replayed(incident, choices={"name": None}).state == "failed"


def test_approval_keeps_the_full_result_and_offers_the_adapter(api, project):
    proposal = replayed(incident_of(project))
    assert api.get("/api/v1/adapters/ats/").status_code == 404

    decision = approve(api, proposal).json()["decision"]

    assert (decision["actor"], decision["note"]) == ("key:tests", "Read it.")
    assert decision["result"]["proposed"] == report_of(proposal)
    assert decision["result"]["current"]["counts"] == {"pass": 0, "fail": 1, "error": 0}
    assert json.loads(api.get("/api/v1/adapters/ats/").json()["text"])["operations"] == REPAIR
    assert refusal(approve(api, proposal)) == (409, "already_decided")


def test_what_is_failing_unsafe_unfinished_or_outdated_cannot_be_approved(api, project):
    incident = incident_of(project)
    failing, unsafe = replayed(incident, candidate=REPAIR[:1]), replayed(incident, candidate=[{"op": "exec"}])
    queued, outdated = proposals.propose(incident, actor="tests"), replayed(incident)
    integrations.declare(project, "ats", actor="tests", status_range=[200, 200])

    assert (failing.state, unsafe.state, unsafe.replays.count()) == ("failed", "unsafe", 0)
    assert [refusal(approve(api, proposal))[1] for proposal in (failing, unsafe, queued, outdated)] == [
        "repair_not_proved",
        "repair_not_proved",
        "replay_unfinished",
        "replay_evidence_snapshot_changed",
    ]
    assert not Decision.objects.exists()
    assert api.post(f"/api/v1/proposals/{unsafe}/reject/").json()["decision"]["approved"] is False


def test_the_next_repair_is_compared_with_the_approved_one_and_keeps_it(api, project):
    incident = incident_of(project)
    approved, rival = replayed(incident), replayed(incident)
    approve(api, approved)
    assert refusal(approve(api, rival)) == (409, "repair_superseded")
    evidence.reconcile_by_hand(incident, evidence.observations_of(incident), "Sent again.", actor="tests")

    later = send(project, [RENAMED, {"ID": "c", "candidate": HEALTHY["candidate"]}]).incident
    proposal = replayed(later)

    assert later != incident
    assert [result["outcome"] for result in report_of(proposal, "current")["results"]] == ["pass", "fail"]
    assert (proposal.state, len(proposal.operations)) == ("passed", 3)


@needs_postgres
@pytest.mark.django_db(transaction=True)
def test_of_two_approvals_at_once_one_wins(project):
    incident = incident_of(project)
    rivals = [replayed(incident), replayed(incident)]

    race(*(lambda rival=rival: decisions.decide(rival, approve=True, actor="tests") for rival in rivals))

    assert Decision.objects.count() == 1


def test_custom_replay_is_gone_and_earlier_runs_stay_readable(api, client, project):
    proposal = proposals.propose(incident_of(project), actor="tests")
    replay_proposal(proposal.pk)

    assert client.post("/api/v1/replays/custom/").status_code == 401
    assert refusal(api.post("/api/v1/replays/custom/", {"source": "x => x"})) == (410, "custom_replay_retired")
    runs = api.get("/api/v1/replays/", {"proposal": str(proposal)}).json()["results"]
    assert {run["role"]: api.get(f"/api/v1/replays/{run['id']}/").json()["report"]["passed"] for run in runs} == {
        "proposed": True,
        "current": False,
    }
