"""The hosts and the URL paths at which models are called."""

import re
from functools import lru_cache

_COLON = "(?::|%3[Aa])"
_ROUTES = {
    "chat": rf"/completions|/publishers/mistralai/models/[^/]+{_COLON}(?:streamR|r)awPredict",
    "responses": r"/responses",
    "anthropic": r"/v1/messages|/model/.*(?:anthropic|claude|inference-profile).*/invoke(?:-with-response-stream)?"
    rf"|/publishers/anthropic/models/(?!count-tokens)[^/]+{_COLON}(?:streamR|r)awPredict",
    "gemini": rf"{_COLON}(?:streamG|g)enerateContent",
    "ollama": r"/api/(?:chat|generate)",
    "bedrock": r"/model/.+/converse(?:-stream)?",
}
_ROUTE = re.compile("(?:" + "|".join(f"(?P<{name}>{route})" for name, route in _ROUTES.items()) + ")/?$")
# What belongs to one record of a REST API, such as /surveys/7/responses.
_OF_A_RECORD = re.compile(r"/(?:\d+|[0-9a-f-]{32,36})/(?:completions|responses)/?$", re.IGNORECASE)
_EMBEDDING = re.compile(
    rf"(?:/embeddings|/(?:api|v\d)/embed|{_COLON}(?:batchE|e)mbedContents?"
    rf"|/models?/[^/]*embed[^/]*(?:/invoke|{_COLON}predict))/?$"
)
_PROVIDERS_HOST = re.compile(
    r"api\.(?:openai|anthropic|groq|deepseek|cohere)\.com|api\.(?:mistral|x|fireworks|cerebras|perplexity|cohere)\.ai"
    r"|api\.together\.(?:xyz|ai)|openrouter\.ai|\w+\.api\.openai\.com"
    r"|(?:generativelanguage|(?:[\w-]+-)?aiplatform)\.googleapis\.com|bedrock-runtime(?:-fips)?\.[\w-]+\.amazonaws\.com"
    r"|[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.com"
)


@lru_cache(maxsize=512)
def dialect_name(path: str) -> str | None:
    """The API that is served at this path, if it is one that makes a model answer. A query is ignored."""
    path = path.partition("?")[0][-2048:]
    found = _ROUTE.search(path)
    return found.lastgroup if found and not _OF_A_RECORD.search(path) else None


@lru_cache(maxsize=512)
def is_embedding(path: str) -> bool:
    """Whether an API that gives embeddings is served at this path."""
    return _EMBEDDING.search(path.partition("?")[0][-2048:]) is not None


def is_providers_host(host: str) -> bool:
    """Whether a model provider itself answers at this host, so that nothing of the user's own can have run there."""
    return _PROVIDERS_HOST.fullmatch(host.lower().partition(":")[0]) is not None
