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
        ("integrations", "get"): ({}, None),
        ("integrations", "post"): ({}, {"name": "ats", "status_range": [200, 299]}),
        ("integration", "get"): (name, None),
        ("adapter", "get"): (name, None),
        ("observations", "get"): ({}, None),
        ("observations", "post"): ({}, {"integration": "ats", "observations": [observation]}),
        ("observations-approve", "post"): ({}, {"integration": "ats"}),
        ("incidents", "get"): ({}, None),
        ("incidents", "post"): ({}, {"integration": "ats", "selection": {"agent": "repairs"}}),
        ("incident", "get"): (of_incident, None),
        ("incident-evidence", "get"): (of_incident, None),
        ("incident-reconcile", "post"): (of_incident, {"note": "Sent again."}),
        ("incident-datasets", "post"): (of_incident, {}),
        ("incident-proposals", "post"): (of_incident, {}),
        ("dataset", "get"): ({"id": str(proposal.dataset)}, None),
        ("proposals", "get"): ({}, None),
        ("proposal", "get"): (of_proposal, None),
        ("proposal-approve", "post"): (of_proposal, {}),
        ("proposal-reject", "post"): (of_proposal, {}),
        ("replays", "get"): ({}, None),
        ("replay", "get"): ({"id": proposal.replays.first().uuid}, None),
        ("replay-custom", "post"): ({}, {"source": "export default (payload) => payload"}),
    }
