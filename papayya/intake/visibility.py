"""What Papayya can see of an agent's latest items. For each lack it gives the likely cause, and what cures it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, Q

from papayya.core.providers import is_unread
from papayya.core.record import OUTPUT
from papayya.core.text import clip
from papayya.ledger.models import Agent, Item, ItemRecord, Step
from papayya.runner import readiness

Cause = tuple[str, str]  # what is wrong, and what cures it
_SAMPLED_SHAPES, _LISTED_CAUSES = 20, 5
_CAPTURE = (
    "Turn content capture on: OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for OpenTelemetry's "
    "instrumentations, ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content for the anthropic package, "
    "TRACELOOP_TRACE_CONTENT=true for OpenLLMetry. Unset OPENINFERENCE_HIDE_*, the AI SDK's recordInputs and "
    "recordOutputs, and Pydantic AI's include_content."
)
_PURGED = ("Their values were purged.", "Keep payloads for longer, with `papayya retention`.")
_NO_INPUT = {
    "otlp": ("No span had an input, so content capture is probably off.", _CAPTURE),
    "import": (
        "The file had no input.",
        "Import rows again with --map input=COLUMN, or a batch with --requests FILE. "
        "Traces need content capture on where they are made.",
    ),
    "": ("The record had no input.", "Send `input` or `input_ref`. The published client needs a first step with one."),
}
_NO_OUTPUT = {
    "otlp": (
        "No span gave the agent's own result.",
        "Set papayya.output on the root span, or trace the agent as well as its model calls.",
    ),
    "import": (
        "The file had no output for the whole item.",
        "Give each row an output, or have each trace's root record one.",
    ),
    "": (
        "The record had no output.",
        "Send `output`. The published client's @agent never does, and our SDK's always does.",
    ),
}
_NO_REPLY = {
    "otlp": ("A model call's span had no content, so an empty answer passes as ok.", _CAPTURE),
    "": ("A model call had no output, so an empty answer passes as ok.", "Send or export each model call's output."),
}
_NO_CALL = {
    "otlp": ("No span was a model call.", "Instrument the model's client."),
    "import": (
        "The file named no model.",
        "Give rows the columns model and usage, or export the model calls of traces too.",
    ),
    "": ("No model call was recorded.", "Call papayya.instrument(), or mark the call with run.llm_step."),
}
_NO_USAGE = 'Have the provider report usage. A stream of OpenAI\'s needs stream_options={"include_usage": true}.'
_INEXACT = {
    "cut": {
        "otlp": (
            "The sender's limits cut the input short.",
            "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
            "OTEL_SPAN_EVENT_COUNT_LIMIT, or set papayya.input.",
        ),
        "": ("The input was over a size limit.", "Record a reference to it, with input_ref=."),
    },
    "lossy": {
        "otlp": ("The agent's span had several positional arguments.", "Pass them by name, or set papayya.input."),
        "": ("The input could not be recorded exactly.", "Pass plain data, or record a reference with input_ref=."),
    },
    "redacted": {
        "otlp": ("The instrumentation hid the input.", "Unset OPENINFERENCE_HIDE_*, or set papayya.input."),
        "": ("The input was redacted.", "Record a reference to it, with input_ref=."),
    },
}


@dataclass
class Lack:
    items: int
    cause: str
    cure: str


@dataclass
class Aspect:
    name: str
    title: str
    items: int  # those that have it
    of: int
    share: float | None
    lacks: list[Lack]  # the commonest first


def of(agent: Agent) -> list[Aspect]:
    """Over the items that `readiness` counts."""
    keys = [key for key, _ in readiness.recent_items(agent)]
    items: list[Any] = list(Item.objects.filter(pk__among=keys).values("pk", "origin", "input_problem", "purged_at"))
    steps = Step.objects.filter(item__among=keys)
    answered = Q(billable=True) & ~Q(shape__outcome=Item.Outcome.FAILED)
    counts = steps.values("item").annotate(
        ended=Count("pk", filter=Q(shape__label=OUTPUT) & (Q(size__isnull=False) | Q(shape__outcome="failed"))),
        calls=Count("pk", filter=Q(billable=True) | ~Q(model="")),
        answered=Count("pk", filter=answered),
        # Of two spans for one call, the one that is not billed may have the content.
        seen=Count("pk", filter=(Q(billable=True) | ~Q(model="")) & Q(size__isnull=False)),
    )
    tallies: dict[int, Any] = {row["item"]: row for row in counts}
    items = [item | tallies[item["pk"]] for item in items if item["pk"] in tallies]
    # An agent that calls a model for only some items lacks nothing in the others.
    calling = [item for item in items if item["calls"]] or items
    unread, unpriced = _unread(steps.filter(answered)), _unpriced(steps)
    inexact = [_input_lack(item) for item in items]
    warning = readiness.warning_of(agent)
    stalled = ("Nothing can run the agent now.", warning) if warning else None
    aspects = [
        _aspect("input", "Have an input", (_input_lack(i) if i["input_problem"] == "none" else None for i in items)),
        _aspect("output", "Have an output", (None if i["ended"] else _for(i, _NO_OUTPUT) for i in items)),
        _aspect("reply", "Have readable replies", (_reply_lack(item, unread) for item in calling)),
        _aspect("price", "Have a price", (unpriced.get(i["pk"]) if i["calls"] else _for(i, _NO_CALL) for i in calling)),
        _aspect("verify", "Can be verified", inexact),
        _aspect("redrive", "Can be re-driven", (lack or stalled for lack in inexact)),
    ]
    for repeat in [lack for aspect in aspects for lack in aspect.lacks if lack.cure == _CAPTURE][1:]:
        repeat.cure = "Turn content capture on, as above."
    return aspects


def _aspect(name: str, title: str, causes: Iterable[Cause | None]) -> Aspect:
    found = Counter(causes)
    total, have = found.total(), found.pop(None, 0)
    lacks = [Lack(items, *cause) for cause, items in found.most_common(_LISTED_CAUSES) if cause]
    if rest := total - have - sum(lack.items for lack in lacks):
        lacks.append(Lack(rest, "There are other causes.", "They are listed once those above are cured."))
    return Aspect(name, title, have, total, have / total if total else None, lacks)


def _for(item: dict[str, Any], causes: dict[str, Cause]) -> Cause:
    return causes.get(item["origin"], causes[""])


def _input_lack(item: dict[str, Any]) -> Cause | None:
    if not item["input_problem"]:
        return None
    return _PURGED if item["purged_at"] else _for(item, _INEXACT.get(item["input_problem"], _NO_INPUT))


def _reply_lack(item: dict[str, Any], unread: dict[int, Cause]) -> Cause | None:
    if not item["calls"]:
        return _for(item, _NO_CALL)
    return _for(item, _NO_REPLY) if item["seen"] < item["answered"] else unread.get(item["pk"])


def _unread(calls: Any) -> dict[int, Cause]:
    """Steps of one shape have outputs of one form, so one record is opened for each of the commonest shapes."""
    shapes = calls.values("shape").annotate(latest=Max("pk"), steps=Count("pk")).order_by("-steps")[:_SAMPLED_SHAPES]
    samples = list(Step.objects.filter(pk__in=[row["latest"] for row in shapes]).values("item", "position", "shape"))
    records = {row.pk: row.load() for row in ItemRecord.objects.filter(item__in={each["item"] for each in samples})}
    labels = {
        each["shape"]: step["label"]
        for each in samples
        for step in records.get(each["item"], {"steps": []})["steps"][each["position"] :][:1]
        if is_unread(step)
    }
    cure = "Return the provider's own reply from the step, or call papayya.instrument()."
    return {
        item: (f'The step "{clip(labels[shape], 60)}" gives a reply that Papayya cannot read.', cure)
        for item, shape in calls.filter(shape__in=labels).values_list("item", "shape").distinct()
    }


def _unpriced(steps: Any) -> dict[int, Cause]:
    calls = steps.filter(billable=True, cost=None).values_list("item", "model")
    causes: dict[int, Cause] = {}
    for item, model, counted in calls.annotate(
        counted=Count("pk", filter=Q(input_tokens__isnull=False, output_tokens__isnull=False))
    ):
        if not counted:
            causes[item] = ("A model call had no token counts.", _NO_USAGE)
        elif not model:
            causes[item] = ("A model call did not name its model.", "Record the model with the call.")
        else:
            cure = "Give it one, with `papayya rates set MODEL --input USD --output USD`."
            causes[item] = (f'The model "{clip(model, 80)}" has no price.', cure)
    return causes
