"""Which attributes name an item, and which become its tags."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from papayya.core import limits
from papayya.core.facts import structure_of
from papayya.core.tags import read_tags
from papayya.sdk.traces.spans import Attributes

SPAN_NAME = "span.name"  # a fallback that is no attribute: the name of the span that stands for the agent
TAG_PREFIX = "papayya.tag."
_BORROWED = "tag."  # in a step's `span.names`, before a tag that comes from another tool's attribute
_ASSOCIATED = "traceloop.association.properties."
_CONVERSATIONS = ("gen_ai.conversation.id", "session.id", f"{_ASSOCIATED}session_id")
_NAMED_TAGS = dict.fromkeys(_CONVERSATIONS, "session") | dict.fromkeys(
    ("deployment.environment.name", "deployment.environment", "langfuse.environment"), "environment"
)
_LISTS = ("tag.tags", "langfuse.trace.tags")
_METADATA = ("metadata.", "langfuse.trace.metadata.", "ai.telemetry.metadata.", _ASSOCIATED)
_FRAMEWORKS = ("langgraph_", "ls_", "lc_", "checkpoint_", "_", "seq:", "graph:", "map:", "langsmith:")
_THEIRS = (*_NAMED_TAGS, *_LISTS, "metadata", *_METADATA)
_TAGGING = (TAG_PREFIX, *_THEIRS)


@dataclass(frozen=True)
class Rules:
    agent: Sequence[str] = (
        "gen_ai.workflow.name",
        "traceloop.workflow.name",
        "gen_ai.agent.name",
        "agent.name",
        "service.name",
    )
    agent_version: Sequence[str] = ("gen_ai.agent.version", "service.version")
    item_id: Sequence[str] = (f"{_ASSOCIATED}item_id", *_CONVERSATIONS)
    tenant: Sequence[str] = (
        "tenant.id",
        f"{_ASSOCIATED}tenant_id",
        "user.id",
        "enduser.id",
        f"{_ASSOCIATED}user_id",
        "gen_ai.user",
        "llm.user",
    )
    allow_empty: Sequence[str] = ()  # labels
    wait_for_root: bool = True

    @cached_property
    def sources(self) -> dict[str, Sequence[str]]:
        """For each name in a record, the attributes that may give it, best first."""
        return {
            "agent": ("papayya.agent", *self.agent),
            "agent_version": ("papayya.agent_version", *self.agent_version),
            "item_id": ("papayya.item_id", *self.item_id),
            "partition_key": ("papayya.tenant", "papayya.partition_key", *self.tenant),
        }

    @cached_property
    def naming(self) -> frozenset[str]:
        return frozenset(name for names in self.sources.values() for name in names)


def read_names(attributes: Attributes, rules: Rules) -> dict[str, Any]:
    """What a step keeps of its span's attributes, so that the item can be named again when more spans arrive."""
    naming = rules.naming
    names = sorted(name for name in attributes if name in naming or name.startswith(_TAGGING))
    kept = {name: attributes[name] for name in names if name in naming or name.startswith(TAG_PREFIX)}
    if theirs := [name for name in names if name.startswith(_THEIRS)]:
        kept |= {_BORROWED + name: value for name, value in _borrowed(attributes, theirs).items()}
    return kept


def name_item(found: dict[str, Any], rules: Rules) -> dict[str, Any]:
    """The keys of a record, from all that `read_names` kept of its spans."""
    names = {}
    for key, sources in rules.sources.items():
        if source := next(filter(found.__contains__, sources), None):
            names[key] = found[source]
    own, borrowed = (
        {name.removeprefix(prefix): found[name] for name in sorted(found) if name.startswith(prefix)}
        for prefix in (TAG_PREFIX, _BORROWED)
    )
    room = max(limits.TAGS_PER_ITEM - len(own), 0)
    if tags := own | dict(itertools.islice(((k, v) for k, v in borrowed.items() if k not in own), room)):
        names["tags"] = tags
    return names


def is_named_for_its_conversation(record: Any) -> bool:
    """Whether the `item_id` is a conversation's id. The items that share one are turns, and not attempts."""
    if "trace" not in record:
        return False
    spans = (step.get("span") for step in record["steps"])
    kept = [span["names"] for span in spans if type(span) is dict and type(span.get("names")) is dict]
    return any(
        str(names[name]) == record.get("item_id") for names in kept for name in _CONVERSATIONS if name in names
    ) and not any("papayya.item_id" in names for names in kept)


def _borrowed(attributes: Attributes, names: list[str]) -> dict[str, str]:
    """Other tools' tags and metadata, where they fit in a tag. A label such as `env:prod` has a value of its own."""
    given: dict[str, Any] = {}
    for name in names:
        value = attributes[name]
        if name in _NAMED_TAGS:
            given[_NAMED_TAGS[name]] = value
        elif name in _LISTS:
            labels = structure_of(value) if type(value) is str else value
            for label in map(str, labels if type(labels) is list else [labels] if labels else []):
                key, _, text = label.partition(":")
                if not label.startswith(_FRAMEWORKS):
                    given[key.strip()] = text.strip() or True
        elif name == "metadata":
            entries = structure_of(value) if type(value) is str else value
            given |= entries if type(entries) is dict else {}
        elif prefix := next(filter(name.startswith, _METADATA), None):
            given[name.removeprefix(prefix)] = value
    plain = {k: v for k, v in given.items() if type(v) not in (dict, list) and not k.startswith(_FRAMEWORKS)}
    return read_tags(plain)[0]
