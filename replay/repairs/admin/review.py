"""What an incident's two tabs show."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest

from papayya.core.repair import schemas
from papayya.core.repair.samples import sample
from papayya.core.repair.vocabulary import sentence
from replay.repairs import decisions, evidence
from replay.repairs.models import Incident, PayloadShape, Proposal

_ROWS = 25
_SHAPES = 200
_HISTORY = 50
_TONES = {"pass": "good", "fail": "bad", "error": "warn"}


def evidence_tab(request: HttpRequest, incident: Incident) -> dict[str, Any]:
    observations = evidence.observations_of(incident, missing=False)
    common = dict(observations.values_list("shape").annotate(n=Count("pk")).order_by("-n", "shape")[:_SHAPES])
    expected = incident.integration.expected or {}
    changes: Counter[tuple[str, str, str]] = Counter()
    for key, body in PayloadShape.objects.filter(pk__in=common).values_list("pk", "body"):
        faults = schemas.faults(sample(json.loads(body)), expected)
        for change in {(schemas.place(f.pattern), schemas.wanted(f.schema), schemas.named(f.found)) for f in faults}:
            changes[change] += common[key]
    page = Paginator(evidence.listing(incident).order_by("pk"), _ROWS).get_page(request.GET.get("p"))
    return {
        "changes": sorted(changes.items()),
        "compared": sum(common.values()),
        "page": page,
        "observations": [(observation, json.loads(observation.shape.body)) for observation in page],
        "by_hand": evidence.unreleasable(incident).exists(),
    }


def repair_tab(request: HttpRequest, incident: Incident) -> dict[str, Any]:
    runs = incident.proposals.select_related("decision", "dataset").order_by("-pk")
    runs = runs.defer("dataset__content", "dataset__manifest", "decision__result")
    history = list(runs[:_HISTORY])
    proposal = next(
        (run for run in history if str(run) == request.GET.get("proposal")), history[0] if history else None
    )
    if proposal is None:
        return {}
    manifest = json.loads(proposal.dataset.manifest)
    reports = {replay.role: replay.parsed for replay in proposal.replays.all()}
    whys = {} if proposal.submitted else {source["path"]: source["why"] for source in manifest["sources"]}
    baseline = json.loads(proposal.baseline)
    return {
        "proposal": proposal,
        "history": history,
        "current": incident.integration.current,
        "runs": runs.count(),
        "live": proposal.state in Proposal.LIVE,
        "decision": getattr(proposal, "decision", None),
        "obstacle": decisions.obstacle(proposal),
        "waiting": "; ".join(evidence.waiting_beside(incident)),
        "usage": f'repair = papayya.adapter("{decisions.file_name(incident.integration)}")\npayload = repair(payload)',
        "manifest": manifest,
        "reports": reports,
        "baseline": baseline,
        "operations": [
            (sentence(o), "kept from the current adapter" if o in baseline else whys.pop(_target(o), ""))
            for o in proposal.operations
        ],
        "changed_controls": [c for c in reports.get("proposed", {}).get("controls", ()) if not c["passed"]],
        **_fixtures(request, incident, reports),
    }


def _target(operation: dict[str, Any]) -> str:
    return operation["to"] if "from" in operation else operation["path"]


def _fixtures(request: HttpRequest, incident: Incident, reports: dict[str, Any]) -> dict[str, Any]:
    """Those that the proposal does not pass come first."""
    if "proposed" not in reports:
        return {}
    proposed = reports["proposed"]["results"]
    current = reports["current"]["results"] if "current" in reports else [None] * len(proposed)
    pairs = sorted(zip(current, proposed, strict=True), key=lambda pair: pair[1]["passed"])
    page = Paginator(pairs, _ROWS).get_page(request.GET.get("p"))
    shown = evidence.listing(incident).filter(uuid__in=[result["observation"] for _, result in page])
    observations = {str(observation.uuid): observation for observation in shown}
    rows = [
        (observations.get(pair[1]["observation"]), [r and r | {"tone": _TONES[r["outcome"]]} for r in pair])
        for pair in page
    ]
    return {"page": page, "fixtures": rows}
