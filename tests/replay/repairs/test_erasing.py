import pytest
from django.apps import apps

from papayya.ledger.models import AuditEntry
from papayya.site.admin.display import url_of
from replay.repairs import datasets, decisions, evidence, integrations
from replay.repairs.coverage import check_next
from replay.repairs.models import Incident, Integration, Proposal
from tests.console.support import press, see, signed_in
from tests.factories import make_items
from tests.replay.repairs.support import incident_of, replayed, send

NAMES = ("First Person", "Second Person", "Third Person")
FIRST, SECOND, THIRD = NAMES
OPEN = "/admin/repairs/incident/open/?agent=summarizer"


def names_kept():
    models = [*apps.get_app_config("repairs").get_models(), AuditEntry]
    text = str([list(model.objects.values()) for model in models])
    return [name for name in NAMES if name in text]


def declare(project, *paths):
    integrations.declare(project, "ats", actor="tests", data_keys=list(paths))
    return Incident.objects.get()


@pytest.mark.parametrize(
    ("path", "holding"),
    [
        ("$.seats", lambda people: {"seats": people}),
        ("$.teams[].seats", lambda people: {"teams": [{"seats": people}]}),
        ("$.teams.*", lambda people: {"teams": {"a@b.co": people}}),
    ],
)
def test_declaring_erases_the_keys_and_keeps_the_evidence_and_the_approval(api, project, path, holding):
    healthy = [{"id": 1} | holding({name: {"plan": "a"}}) for name in (FIRST, SECOND)]
    failing = [{"id": "1"} | holding({name: {"plan": "a"}}) for name in (SECOND, THIRD)]
    incident = incident_of(project, failing, healthy)
    integrations.declare(project, "ats", actor="tests", optional=[f"{path}.{name}" for name in (FIRST, SECOND)])
    incident = Incident.objects.get()
    replayed(incident, candidate=[{"op": "drop", "path": "id"}])
    approved = decisions.decide(replayed(incident), approve=True, actor="tests")
    assert names_kept() == list(NAMES)

    incident = declare(project, path)

    assert names_kept() == []
    assert (incident.integration.shapes.count(), incident.integration.current.adapter) == (2, approved.adapter)
    assert datasets.is_intact(Proposal.objects.get().dataset)
    assert "were erased" in see(signed_in("viewer", project), url_of(approved.proposal))
    assert api.get(f"/api/v1/proposals/{approved.proposal}/").json()["decision"]["result"]["proposed"]["passed"]
    assert check_next()
    assert evidence.standing(incident)[:2] == ("approved", 2)
    assert replayed(declare(project, path)).state == "passed"


def test_an_adapter_or_a_choice_that_names_a_key_goes_too(project):
    incident = incident_of(project, [{"seats": {FIRST: "1", THIRD: "1"}}], [{"seats": {FIRST: 1, SECOND: 1}}])
    proposal = replayed(incident, choices={f"$.seats.{SECOND}": f"$.seats.{THIRD}"})
    decisions.decide(proposal, approve=True, actor="tests")

    incident = declare(project, "$.seats")

    assert (names_kept(), incident.integration.current, evidence.standing(incident).state) == ([], None, "open")
    assert replayed(incident).operations == [{"op": "cast", "path": "$.seats.*", "to": "number"}]


def test_another_integration_and_a_dataset_without_the_keys_are_left_alone(project):
    send(project, [{"seats": {FIRST: 1}}], accepted=True, name="crm")
    dataset = replayed(incident_of(project)).dataset

    declare(project, "$.seats")

    assert (names_kept(), Proposal.objects.get().dataset.digest) == ([FIRST], dataset.digest)


def test_keys_are_declared_on_the_form_that_opens_the_first_incident(project):
    make_items(project, 1, input={"id": 1, "seats": {FIRST: 1}})
    make_items(project, 1, input={"id": "1", "seats": {SECOND: 1}}, output="")
    triager = signed_in("triager", project)

    assert "is not a path" in press(triager, OPEN, integration="ats", data_keys="$.seats[")
    press(triager, OPEN, integration="ats", data_keys="$.seats\r\n")

    assert (names_kept(), Integration.objects.get().contract.data_keys) == ([], ["$.seats"])
    assert "needs a releaser" in press(triager, OPEN, integration="ats", data_keys="$")
