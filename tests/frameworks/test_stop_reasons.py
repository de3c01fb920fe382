"""Each SDK's own list of stop reasons. A new word fails here until it is placed in core/providers/common.py."""

import typing

import anthropic.types.beta
import litellm.types.llms.openai
import openai.types.responses.response
import pydantic_ai.messages
import pytest
from google.genai import interactions, types

from papayya.core.providers.common import STOPS, normal_stop_reason
from tests.frameworks.test_clients import aws


def words(annotation):
    found = typing.get_args(annotation)
    return [word for part in found for word in ([part] if type(part) is str else words(part))]


def of_field(model, name):
    return words(model.model_fields[name].annotation)


LISTS = {
    "openai chat": of_field(openai.types.chat.chat_completion.Choice, "finish_reason"),
    "openai status": words(openai.types.responses.ResponseStatus),
    "openai incomplete": of_field(openai.types.responses.response.IncompleteDetails, "reason"),
    "anthropic": words(anthropic.types.StopReason),
    "anthropic beta": words(anthropic.types.beta.BetaStopReason),
    "gemini": [reason.value for reason in types.FinishReason],
    "gemini interaction": of_field(interactions.Interaction, "status"),
    "bedrock": aws()._session.get_service_model("bedrock-runtime").shape_for("StopReason").enum,
    "litellm": words(litellm.types.llms.openai.OpenAIChatCompletionFinishReason),
    "pydantic ai": words(pydantic_ai.messages.FinishReason),
}
NO_FAULT = {"stop", "end_turn", "stop_sequence", "completed", "eos", "finish_reason_unspecified"}
NO_FAULT |= {"tool_call", "tool_calls", "tool_use", "function_call", "requires_action"}
NO_FAULT |= {"pause_turn", "compaction", "queued", "in_progress", "idle"}


@pytest.mark.parametrize("name", LISTS)
def test_every_stop_reason_is_placed(name):
    assert len(LISTS[name]) > 1
    assert [word for word in LISTS[name] if word.lower() not in STOPS and word != "OTHER"] == []
    passing = {word.lower() for word in LISTS[name] if normal_stop_reason(word) in ("stop", "tool_call", "other")}
    assert passing <= NO_FAULT
