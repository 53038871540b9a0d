"""The URL paths at which models are called."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

_COLON = "(?::|%3[Aa])"
_ROUTES = {
    "chat": rf"/completions|/publishers/mistralai/models/[^/]+{_COLON}(?:streamR|r)awPredict",
    "responses": r"/responses(?:/compact)?",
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
    rf"(?:/embeddings|/rerank|/(?:api|v\d)/embed|{_COLON}(?:batchE|e)mbedContents?"
    rf"|/models?/[^/]*embed[^/]*(?:/invoke|{_COLON}predict))/?$"
)


class UnreadApi(NamedTuple):
    """A model API whose replies the wire does not read.

    Attributes:
        name: What a note calls it.
        tools: Whether its replies have no tools, may ask the agent for some, or may show some that the provider ran.
        path: A pattern for the end of its path.
        prompts: If other services use such a path too, the fields in which a request to a model has its prompt.
    """

    name: str
    tools: Literal["none", "asked", "hosted"]
    path: str = ""
    prompts: tuple[str, ...] = ()


_AGENT, _MEDIA = "a hosted agent", "a model of images, sound or video"
_UNREAD = (
    UnreadApi("Gemini's Interactions", "hosted", r"/interactions", ("input",)),
    UnreadApi("OpenAI's Assistants", "hosted", r"/threads/(?:thread_\w+/)?runs(?:/[^/]+/submit_tool_outputs)?"),
    UnreadApi(_AGENT, "hosted", r"/v1/agents/sessions(?:/[^/]+/events)?|/v1/sessions/sesn_\w+/events"),
    UnreadApi(_AGENT, "hosted", r"/agentAliases/[^/]+/sessions/[^/]+/text|/flows/\w{10}/aliases/\w{10}"),
    UnreadApi(_AGENT, "hosted", r"/retrieveAndGenerate(?:Stream)?|/agenticRetrieveStream"),
    UnreadApi(_AGENT, "hosted", r"/v1/conversations(?:/[^/]+)?|^/agents/[^/]+", ("inputs", "inputText")),
    UnreadApi("a batch", "hosted", rf"/v1/messages/batches|{_COLON}batchGenerateContent"),
    UnreadApi("a batch", "hosted", r"/batches", ("input_file_id",)),
    UnreadApi("Cohere's chat", "asked", r"/v[12]/chat", ("messages", "message")),
    UnreadApi("Bedrock's InvokeModel", "asked", r"/model/.+/invoke(?:-with-\w+-stream)?"),
    UnreadApi("SageMaker", "asked", r"/endpoints/[^/]+/invocations(?:-response-stream)?", ("messages", "inputs")),
    UnreadApi("rawPredict", "asked", rf"/publishers/.+/models/(?!count-tokens)[^/]+{_COLON}(?:streamR|r)awPredict"),
    UnreadApi("a text completion", "asked", r"/(?:generate(?:_stream)?|complete|completion)", ("prompt", "inputs")),
    UnreadApi("a model's decisions", "none", r"/decisions", ("questions",)),
    UnreadApi(
        _MEDIA, "none", r"/images/(?:generations|edits|variations)|/audio/(?:speech|transcriptions|translations)"
    ),
    UnreadApi(_MEDIA, "none", rf"/models/(?:imagen|veo)[^/]+{_COLON}predict\w*"),
    UnreadApi(_MEDIA, "none", r"/videos|/ocr", ("prompt", "document")),
)


@lru_cache(maxsize=512)
def unread_api(path: str) -> UnreadApi | None:
    path = path.partition("?")[0][-2048:]
    return next((api for api in _UNREAD if re.search(f"(?:{api.path})/?$", path)), None)


@lru_cache(maxsize=512)
def dialect_name(path: str) -> str | None:
    """The API that is served at this path, if it is one that makes a model answer. A query is ignored."""
    path = path.partition("?")[0][-2048:]
    found = _ROUTE.search(path)
    return found.lastgroup if found and not _OF_A_RECORD.search(path) else None


@lru_cache(maxsize=512)
def is_embedding(path: str) -> bool:
    """Whether an API that gives embeddings, or ranks by them, is served at this path."""
    return _EMBEDDING.search(path.partition("?")[0][-2048:]) is not None
