"""The published client's requests, as parts of a record and as the terms of a selection."""

from __future__ import annotations

from typing import Any

from rest_framework import serializers

from papayya.core import jsontext, limits
from papayya.core.grading import DEGRADED, FAILED, grade, observe
from papayya.core.providers import normal_stop_reason, read_reply
from papayya.core.record import OUTPUT
from papayya.core.validation import clean_record
from papayya.ledger.serializers import AnyJson
from papayya.sdk.recording.failures import describe_error, describe_text

MOST_MEMBERS = 1_000
_TERMS = {"from": "since", "to": "until", "run_id": "run"}
_FIELD = "conservation:field:"
_LLM = {"llm_model": "model", "llm_prompt_tokens": "input_tokens", "llm_completion_tokens": "output_tokens"}


def _text(**options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_null=True, allow_blank=True, trim_whitespace=False, **options)


def _value() -> AnyJson:
    return AnyJson(required=False, allow_null=True)


def _tokens() -> serializers.IntegerField:
    return serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=limits.TOKENS_PER_STEP)


# Unlike our own bodies, these ignore unknown keys: a newer client's must not stop its recording.
class PublishedStart(serializers.Serializer):
    run_id = serializers.UUIDField()
    agent = serializers.CharField(trim_whitespace=False)
    item_id = _text()
    agent_version = _text()
    partition_key = _text()
    parent_run_id = _text()
    metadata = _value()

    @staticmethod
    def record(body: dict[str, Any]) -> dict[str, Any]:
        return {"id": str(body.pop("run_id")), **body, "running": True}


class PublishedCheckpoint(serializers.Serializer):
    label = serializers.CharField(trim_whitespace=False)  # type: ignore[assignment]
    execution_token = _text(help_text="A checkpoint whose token is known is not stored again.")
    attempt = serializers.IntegerField(default=1, allow_null=True)
    result = _value()
    input_snapshot = _value()
    duration_ms = serializers.FloatField(required=False, allow_null=True, min_value=0)
    outcome_status = _text()
    outcome_reason = _text()
    llm_model = _text()
    llm_stop_reason = _text()
    llm_prompt_tokens = _tokens()
    llm_completion_tokens = _tokens()
    completed_at = _text()

    @staticmethod
    def record(body: dict[str, Any], about: dict[str, str]) -> dict[str, Any]:
        step = {"label": body["label"], "key": body.get("execution_token") or f"{body['label']}|{body['attempt']}"}
        step |= {key: body[key] for key in ("duration_ms", "completed_at") if key in body}
        part: dict[str, Any] = about | {"running": True, "steps": [step]}
        if body.get("input_snapshot") is not None:
            step["input"] = part["input"] = body["input_snapshot"]
            part["input_source"] = "first_checkpoint_snapshot"  # `append_steps` takes it from the first step only
        if "result" in body:
            step["output"] = body["result"]
        if llm := _call(body):
            step["llm"] = llm
        reason = body.get("outcome_reason") or "marked by the client"
        if body.get("outcome_status") == FAILED:
            step["error"] = describe_error("Error", reason)
        elif body.get("outcome_status") == DEGRADED:
            _degrade(part, reason)
        return part


class PublishedEnding(serializers.Serializer):
    status = serializers.ChoiceField(["completed", "failed"])
    output = _value()
    error = _value()

    @staticmethod
    def record(body: dict[str, Any], about: dict[str, str]) -> dict[str, Any]:
        if body["status"] == "completed":
            return about | {"steps": [{"label": OUTPUT} | ({"output": body["output"]} if "output" in body else {})]}
        said = body.get("error") or body.get("output") or ""
        return about | {"error": describe_text(said if type(said) is str else jsontext.dumps(said))}


class _Window(serializers.Serializer):
    to = serializers.CharField(required=False)
    include_triaged = serializers.BooleanField(required=False)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"from": serializers.CharField(required=False)}  # a keyword in Python


class LikeQuery(_Window):
    record = serializers.CharField()


class _Selection(_Window):
    def get_fields(self) -> dict[str, Any]:
        names = ("agent", "tenant", "run_id", "outcome", "probe", "drift_episode")
        terms = {name: serializers.CharField(required=False, trim_whitespace=False) for name in names}
        return super().get_fields() | terms | {"flagged": serializers.BooleanField(required=False)}


class CohortQuery(_Selection):
    limit = serializers.IntegerField(default=0, min_value=0, help_text=f"At most {MOST_MEMBERS:,}; 0 means that many.")


class ReplayQuery(_Selection):
    latest = serializers.BooleanField(default=False)


def terms_of(query: dict[str, Any]) -> dict[str, Any]:
    return {_TERMS.get(name, name): value for name, value in query.items() if name not in ("limit", "latest", "record")}


def _call(body: dict[str, Any]) -> dict[str, Any]:
    """A provider's own reply says more than the client does, such as which tokens were cached."""
    llm = {ours: body[theirs] for theirs, ours in _LLM.items() if body.get(theirs) not in (None, "")}
    if word := body.get("llm_stop_reason"):
        llm |= {"stop_reason": normal_stop_reason(word), "provider_stop_reason": word}
    return llm and llm | dict(read_reply(body.get("result")) or {})


def _degrade(part: dict[str, Any], reason: str) -> None:
    """The client sends its verdict, but not the contract or check behind it. Keep what our grader cannot see."""
    [step] = part["steps"]
    if reason.startswith(_FIELD) and (field := reason.removeprefix(_FIELD)):
        step["contract"] = {"expect_fields": [field]}
    checked = clean_record(part)
    if grade(checked).reason == reason:
        return
    if reason.startswith("conservation:"):
        step["observed"] = observe(checked["steps"], 0) | {"reason": reason}
    else:
        step["checks"] = [{"name": "client", "reason": reason.removeprefix("user:") or reason}]
