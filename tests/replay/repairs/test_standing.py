"""An incident says no more than its adapter has been shown to do."""

import json

import pytest

from papayya.site.admin.display import url_of
from recovery.cohorts.selection import select
from replay.repairs import decisions, evidence, opening
from replay.repairs.coverage import check_next
from replay.repairs.models import Incident
from tests.console.support import press, see, signed_in
from tests.factories import make_items
from tests.replay.repairs.support import HEALTHY, RENAMED, REPAIR, incident_of, replayed, send

RENAMED_AGAIN = {"id": "c_3", "candidate": {"name_text": "Cy", "salary": 1}}


def approve(incident, **request):
    return decisions.decide(replayed(incident, **request), approve=True, actor="tests")


def standing(incident):
    """Once the worker has done its part."""
    while check_next():
        pass
    found = evidence.standing(Incident.objects.get(pk=incident.pk))
    return found.state, found.repaired, found.missing


def from_cohort(project, agent="summarizer"):
    make_items(project, 1, agent=agent, input=HEALTHY)
    make_items(project, 2, agent=agent, input=RENAMED, output="")
    return opening.open_on_cohort(select(project, {"agent": agent}), "ats", actor="tests")


def test_payloads_that_the_adapter_does_not_repair_reopen_the_incident(project):
    approve(incident := incident_of(project, [RENAMED] * 15))
    assert standing(incident) == ("approved", 15, 15)

    send(project, [RENAMED_AGAIN] * 3)

    assert evidence.standing(incident).state == "open"
    assert standing(incident) == ("open", 15, 18)
    for tab in ("evidence", "repair"):
        assert "15 of 18 missing payloads" in see(signed_in("viewer", project), url_of(incident), tab=tab)
    approve(incident)
    assert standing(incident) == ("approved", 18, 18)


def test_payloads_that_it_does_repair_do_not(project):
    approve(incident := incident_of(project))

    send(project, [RENAMED])
    assert evidence.standing(incident).state == "approved"

    send(project, [RENAMED | {"new": True}, RENAMED_AGAIN | {"new": True}])
    assert standing(incident) == ("open", 3, 4)


def test_a_timeline_reopens_too(project):
    send(project, [HEALTHY], accepted=True)
    integration = send(project, [RENAMED], open_incident=False).integration
    approve(incident := opening.open_on_timeline(integration, None, None, actor="tests"))

    send(project, [RENAMED | {"new": 1}, RENAMED_AGAIN], open_incident=False)

    assert standing(incident) == ("open", 2, 3)


def test_an_adapter_is_superseded_and_its_incident_reopens_if_the_new_one_does_less(api, project):
    first = approve(incident := from_cohort(project))
    make_items(project, 1, agent="screener", input=HEALTHY | {"id": 7}, output="")
    other = opening.open_on_cohort(select(project, {"agent": "screener"}), "ats", actor="tests")
    assert "superseded" not in see(viewer := signed_in("viewer", project), url_of(first.proposal))

    second = approve(other, candidate=[{"op": "cast", "path": "$.id", "to": "string"}])

    assert (standing(incident), standing(other)) == (("open", 0, 2), ("approved", 1, 1))
    assert "This adapter is superseded" in see(viewer, url_of(first.proposal))
    listed = api.get("/api/v1/proposals/").json()["results"]
    assert [each["decision"]["superseded_by"] for each in listed] == [None, str(second.proposal)]


@pytest.mark.parametrize("cohort_first", [True, False])
def test_observed_payloads_and_a_cohorts_share_one_incident(project, cohort_first):
    first = from_cohort(project) if cohort_first else incident_of(project, [RENAMED_AGAIN])
    proposal = replayed(first)

    second = send(project, [RENAMED_AGAIN]).incident if cohort_first else from_cohort(project)

    assert (second, second.agent.name, standing(second)) == (first, "summarizer", ("open", None, 3))
    assert decisions.obstacle(proposal).code == "replay_evidence_snapshot_changed"


def test_approval_names_the_evidence_that_still_waits(cli, project):
    other, incident = from_cohort(project, "screener"), from_cohort(project)
    send(project, [RENAMED_AGAIN] * 3, approve=False)
    send(project, [RENAMED_AGAIN], open_incident=False)
    proposal = replayed(incident)
    waiting = ["3 payloads of this incident, awaiting approval", f"2 payloads in incident {str(other)[:8]}"]
    waiting.append("1 payload linked to no incident")

    assert "; ".join(waiting) in see(signed_in("releaser", project), url_of(proposal))
    said = cli("repair", "approve", proposal).out

    assert all(line in said for line in waiting)
    assert json.loads(proposal.decision.result)["waiting"] == waiting
    assert standing(incident) == ("open", 2, 5)
    assert "proved on 2 of 5" in cli("repair", "show", incident).out


def test_an_incident_opens_from_a_cohorts_page(project):
    make_items(project, 1, input=HEALTHY)
    make_items(project, 2, input=RENAMED, output="", partition_key="acme")
    make_items(project, 1, input=RENAMED, output="", partition_key="globex")
    triager = signed_in("triager", project)
    cohort = see(triager, "/admin/recovery/preview/cohort/", agent="summarizer", tenant="acme", item_id="", p=1)

    press(triager, cohort.link("Open an incident"), integration="ats")

    assert standing(Incident.objects.get()) == ("open", None, 2)
    assert replayed(Incident.objects.get()).operations == REPAIR


def test_a_renamed_optional_field_is_a_choice_in_the_admin(project):
    incident = incident_of(project, [{"n": "1", "status": "a"}], [{"n": 1, "state": "a"}, {"n": 1}])
    triager = signed_in("triager", project)

    page = see(triager, url_of(replayed(incident)))
    assert "$.state is optional, but may have been renamed to $.status" in page
    assert "Proposed repair 0 of 1 pass" in page
    press(triager, url_of(incident, "propose"), path=page.hidden["path"], source="$.status")

    assert replayed(Incident.objects.get()).state == "passed"
