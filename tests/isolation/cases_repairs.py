from replay.repairs import decisions
from tests.factories import make_item
from tests.replay.repairs.support import HEALTHY, RENAMED, incident_of, replayed, send
from tests.support import MARKER


def cases(project):
    healthy, failing = HEALTHY | {MARKER: 1}, RENAMED | {MARKER: 1}
    decisions.decide(replayed(incident_of(project, [failing], [healthy])), approve=True, actor="tests")
    incident = incident_of(project, [failing], [healthy], name=MARKER)
    proposal = replayed(incident)
    send(project, [failing], approve=False)
    make_item(project, agent="repairs", input=failing, output="")
    name, of_incident, of_proposal = {"name": "ats"}, {"id": str(incident)}, {"id": str(proposal)}
    observation = {"shape": {"id": "string"}, "accepted": False}
    return {
        ("integration-list", "get"): ({}, None),
        ("integration-list", "post"): ({}, {"name": "ats", "status_range": [200, 299]}),
        ("integration-detail", "get"): (name, None),
        ("adapter-detail", "get"): (name, None),
        ("observation-list", "get"): ({}, None),
        ("observation-list", "post"): ({}, {"integration": "ats", "observations": [observation]}),
        ("observation-approve", "post"): ({}, {"integration": "ats"}),
        ("incident-list", "get"): ({}, None),
        ("incident-list", "post"): ({}, {"integration": "ats", "selection": {"agent": "repairs"}}),
        ("incident-detail", "get"): (of_incident, None),
        ("incident-evidence", "get"): (of_incident, None),
        ("incident-reconcile", "post"): (of_incident, {"note": "Sent again."}),
        ("incident-repair-datasets", "post"): (of_incident, {}),
        ("incident-repair-propose", "post"): (of_incident, {}),
        ("dataset-detail", "get"): ({"id": str(proposal.dataset)}, None),
        ("proposal-list", "get"): ({}, None),
        ("proposal-detail", "get"): (of_proposal, None),
        ("proposal-approve", "post"): (of_proposal, {}),
        ("proposal-reject", "post"): (of_proposal, {}),
        ("replay-list", "get"): ({}, None),
        ("replay-detail", "get"): ({"id": proposal.replays.first().uuid}, None),
        ("replay-custom", "post"): ({}, {"source": "export default (payload) => payload"}),
    }
