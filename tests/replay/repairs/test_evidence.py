import json

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from papayya.core.repair.payload_shapes import shape_of
from papayya.ledger.keys import create_key
from papayya.ledger.models import AuditEntry
from papayya.operations.erasing import erase_items
from papayya.operations.models import Purge
from papayya.site.admin.display import url_of
from replay.repairs import decisions, evidence
from replay.repairs.models import Incident, Integration
from tests.factories import make_items
from tests.replay.releases.support import EMPTY, GOOD, deploy, execute, preview_of, start
from tests.replay.repairs.support import HEALTHY, RENAMED, REPAIR, incident_of, replayed, report_of, send
from tests.support import MARKER


def fetched(payload, **step):
    return [{"label": "fetch", "output": payload, **step}]


def open_incident(api, **body):
    return api.post("/api/v1/incidents/", {"integration": "ats", "selection": {"agent": "summarizer"}} | body)


def test_an_incident_opens_on_a_steps_output_and_counts_what_it_leaves_out(api, project):
    make_items(project, 3, steps=fetched(HEALTHY))
    make_items(project, 2, steps=fetched(RENAMED), output="")
    make_items(project, 1, steps=fetched(HEALTHY), output="")
    make_items(project, 1, steps=fetched({"id": "[redacted]"}, output_loss="redacted"), output="")

    on_input, misspelt = open_incident(api), open_incident(api, step="fetsh")
    assert (on_input.status_code, on_input.json()["error"]["code"]) == (409, "no_shape_change")
    assert 'Did you mean "fetch"?' in misspelt.json()["error"]["message"]
    assert not Integration.objects.exists()

    incident = open_incident(api, step="fetch").json()

    assert (incident["state"], incident["missing"], incident["step"]) == ("open", 2, "fetch")
    assert incident["notes"] == [
        "Left out: 1 payload that had the expected shape.",
        "Left out: 1 payload that had not been recorded whole.",
    ]
    assert replayed(Incident.objects.get()).operations == REPAIR


def test_opening_again_adds_only_the_new_items(api, project):
    make_items(project, 1, input=HEALTHY)
    make_items(project, 2, input=RENAMED, output="")
    first = open_incident(api).json()
    make_items(project, 1, input=RENAMED, output="")

    again = open_incident(api).json()

    assert (again["id"], again["missing"]) == (first["id"], 3)


def test_a_release_reconciles_the_links_of_the_items_that_it_recovers(api, project):
    deploy(project)
    make_items(project, 1, input=HEALTHY)
    recovers, stays = make_items(project, 2, input=RENAMED, output="")
    id = open_incident(api).json()["id"]

    release = start(project, preview_of(project))
    execute(lambda work: GOOD if work["item_id"] == recovers.item_id else EMPTY)

    links = api.get(f"/api/v1/incidents/{id}/evidence/").json()["results"]
    assert {link["item"]: (link["state"], link["reconciled_by"]) for link in links} == {
        str(recovers.uuid): ("reconciled", f"release:{release}"),
        str(stays.uuid): ("missing", None),
    }
    assert replayed(Incident.objects.get()).dataset.evidence_count == 1
    assert api.post(f"/api/v1/incidents/{id}/reconcile/", {"note": "Trust me."}).status_code == 409


def test_the_link_of_a_purged_item_is_reconciled_by_hand(api, project, admin_client):
    make_items(project, 1, input=HEALTHY)
    purged, _ = make_items(project, 2, input=RENAMED, output="")
    id = open_incident(api).json()["id"]
    page = url_of(Incident.objects.get())
    assert "Reconcile links" not in admin_client.get(page).text

    erase_items(Purge(project=project, payloads_only=True), [purged.pk])

    assert "Reconcile links" in admin_client.get(page).text
    answer = api.post(f"/api/v1/incidents/{id}/reconcile/", {"note": "Sent again."}).json()
    assert (answer["missing"], answer["reconciled"]) == (1, 1)


def test_lists_say_what_each_row_says_in_a_fixed_number_of_queries(api, project):
    def lists():
        with CaptureQueriesContext(connection) as queries:
            return [api.get(f"/api/v1/{name}/").json()["results"] for name in ("incidents", "integrations")], len(
                queries
            )

    proposal = replayed(incident_of(project))
    api.post(f"/api/v1/proposals/{proposal}/approve/", {})
    _, few = lists()
    send(project, [HEALTHY], accepted=True, name="crm")
    send(project, [RENAMED] * 3, name="crm", approve=False, open_incident=False)
    for window in ({}, {"since": "2020-01-01", "until": "2999-01-01"}):
        assert api.post("/api/v1/incidents/", {"integration": "crm"} | window).status_code == 201

    (incidents, integrations), many = lists()

    assert many == few
    assert [(row["state"], row["missing"], row["unapproved"]) for row in incidents] == [
        *[("open", 3, 3)] * 2,
        ("approved", 1, 0),
    ]
    versions = {row["name"]: row["adapter_version"] for row in integrations}
    assert versions == {"ats": api.get("/api/v1/adapters/ats/").json()["version"], "crm": None}


def test_an_item_that_recovered_before_the_incident_opened_is_not_missing(api, project):
    deploy(project)
    make_items(project, 1, input=HEALTHY)
    make_items(project, 1, input=RENAMED, output="")
    start(project, preview := preview_of(project))
    execute()

    assert open_incident(api, selection={"preview": str(preview)}).json()["state"] == "reconciled"


