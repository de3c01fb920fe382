"""Whether two runs are attempts at the same work. One that is not corrects nothing, however well it passes."""

from __future__ import annotations

from papayya.core.sealing import digest
from papayya.core.text import clip
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format.reading import Json


def why_unrelated(new: Examined, old: Examined) -> str | None:
    """The old run may be damaged, so any of its files that still names the work is believed."""
    spec, run = new.run.spec, old.run
    if spec is None:
        return "The new run's spec cannot be read."
    parts = [part for part in (run.plan, run.meta, run.trace and run.trace.header) if part]
    if any(part["spec_id"] == spec["id"] for part in parts):
        return None
    if new.producer is not old.producer:
        return f"The old run was made by {old.producer.name}, and this one by {new.producer.name}."
    if run.spec and new.facts()["item"] and old.facts()["item"]:
        return _of_items(spec["constraints"], run.spec["constraints"])
    asked = [part[key] for part, key in ((run.spec, "description"), (run.plan, "problem")) if part]
    if spec["description"] in asked:
        return None
    if not asked:
        return "Too little of the old run can be read to tell what it was asked."
    return f'The old run was asked "{clip(asked[0], 100)}", and this one "{clip(spec["description"], 100)}".'


def _of_items(new: Json, old: Json) -> str | None:
    for key, what in (("agent", "agent"), ("partition_key", "tenant")):
        if new[key] and old[key] and new[key] != old[key]:
            return f'The old run is of the {what} "{clip(old[key], 100)}", and this one of "{clip(new[key], 100)}".'
    if any(new[key] and new[key] == old[key] for key in ("item", "item_id")):
        return None
    whole = all("input" in side and side.get("input_loss", "lossy") == "lossy" for side in (new, old))
    if whole and digest(new["input"]) == digest(old["input"]):
        return None
    return "The two runs have neither the same item_id nor the same whole input."
