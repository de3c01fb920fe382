"""The published client's requests, as parts of a record and as the terms of a selection."""

from __future__ import annotations

from typing import Any

from rest_framework import serializers
from rest_framework.fields import empty

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.grading import DEGRADED, FAILED, grade, observe
from papayya.core.providers import normal_stop_reason, read_reply
from papayya.core.record import OUTPUT
from papayya.core.text import clip, identifier
from papayya.core.validation import clean_record
from papayya.ledger.serializers import AnyJson
from papayya.sdk.recording.failures import describe_error, describe_text

MOST_MEMBERS = 1_000
_TERMS = {"from": "since", "to": "until", "run_id": "run"}
_MARK = "papayya.mark"
_CLEANED_CHARS = 80
_FIELD = "conservation:field:"
_LLM = {"llm_model": "model", "llm_prompt_tokens": "input_tokens", "llm_completion_tokens": "output_tokens"}


class _Text(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, allow_null=True, allow_blank=True, trim_whitespace=False, **options)
        self.validators = []  # they refuse NUL and half surrogate pairs, which a record can hold


class _Name(serializers.CharField):
    """The client takes names from its user's data, and raises our refusal inside the user's agent. So a value that
    cannot be a name is cleaned, and a hash keeps it apart from any other."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def run_validation(self, data: Any = empty) -> Any:
        return super().run_validation(data if data in (empty, None, "") else name_of(data))


def name_of(value: Any) -> str:
    try:
        return identifier(value, "name")
    except Refused:
        words = " ".join((value if type(value) is str else jsontext.dumps(value))[: limits.NAME_CHARS].split())
        return f"{clip(words, _CLEANED_CHARS)}#{jsontext.digest(value)[:12]}"


def _name() -> _Name:
    return _Name(required=False, allow_null=True, allow_blank=True)


def _value() -> AnyJson:
    return AnyJson(required=False, allow_null=True)


def _tokens() -> serializers.IntegerField:
    return serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=limits.TOKENS_PER_STEP)


# Unlike our own bodies, these ignore unknown keys: a newer client's must not stop its recording.
class PublishedStart(serializers.Serializer):
    run_id = serializers.UUIDField()
    agent = _Name()
    item_id = _name()
    agent_version = _name()
    partition_key = _name()
    parent_run_id = _Text()
    metadata = _value()

    @staticmethod
    def record(body: dict[str, Any]) -> dict[str, Any]:
        return {"id": str(body.pop("run_id")), **body, "running": True}


class PublishedCheckpoint(serializers.Serializer):
    label = _Name()  # type: ignore[assignment]
    execution_token = _Text(help_text="A checkpoint whose token is known is not stored again.")
    attempt = serializers.IntegerField(default=1, allow_null=True)
    result = _value()
    input_snapshot = _value()
    duration_ms = serializers.FloatField(required=False, allow_null=True, min_value=0)
    outcome_status = _Text()
    outcome_reason = _Text()
    llm_model = _name()
    llm_stop_reason = _Text()
    llm_prompt_tokens = _tokens()
    llm_completion_tokens = _tokens()
    completed_at = _Text()

    @staticmethod
    def record(body: dict[str, Any], about: dict[str, str]) -> dict[str, Any]:
        step = {"label": body["label"], "key": body.get("execution_token") or f"{body['label']}|{body['attempt']}"}
        step |= {key: body[key] for key in ("duration_ms", "completed_at") if key in body}
        part: dict[str, Any] = about | {"running": True, "steps": [step]}
        if is_mark := body["label"].startswith(f"{_MARK}/"):
            step["label"] = _MARK  # the rest is random, and a mark has no input or result of its own
        if body.get("input_snapshot") is not None and not is_mark:
            step["input"] = part["input"] = body["input_snapshot"]
            part["input_source"] = "first_checkpoint_snapshot"  # `append_steps` takes it from the first step only
        if "result" in body and not is_mark:
            step["output"] = body["result"]
        if llm := _call(body):
            step["llm"] = llm
        reason = body.get("outcome_reason") or "marked by the client"
        if body.get("outcome_status") == FAILED and not is_mark:
            step["error"] = describe_error("Error", reason)
        elif body.get("outcome_status") in (DEGRADED, FAILED):
            _degrade(part, reason)
        return part


class PublishedEnding(serializers.Serializer):
    status = serializers.ChoiceField(["completed", "failed"])
    output = _value()
    error = _value()

    @staticmethod
    def record(body: dict[str, Any], about: dict[str, str]) -> dict[str, Any]:
        if body["status"] == "completed":
            # Its `@agent` never sends the return value, so null says only that it was not captured.
            output = {} if body.get("output") is None else {"output": body["output"]}
            return about | {"steps": [{"label": OUTPUT} | output]}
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
        terms = {name: _Name(required=False) for name in names}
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
