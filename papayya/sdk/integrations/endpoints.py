"""Which HTTP requests are model calls."""

from __future__ import annotations

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.providers.common import first, mapping, mappings

LLM, EMBED = "llm", "embed"  # the steps' labels, which stay the same when the provider or the model changes

# The end of the path, the label, and the keys of which a body must have one. Other APIs have paths like these.
_APIS = [
    (re.compile(rf"(?:{path})/?\Z"), label, set(keys.split()))
    for path, label, keys in (
        ("/chat/completions|/v1/messages|/api/chat|:(?:streamR|r)awPredict", LLM, "messages"),
        ("/completions|/api/generate", LLM, "prompt"),
        ("/responses|/interactions", LLM, "input prompt previous_response_id continuation_token"),
        (":(?:streamG|g)enerateContent", LLM, "contents"),
        ("/embeddings|/api/embed", EMBED, "input prompt"),
        (":embedContent|:batchEmbedContents", EMBED, "content requests"),
        ("/(?:converse|invoke)(?:-stream|-with-response-stream)?", LLM, "messages prompt inputText promptVariables"),
    )
]
_MODEL_IN_THE_PATH = re.compile(
    r"/(?:models?|deployments|endpoints|tunedModels)/(.+?)(?::[a-zA-Z]+|/converse.*|/invoke.*|/chat/.*|/[a-z]+)\Z"
)
_CLIENTS = re.compile(
    r"(Async)?(Azure)?OpenAI/|(Async)?Anthropic\w*/|Agents/Python|google-genai|ollama-python|litellm/|pydantic-ai/"
)
_HOSTS = re.compile(
    r"\w+://(api\.(openai\.com|anthropic\.com|groq\.com|mistral\.ai|x\.ai|deepseek\.com|together\.xyz|cohere\.com)"
    r"|openrouter\.ai|[\w-]+\.openai\.azure\.com|(generativelanguage|[\w-]*aiplatform)\.googleapis\.com)[:/]"
)


class Request(NamedTuple):
    label: str
    api: str  # the end of the path, such as `/chat/completions`
    host: str
    body: dict[str, Any]  # with the model, where that is named in the path
    size: int


def recognise(method: str, url: str, content: Any) -> Request | None:
    """`content` is a function that gives the body, so that other requests' bodies are never touched."""
    if method.upper() != "POST":
        return None
    address = urlsplit(url)
    for pattern, label, keys in _APIS:
        if found := pattern.search(address.path):
            try:
                body = jsontext.loads(text := content())
            except Refused:
                return None
            if type(body) is dict and (model := _MODEL_IN_THE_PATH.search(address.path)):
                body.setdefault("model", unquote(model[1]))
            if type(body) is dict and "model" in body and keys & body.keys():
                return Request(label, found[0].rstrip("/"), address.hostname or "", body, len(text))
    return None


def is_to_a_provider(url: str, user_agent: str | None) -> bool:
    """The Agents SDK's upload of its traces is telemetry, and runs on a thread of its own."""
    return bool(_CLIENTS.match(user_agent or "") or _HOSTS.match(url)) and not url.endswith("/traces/ingest")


def tools_offered(body: dict[str, Any]) -> list[str]:
    """The names of the request's tools; none if it offers one that has no name, such as a provider's own."""
    tools = mappings(body.get("tools") or mapping(body.get("toolConfig")).get("tools"))
    functions = [
        function
        for tool in tools
        for function in mappings(tool.get("functionDeclarations"))
        or [mapping(first(tool, "function", "toolSpec")) or tool]
    ]
    names = [function.get("name") if "tools" not in function else None for function in functions]
    return [str(name) for name in names] if all(names) else []
