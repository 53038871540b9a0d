"""Turn a case's input into ADK's content, and read the text of a reply."""

import mimetypes
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from google.adk.agents import BaseAgent
from google.adk.workflow import START, BaseNode, Workflow
from google.genai import types

from entropy_core.sdk import ChatImage, UsageError, as_chat, as_text, brief


class Input(NamedTuple):
    """``system`` and ``earlier`` are what a list of chat messages holds before its last."""

    message: types.Content
    earlier: list[types.Content]
    system: list[str]


def read_input(given: Any, root: BaseNode) -> Input:
    """ADK's content and parts go as they are, chat messages as a conversation, and anything else as text or JSON."""
    if isinstance(given, bytes):
        raise UsageError("ADK needs to know the type of bytes. Pass types.Part.from_bytes(data=..., mime_type=...).")
    items = (given.parts or []) if isinstance(given, types.Content) else given if isinstance(given, list) else [given]
    if any(isinstance(item, types.Part) for item in items):
        parts = [item if isinstance(item, types.Part) else types.Part(text=as_text(item)) for item in items]
        return Input(types.Content(role="user", parts=parts), [], [])
    # A workflow's nodes are given the last message alone, and a function among them only its text.
    is_agent = isinstance(root, BaseAgent)
    messages = as_chat(
        "" if isinstance(given, types.Content) else given,
        images=is_agent or all(isinstance(node, BaseAgent) for node in _first_nodes(root)),
        history=is_agent and getattr(root, "include_contents", None) != "none",
    )
    *earlier, last = (
        types.Content(role="user" if said.role == "user" else "model", parts=list(map(_part, said.parts)))
        for said in messages
        if said.role != "system"
    )
    return Input(last, earlier, [said.text for said in messages if said.role == "system"])


def _first_nodes(root: BaseNode) -> list[BaseNode]:
    graph = root.graph if isinstance(root, Workflow) else None
    return [edge.to_node for edge in graph.edges if edge.from_node.name == START.name] if graph else [root]


def _part(part: str | ChatImage) -> types.Part:
    if isinstance(part, str):
        return types.Part(text=part)
    if part.data is not None and part.media_type is not None:
        return types.Part.from_bytes(data=part.data, mime_type=part.media_type)
    media_type = mimetypes.guess_type(urlsplit(part.url).path)[0]
    if media_type is None:
        raise UsageError(
            f"ADK needs to know the type of the image at {brief(part.url)}. Give an address that ends as .png or .jpg "
            "does, or the image itself as data:image/png;base64,..."
        )
    return types.Part.from_uri(file_uri=part.url, mime_type=media_type)


def text_of(content: types.Content | None) -> str:
    """What was said, without the model's thoughts."""
    return "".join(part.text for part in (content and content.parts) or () if part.text and not part.thought)


def own_result(response: Any) -> Any:
    """ADK puts a tool's result under ``result`` unless it is a dict."""
    return response["result"] if isinstance(response, dict) and response.keys() == {"result"} else response
