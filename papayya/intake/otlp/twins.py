"""Two instrumentations of one client report a call twice. With no parent span, each report is a trace of its own."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from papayya.core import jsontext
from papayya.intake.models import LoneCall
from papayya.ledger.models import Project
from papayya.sdk.traces.assembly import are_twins
from papayya.sdk.traces.steps import SpanStep


def join_twins(project: Project, arrived: dict[str, list[SpanStep]]) -> None:
    """Move the spans of each second report to the trace of the first, where the call is billed once."""
    lone = [
        (trace, jsontext.digest(about["reply"])[:32], about)
        for trace, steps in arrived.items()
        for about in (step["span"] for step in steps)
        if "reply" in about and not about["parent"]
    ]
    if not lone:
        return
    known: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # by reply, then by name
    rows = LoneCall.objects.filter(project=project, reply__among={reply for _, reply, _ in lone})
    # One side of a call is reported soon after the other, so only the latest of each name can be a twin.
    for digest, first, span in rows.order_by("pk").values_list("reply", "trace", "span"):
        known[digest.hex][span["name"]] = span | {"trace": first.hex}
    new = []
    for trace, reply, about in lone:
        span = {"name": jsontext.digest(about["name"])[:16], "start": about["start"], "end": about["end"]}
        twin = next((other for other in known[reply].values() if are_twins(span, other)), None)
        if twin is None:
            known[reply][span["name"]] = span | {"trace": trace}
            new.append(LoneCall(project=project, reply=reply, trace=trace, span=span))
        elif twin["trace"] != trace and trace in arrived:
            arrived.setdefault(twin["trace"], []).extend(arrived.pop(trace))
    LoneCall.objects.bulk_create(new)
