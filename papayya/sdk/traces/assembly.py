"""A trace as a record. It depends only on which spans are known, so their order and their repeats cannot matter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.merging import INCOMPLETE, echoed, spelt_out
from papayya.core.record import OUTPUT
from papayya.sdk.traces.names import SPAN_NAME, Rules, name_item
from papayya.sdk.traces.steps import AGENT, CALL, OTHER, SpanStep, milliseconds, moment

Spans = dict[str, SpanStep]  # by span id

_RESULT = ("output", "output_loss", "observed", "error", "contract")
_NO_ROOT = {"type": INCOMPLETE, "message": "The trace's root span never arrived.", "category": "timeout"}
_MOST_MISSING = 20


def by_id(steps: Iterable[SpanStep]) -> Spans:
    """Of a span that was sent twice, the first stays."""
    spans: Spans = {}
    for step in steps:
        spans.setdefault(step["span"]["id"], step)
    return spans


def is_relevant(step: SpanStep) -> bool:
    return step["span"]["role"] != OTHER


def has_content(step: SpanStep) -> bool:
    return "input" in step or "output" in step


def may_be_root(step: SpanStep) -> bool:
    return not step["span"]["parent"] or "remote" in step["span"]


def find_root(spans: Spans) -> SpanStep | None:
    """The span with no parent; else the first at which a call from another process led to a model or agent span."""
    roots = [step for step in spans.values() if not step["span"]["parent"]]
    if not roots:
        relevant = [step for step in spans.values() if is_relevant(step)]
        roots = [step for step in (*relevant, *_ancestors(spans, relevant)) if "remote" in step["span"]]
    return min(roots, key=lambda step: (is_relevant(step) and not has_content(step), _by_start(step)), default=None)


def assemble(trace: str, spans: Spans, rules: Rules, *, dropped: int = 0) -> dict[str, Any]:
    """Steps are in the order in which they ended, as the SDK records them."""
    root = find_root(spans)
    missing = sorted({step["span"]["parent"] for step in spans.values() if step is not root} - spans.keys() - {""})
    if (excess := len(spans) + 1 - limits.STEPS_PER_ITEM) > 0:
        kept = sorted(spans.values(), key=lambda step: (step is not root, not is_relevant(step), _by_start(step)))
        spans, dropped = by_id(kept[:-excess]), dropped + excess
    _bill_once(spans, root)
    begun = sorted(spans.values(), key=_by_start)
    lead = _lead(spans, root)
    about: dict[str, Any] = {"id": trace}
    if missing and not dropped:
        about |= {"incomplete": True, "missing_spans": missing[:_MOST_MISSING]}
    record = {"id": trace, **_names(trace, begun, lead, rules), "trace": about}
    if start := next(filter(None, (step["span"]["start"] for step in begun)), 0):
        record["created_at"] = moment(start)
        record["duration_ms"] = milliseconds(start, max(step["span"]["end"] for step in begun))
    if dropped:
        record["steps_dropped"] = dropped
    source, record["input_source"] = _input(begun, root, lead)
    if source:
        about["input_span"] = source["span"]["id"]
        record |= {key: source[key] for key in ("input", "input_loss") if key in source}
    steps = sorted((step for step in begun if step is not root), key=_by_end)
    ending = _ending(steps, root, lead, rules)
    if root and root["span"]["role"] == CALL:
        steps.append(root)
    elif root and root is source:
        ending = _without(ending, ("input", "input_loss"))  # it is stored once, as the item's
    if OUTPUT in rules.allow_empty:
        ending["contract"] = ending.get("contract", {}) | {"allow_empty": True}
    record["steps"] = [*steps, echoed(steps, ending)]
    return record


def merge(rules: Rules, stored: Any, sent: Any) -> Any:
    """For `ledger.ingest`, when more of a trace arrives."""
    if type(stored.get("trace")) is not dict or stored["trace"].get("id") != sent["trace"]["id"]:
        raise Refused("The item with this trace's id was purged, or did not come by OTLP. Use a new trace id.")
    known, late = by_id(_spans_of(stored)), by_id(_spans_of(sent))
    if late.keys() <= known.keys():
        return None
    dropped = stored.get("steps_dropped", 0) + sent.get("steps_dropped", 0)
    run = {"run": stored["run"]} if "run" in stored else {}
    return assemble(sent["trace"]["id"], late | known, rules, dropped=dropped) | run


def _spans_of(record: Any) -> Iterator[SpanStep]:
    """Undoes `assemble`."""
    yield from (step for step in record["steps"][:-1] if "span" in step)
    if about := (root := spelt_out(record)).get("span"):
        root = _without(root, _RESULT if "borrowed" in about else ())
        root |= {"label": about["name"], "span": _without(about, ("borrowed",))}
        if record["trace"].get("input_span") == about["id"]:
            root |= {key: record[key] for key in ("input", "input_loss") if key in record}
        yield root


def _ending(steps: list[SpanStep], root: SpanStep | None, lead: SpanStep | None, rules: Rules) -> dict[str, Any]:
    """The root is the `output` step, unless it is a model call, which is a step in its own right."""
    if root is None:
        return {"label": OUTPUT} | ({"error": _NO_ROOT} if rules.wait_for_root else _result(lead or steps[-1]))
    if root["span"]["role"] == CALL:
        return {"label": OUTPUT} | _result(root)
    if lead is None or lead is root or "error" in root:
        return root | {"label": OUTPUT}
    return _without(root, _RESULT) | {"label": OUTPUT, "span": root["span"] | {"borrowed": True}} | _result(lead)


def _lead(spans: Spans, root: SpanStep | None) -> SpanStep | None:
    """The span that stands for the agent. Under a root that gives no result, such as a web request, it lies inside."""
    if root and (root["span"]["role"] == CALL or "output" in root or (is_relevant(root) and "input" in root)):
        return root
    top = [step for step in spans.values() if step is not root and spans.get(step["span"]["parent"], root) is root]
    if root and is_relevant(root):  # an agent may be reported twice, with its content in the inner span
        return top[0] if len(top) == 1 and top[0]["span"]["role"] == AGENT and has_content(top[0]) else root
    # A lone model call is the whole agent only if the root says what the agent was given, and nothing more.
    if len(top) == 1 and has_content(top[0]) and (top[0]["span"]["role"] != CALL or (root and "input" in root)):
        return top[0]
    agents = [step for step in spans.values() if step["span"]["role"] == AGENT]
    first = min(agents, key=_by_start, default=None)
    if first and all(step["span"]["end"] <= first["span"]["end"] for step in agents):
        return first
    return root


def _input(begun: list[SpanStep], root: SpanStep | None, lead: SpanStep | None) -> tuple[SpanStep | None, str]:
    given = [step for step in begun if "input" in step]
    if submitted := next((step for step in given if "submitted" in step["span"]), None):
        return submitted, "submitted_input"
    for step in (root, lead):
        if step and "input" in step and step["span"]["role"] != CALL:
            return step, "item_snapshot"
    return (given[0], "first_checkpoint_snapshot") if given else (None, "none")


def _names(trace: str, begun: list[SpanStep], lead: SpanStep | None, rules: Rules) -> dict[str, Any]:
    """Where spans disagree, the outermost model or agent span is believed."""
    found = {SPAN_NAME: (lead or begun[0])["span"]["name"]}
    for step in sorted((step for step in begun if step["span"]["names"]), key=lambda step: not is_relevant(step)):
        for name, value in step["span"]["names"].items():
            if value is not None and value != "":
                found.setdefault(name, value)
    return {"agent": "unknown_service", "item_id": trace} | name_item(found, rules)


def _bill_once(spans: Spans, root: SpanStep | None) -> None:
    """A framework's span repeats the usage of the client's span inside it, and two instrumentations of one client
    report each call side by side. Only the innermost span, or the first to end, is billed."""
    counted = sorted((step for step in spans.values() if "input_tokens" in step.get("llm", ())), key=_by_end)
    if not counted:
        return
    repeats = list(_ancestors(spans, counted))
    if root and not root["span"]["parent"] and any(step["span"]["parent"] for step in counted):
        repeats.append(root)  # even when a span between them is missing
    outer = {step["span"]["id"] for step in repeats}
    first: dict[str, dict[str, Any]] = {}  # by reply
    for step in counted:
        step["llm"].pop("wrapper", None)
        if step["span"]["id"] not in outer and (reply := step["span"].get("reply")):
            if reply in first and are_twins(first[reply], step["span"]):
                repeats.append(step)
            else:
                first[reply] = step["span"]
    for step in repeats:
        if step["span"]["role"] == CALL and "llm" in step:
            step["llm"]["wrapper"] = True
        elif "answer" in (llm := step.pop("llm", {})):
            step["output"] = llm["answer"]


def are_twins(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Of two spans with one reply id. Caches and some servers repeat ids, so that alone does not make them one call."""
    return one["name"] != other["name"] and one["start"] <= other["end"] and other["start"] <= one["end"]


def _ancestors(spans: Spans, steps: list[SpanStep]) -> Iterator[SpanStep]:
    """Each once, even if the parents form a loop."""
    seen = set()
    for step in steps:
        own = step["span"]["id"]
        while (parent := step["span"]["parent"]) in spans and parent not in seen and parent != own:
            seen.add(parent)
            yield (step := spans[parent])


def _by_start(step: SpanStep) -> tuple[int, int, str]:
    return step["span"]["start"], -step["span"]["end"], step["span"]["id"]


def _by_end(step: SpanStep) -> tuple[int, int, str]:
    return step["span"]["end"], -step["span"]["start"], step["span"]["id"]


def _result(step: SpanStep) -> dict[str, Any]:
    return {key: step[key] for key in _RESULT if key in step}


def _without(held: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in held.items() if key not in keys}
