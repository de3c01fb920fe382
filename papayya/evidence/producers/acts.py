"""From an item's record to its acts: its steps, with nothing in them that depends on a clock or a machine."""

from __future__ import annotations

import math
from datetime import datetime
from typing import Any, NamedTuple

from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.grading import grade
from papayya.core.sealing import content_of, digest, sha, whole_evidence
from papayya.core.text import clip, storable
from papayya.evidence.format import ids, layout, schemas
from papayya.evidence.format.exact import kept
from papayya.evidence.format.reading import Json
from papayya.evidence.producers.items import Act

_DETAILS = (
    *("input_loss", "input_digest", "output_loss", "contract", "checks", "llm", "code", "objects"),
    *("external", "effect", "stream", "stream_key", "awaited", "returned", "wire", "tool"),
)
_ENTRIES: dict[str, Any] = {
    "evidence": {"uri": str, "text?": str, "base64?": str, "*": object},
    "claim": {"text": str, "supports": [{"evidence": str, "span": schemas.SPAN}], "*": object},
    "pin": {"name": str, "path": str, "folder": bool, "files": {"*": str}, "*": object},
}
_OVERLAP_SECONDS = 0.0001  # less is the clocks' disagreement


class Acts(NamedTuple):
    acts: list[Act]
    contents: dict[str, bytes]  # of the evidence, by id
    pinned_at: dict[str, str]  # the path that the agent gave for each pin


def acts_of(record: Any, min_supports: int) -> Acts:
    steps: list[Json] = record["steps"]
    entries = [_entries(step) for step in steps]
    contents, evidence = {}, {}
    for entry in (each for of_step in entries for each in of_step["evidence"]):
        made = evidence[id(entry)] = whole_evidence(entry["uri"], content := _content(entry))
        contents[made["id"]] = content
    acts = [
        Act(
            step["label"],
            kept(step.get("input")),
            kept(rec.holder(record["steps"], position).get("output")),
            _detail(step, rec.holder(record["steps"], position)),
            list({evidence[id(entry)]["id"]: evidence[id(entry)] for entry in of_step["evidence"]}.values()),
            [_claim(entry, contents, min_supports) for entry in of_step["claim"]],
            {pin["name"]: {"folder": pin["folder"], "files": pin["files"]} for pin in of_step["pin"]},
        )
        for position, (step, of_step) in enumerate(zip(steps, entries, strict=True))
    ]
    graded = grade(record)
    acts[-1].detail.update(outcome=graded.outcome, reason=graded.reason or None)
    pinned_at = {pin["name"]: pin["path"] for of_step in entries for pin in of_step["pin"]}
    return Acts(_related(steps, acts), contents, pinned_at)


def call_key(act: Act) -> tuple[str, str]:
    return act.label, str(act.detail.get("input_digest") or digest(act.arguments))


def _detail(step: Json, holder: Any) -> Json:
    detail = {key: kept(step[key]) for key in _DETAILS if key in step}
    if "error" in step:  # without the traceback, which names the machine's paths
        detail["error"] = {key: step["error"][key] for key in ("type", "message", "category") if key in step["error"]}
    if "output" not in holder:
        detail["no_output"] = True
    return detail


def _entries(step: Json) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {kind: [] for kind in _ENTRIES}
    problem = schemas.fault(step.get("grounding", []), [{"kind": tuple(_ENTRIES), "*": object}], "grounding")
    for entry in () if problem else step.get("grounding", ()):
        problem = problem or schemas.fault(entry, _ENTRIES[entry["kind"]], entry["kind"])
        found[entry["kind"]].append(entry)
    for pin in () if problem else found["pin"]:
        paths = {f"{pin['name']}/{path}" for path in pin["files"]}
        nested = any(path[:at] in paths for path in paths for at, letter in enumerate(path) if letter == "/")
        if nested or "/" in pin["name"] or not all(map(_is_writable, paths)) or not (pin["folder"] or len(paths) == 1):
            problem = f'the pin "{clip(pin["name"], 60)}" has a path that cannot be sealed'
    if problem:
        raise unsealable(f'Its "{step["label"]}" step is malformed: {problem}. Record it with the SDK.')
    return found