def test_evidence_outlives_its_item(api, project):
    make_items(project, 1, input=HEALTHY)
    [item] = make_items(project, 1, input=RENAMED, output="")
    open_incident(api)
    proposal = replayed(Incident.objects.get())

    item.delete()

    assert decisions.decide(proposal, approve=True, actor="tests").approved
    assert (
        evidence.reconcile_by_hand(proposal.incident, evidence.observations_of(proposal.incident), "Old.", actor="t")
        == 1
    )
    project.delete()


def test_a_planted_marker_reaches_no_row_answer_or_log(api, project, caplog, capfd):
    caplog.set_level("DEBUG")
    planted = {"note": MARKER, "pin": 918273645, "by": {f"{MARKER}@example.com": [MARKER]}, "url": f"https://{MARKER}/"}
    make_items(project, 1, input=HEALTHY | planted)
    make_items(
        project, 1, input=planted | {"id": MARKER, "candidate": {"full_name": MARKER, "salary": 918273645}}, output=""
    )
    open_incident(api)
    proposal = replayed(Incident.objects.get())

    answer = api.post(f"/api/v1/proposals/{proposal}/approve/")

    models = [*apps.get_app_config("repairs").get_models(), AuditEntry]
    rows = [list(model.objects.values()) for model in models]
    kept = f"{rows} {answer.json()} {caplog.text} {capfd.readouterr()}"
    assert all(rows)
    assert MARKER not in kept
    assert "918273645" not in kept


def test_observations_teach_and_prove_nothing_until_they_are_approved(api, project):
    def observe(payload, accepted):
        observation = {"shape": shape_of(payload), "accepted": accepted}
        return api.post("/api/v1/observations/", {"integration": "ats", "observations": [observation]})

    def approve():
        return api.post("/api/v1/observations/approve/", {"integration": "ats"}).json()["approved"]

    observe(HEALTHY, True)
    assert observe(RENAMED, False).json()["error"]["code"] == "no_expected_shape"
    assert approve() == 1
    proposals = f"/api/v1/incidents/{observe(RENAMED, False).json()['incident']}/proposals/"
    assert "Approve its evidence" in api.post(proposals).json()["error"]["message"]
    assert approve() == 1
    assert api.post(proposals).status_code == 201


def test_a_key_that_only_records_cannot_approve(client, project):
    key = create_key(project, "app", ["record"], actor="tests")[1]
    body = {"integration": "ats", "observations": [{"shape": {}, "accepted": True}]}

    def status(body):
        return client.post("/api/v1/observations/", body, "application/json", headers={"X-Api-Key": key}).status_code

    assert (status(body), status(body | {"approve": True})) == (200, 403)


def declare(api, **declared):
    return api.post("/api/v1/integrations/", {"name": "ats", **declared})


@pytest.mark.parametrize(
    ("declared", "observed", "check", "mismatch"),
    [
        ({"status_range": [200, 299]}, {"status_code": 502}, "status", "status: expected 200 to 299, observed 502"),
        ({"object_type": "hire"}, {"object_type": "job"}, "object_type", "object type: expected hire, produced job"),
        (
            {"assertions": [{"name": "has mail", "path": "candidate.name", "is": "email"}]},
            {},
            "assertions",
            "$.candidate.name: expected email, produced string (has mail)",
        ),
    ],
)
def test_what_an_integration_declares_is_checked(api, project, declared, observed, check, mismatch):
    incident = incident_of(project, **observed)
    assert declare(api, **declared).status_code == 200

    [result] = report_of(replayed(Incident.objects.get(pk=incident.pk)))["results"]

    assert (result["failed_checks"], result["mismatches"]) == ([check], [mismatch])


def test_a_changed_object_type_is_an_incident_that_a_table_repairs(api, project):
    declare(api, object_type="hire", object_type_path="$.object", status_range=[200, 299])
    incident = incident_of(
        project, [{"object": "candidate"}], [{"object": "hire"}], object_type="candidate", status_code=200
    )

    assert replayed(incident).state == "failed"
    assert replayed(incident, choices={"object": {"values": {"candidate": "hire"}}}).state == "passed"


def test_a_field_that_is_gone_fails_acceptance_until_it_is_declared_optional(api, project):
    incident = incident_of(project, [{"candidate": RENAMED["candidate"]}])
    assert report_of(replayed(incident))["results"][0]["failed_checks"] == ["output", "acceptance"]

    assert 'Did you mean "id"?' in declare(api, optional=["$.ids"]).json()["error"]["message"]
    declare(api, optional=["$.id"])

    assert replayed(Incident.objects.get()).state == "passed"


def test_a_json_schema_stands_in_for_healthy_payloads_which_can_be_forgotten(api, project):
    send(project, [RENAMED], accepted=True)
    assert send(project, [RENAMED]).incident is None

    declare(api, schema={"properties": {"candidate": {"required": ["name"]}}})
    assert send(project, [RENAMED]).differences == ["$.candidate.name: expected a value, observed nothing"]

    assert declare(api, schema=None, forget_healthy=True).json()["expected_shape"] is None


def test_declaring_data_keys_hides_them_from_then_on(api, project):
    send(project, [{"id": 1, "seats": {"ada": 1}}], accepted=True)
    declare(api, data_keys=["$.seats"])

    assert send(project, [{"id": 1, "seats": {"bo": 1}}]).incident is None
    send(project, [{"seats": {"cyril": 1}}])
    assert "cyril" not in json.dumps(api.get("/api/v1/observations/").json())
