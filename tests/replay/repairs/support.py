"""Tests here run a proposal's attempt themselves, with the real sandbox, unless they ask for a worker."""

import json
from functools import reduce

from hypothesis import strategies as st

from papayya.core.repair import fixtures, judging, schemas, sources, vocabulary
from papayya.core.repair.contracts import Contract
from papayya.core.repair.given import read_schema
from papayya.core.repair.payload_shapes import shape_of
from papayya.sdk.adapter import engine
from replay.repairs import proposals
from replay.repairs.observations import Sighting, observe
from replay.repairs.tasks import replay_proposal

HEALTHY = {"id": "c_1", "candidate": {"name": "Ada", "salary": "90000"}}
RENAMED = {"id": "c_2", "candidate": {"full_name": "Bo", "salary": 80000}}
REPAIR = [
    {"op": "move", "from": "$.candidate.full_name", "to": "$.candidate.name"},
    {"op": "cast", "path": "$.candidate.salary", "to": "string"},
]
_KEYS = st.sampled_from(["id", "name", "full_name", "fullName", "data", "tags", "tag", "a.b", "a@b.co"])
_VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "text", "7", "true", "2026-08-01"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
)
payloads = st.dictionaries(_KEYS, _VALUES, max_size=4)


def faults(payload, schema):
    return [fault.sentence() for fault in schemas.faults(payload, schema)]


def send(project, payloads, *, accepted=False, name="ats", approve=True, open_incident=True, **fields):
    sightings = [Sighting(shape_of(payload), accepted, **fields) for payload in payloads]
    return observe(project, name, sightings, actor="tests", approve=approve, open_incident=open_incident)


def incident_of(project, failing=(RENAMED,), healthy=(HEALTHY,), name="ats", **fields):
    send(project, healthy, accepted=True, name=name)
    return send(project, failing, name=name, **fields).incident


def replayed(incident, **request):
    proposal = proposals.propose(incident, actor="tests", **request)
    replay_proposal(proposal.pk)
    proposal.refresh_from_db()
    return proposal


def report_of(proposal, role="proposed"):
    return proposal.replays.get(role=role).parsed


def learned(*payloads):
    return reduce(schemas.merge, (schemas.schema_of(shape_of(payload)) for payload in payloads))


def run(operations, payload):
    text = engine.adapt(_CONTEXT, vocabulary.compiled(vocabulary.operations_of(operations)), json.dumps(payload))
    return json.loads(text)[0]


class Trial:
    """A dataset with no database. `healthy` and `failing` are a payload, or a tuple of them."""

    def __init__(self, healthy, failing, choices=None, schema=None, optional=()):
        healthy, failing = (given if type(given) is tuple else (given,) for given in (healthy, failing))
        evidence = [fixtures.Evidence(str(n), json.dumps(shape_of(payload))) for n, payload in enumerate(failing)]
        expected = read_schema(schema) if schema else learned(*healthy)
        self.content = fixtures.build(evidence, expected, Contract(optional=list(optional)), choices or {})
        self.derived = sources.derive(self.content["sources"], [])
        self.unresolved = {entry["path"]: entry["options"] for entry in self.content["unresolved"]}

    def report(self, operations=None):
        operations = vocabulary.operations_of(self.derived if operations is None else operations)
        texts = (engine.adapt(_CONTEXT, vocabulary.compiled(operations), t) for t in judging.inputs_of(self.content))
        return judging.report(self.content, operations, [], map(judging.Outcome, texts))

    def mismatches(self, operations=None):
        return [line for result in self.report(operations)["results"] for line in result["mismatches"]]


_CONTEXT = engine.interpreter(engine.runtime())