def _is_writable(path: str) -> bool:
    plain = storable(path) and layout.stays_inside(path) and len(path) < 700
    return plain and all(len(part.encode()) < 256 for part in path.split("/"))


def _content(entry: Json) -> bytes:
    try:
        if (content := content_of(entry)) is not None:
            return content
        why = f"was {clip(str(entry['loss']), 20)}"
    except (KeyError, ValueError):
        why = "is malformed"
    raise unsealable(f'The evidence "{clip(entry["uri"], 80)}" {why}, so its bytes are not known. Record it whole.')


def unsealable(why: str) -> Refused:
    return Refused(f"This item cannot be sealed. {why}", code="unsealable", status=409)


def _claim(entry: Json, contents: dict[str, bytes], min_supports: int) -> Json:
    supports, sound = [], len(entry["supports"]) >= min_supports
    for support in entry["supports"]:
        content, (start, end) = contents.get(support["evidence"], b""), support["span"]
        sound = sound and 0 <= start < end <= len(content)
        cited = {"ref_id": support["evidence"], "span": [start, end], "snippet_sha256": sha(content[start:end])}
        supports.append({"kind": "evidence", "hash_algo": "sha256", **cited})
    claim: Json = {"status": "validated" if sound else "rejected", "supports": supports}
    text = entry["text"].replace("[evidence:", "[evidence\\:")  # a quoted marker is not a citation
    claim["statement"] = " ".join([text, *(f"[evidence:{citation}]" for citation in ids.citations(claim))])
    claim["structured"] = {"result_sha256": ids.result_hash(claim), "text": entry["text"]}
    return ids.with_id("claim", claim | {"confidence": None, "claim_type": "derived"})


def _related(steps: list[Json], acts: list[Act]) -> list[Act]:
    """Adds how the acts stand to each other. An attempt that failed becomes a note on the retry that succeeded."""
    parents = [number if type(number := step.get("parent")) is int else None for step in steps]
    left: list[int] = []
    succeeded: dict[Any, Act] = {}
    any_failed = any("error" in act.detail for act in acts[:-1])
    for position in reversed(range(len(acts) - 1)):
        act = acts[position]
        key = any_failed and (call_key(act), parents[position])
        if "error" in act.detail and key in succeeded and not (act.evidence or act.claims or act.pins):
            succeeded[key].detail.setdefault("failed_attempts", []).insert(0, act.detail["error"])
            continue
        if "error" not in act.detail:
            succeeded[key] = act
        left.append(position)
    left.reverse()
    numbered = {steps[old]["number"]: new for new, old in enumerate(left) if type(steps[old].get("number")) is int}
    for new, old in enumerate(left):
        if numbered.get(parents[old], new) != new:
            acts[old].detail["parent"] = numbered[parents[old]]
    for group, members in enumerate(_concurrent(steps, parents)):
        for position in members:
            acts[position].detail["concurrent"] = group
    return [*(acts[position] for position in left), acts[-1]]


def _concurrent(steps: list[Json], parents: list[int | None]) -> list[list[int]]:
    """The stretches of time in which two steps of one parent ran at once, so that their order means nothing."""
    timed = sorted((span, position) for position, step in enumerate(steps[:-1]) if (span := _interval(step)))
    groups: list[list[int]] = []
    mixed, ends = set(), dict[int | None, float]()
    latest = -math.inf
    for (start, end), position in timed:
        if start > latest - _OVERLAP_SECONDS:
            groups.append([])
        elif start < ends.get(parents[position], -math.inf) - _OVERLAP_SECONDS:
            mixed.add(len(groups) - 1)
        groups[-1].append(position)
        latest, ends[parents[position]] = max(latest, end), max(ends.get(parents[position], end), end)
    return [groups[index] for index in sorted(mixed)]


def _interval(step: Json) -> tuple[float, float] | None:
    try:
        start = datetime.fromisoformat(step["started_at"])
        return (start.timestamp(), start.timestamp() + step["duration_ms"] / 1000) if start.tzinfo else None
    except (KeyError, TypeError, ValueError):
        return None
