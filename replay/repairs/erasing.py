"""Erasing the keys of objects that were declared to be keyed by data, from all that was stored before."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from papayya.core import jsontext
from papayya.core.repair import schemas
from papayya.core.repair.addresses import ANY, EACH, Path, find, parse
from papayya.core.repair.contracts import Contract
from papayya.core.repair.payload_shapes import checked, is_data_key
from papayya.ledger import audit
from papayya.ledger.models import AuditEntry
from replay.repairs.models import Dataset, Decision, Integration, Proposal, Replay

_PATH_FIELDS = ("path", "observed", "now_at", "from", "to")


def erase_keys(integration: Integration, *, actor: str) -> None:
    """Needs the integration's lock. The caller saves it."""
    eraser = _Eraser(integration.contract.data_paths)
    if integration.learned:
        collapsed = Contract(data_keys=integration.contract.data_keys).applied_to(json.loads(integration.learned))
        integration.learned = jsontext.dumps(collapsed)
    integration.declared["optional"] = eraser.without(integration.contract.optional)
    shapes = eraser.shapes(integration)
    eraser.choices(integration)
    proposals = Proposal.objects.filter(incident__integration=integration)
    before = proposals.count()
    naming = [each.pk for each in proposals if eraser.without(each.operations) != each.operations]
    proposals.filter(pk__in=naming).delete()
    for proposal in proposals.exclude(baseline="[]"):
        proposals.filter(pk=proposal.pk).update(baseline=jsontext.dumps(eraser.without(json.loads(proposal.baseline))))
    for key in list(Dataset.objects.filter(incident__integration=integration).values_list("pk", flat=True)):
        eraser.dataset(Dataset.objects.get(pk=key))
    if (deleted := before - proposals.count()) or shapes:
        audit.note(integration.project, actor, "integration.erase_keys", integration, shapes=shapes, proposals=deleted)


class _Eraser:
    def __init__(self, holders: set[Path]) -> None:
        self.holders = holders

    def without(self, entries: Iterable[Any]) -> list[Any]:
        """Paths, operations, sources or choices, less those that spell out one of the keys."""
        return [entry for entry in entries if not any(self._names_a_key(parse(text)) for text in _paths_in(entry))]

    def _names_a_key(self, path: Path) -> bool:
        return any(
            len(path) > len(holder)
            and isinstance(path[len(holder)], str)
            and all(
                step == own or (step is EACH and type(own) is int) or step is ANY
                for step, own in zip(holder, path, strict=False)
            )
            for holder in self.holders
        )

    def shapes(self, integration: Integration) -> int:
        """Shapes that differed only in those keys become one."""
        changed = 0
        for key in list(integration.shapes.values_list("pk", flat=True)):
            old = integration.shapes.get(pk=key)
            if (body := jsontext.dumps(checked(json.loads(old.body), self.holders))) != old.body:
                new, _ = integration.shapes.get_or_create(digest=_sha256(body), defaults={"body": body})
                old.observations.update(shape=new)
                old.delete()
                changed += 1
        return changed

    def choices(self, integration: Integration) -> None:
        incidents = list(integration.incidents.all())
        for incident in incidents:
            choices = json.loads(incident.choices).items()
            incident.choices = jsontext.dumps({path: c for path, c in choices if self.without([c | {"path": path}])})
            incident.save(update_fields=["choices"])
        logged = {"project": integration.project, "action": "incident.choose", "subject__in": map(str, incidents)}
        for entry in AuditEntry.objects.filter(**logged):
            entry.detail["paths"] = self.without(entry.detail["paths"])
            entry.save(update_fields=["detail"])

    def dataset(self, dataset: Dataset) -> None:
        """It goes, with its proposals. An approval stays, with a manifest and reports that quote no key."""
        manifest = json.loads(dataset.manifest)
        if not (self._holds_a_key(dataset.parsed) or self.without(manifest["sources"]) != manifest["sources"]):
            return
        approvals = list(Decision.objects.filter(proposal__dataset=dataset, approved=True).select_related("proposal"))
        replays = list(Replay.objects.filter(proposal__decision__in=approvals))
        dataset.proposals.all().delete()
        Dataset.objects.filter(pk=dataset.pk).delete()
        if not approvals:
            return
        dataset.content = jsontext.dumps({"version": manifest["version"], "erased": True})
        manifest |= {name: self.without(manifest[name]) for name in ("sources", "unresolved")}
        manifest |= {"erased": True, "content_sha256": _sha256(dataset.content)}
        dataset.manifest = jsontext.dumps(manifest)
        dataset.digest = _sha256(dataset.manifest)
        for replay in replays:
            for result in (*replay.parsed["results"], *replay.parsed["controls"]):
                result["mismatches"] = []
            replay.report = jsontext.dumps(replay.parsed | {"unproven": []})
        for decision in approvals:
            reports = {r.role: json.loads(r.report) for r in replays if r.proposal_id == decision.proposal_id}
            decision.result = jsontext.dumps(json.loads(decision.result) | {"manifest": manifest} | reports)
        for row in (dataset, *(decision.proposal for decision in approvals), *replays, *approvals):
            row.save(force_insert=True)

    def _holds_a_key(self, content: dict[str, Any]) -> bool:
        if content.get("erased"):
            return False
        payloads = [case[side] for case in content["cases"] for side in ("input", "expected")]
        for holder in self.holders:
            fields = (schemas.schema_at(content["expected_shape"], holder) or {}).get("properties")
            objects = (held for payload in payloads for _, held in find(payload, holder) if type(held) is dict)
            if fields or any(not is_data_key(key) for held in objects for key in held):
                return True
        return False


def _paths_in(entry: Any) -> list[str]:
    if isinstance(entry, str):
        return [entry]
    return [entry[field] for field in _PATH_FIELDS if field in entry] + entry.get("options", [])


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
