"""Requests whose reply may have changed although they have not, since they depend on something behind their host."""

import json
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from entropy_core.errors import UsageError
from entropy_core.intercepting.interceptors import ModelRequest
from entropy_core.records.faults import is_providers_host
from entropy_core.text.values import brief

from ..dialects.loose import mapping, mappings

Host = tuple[str, int | None]
"""A name and a port. With no port it stands for all of them."""

# The kinds of tool that the agent runs itself. Any other may be run by the provider.
_OWN_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(?:computer|bash|text_editor|memory)(?:_\w+)?"
    r"|function_?[dD]eclarations|toolSpec|cachePoint"
)
_HOSTED = ("mcp_servers", "web_search_options", "data_sources", "container")
_STORED = ("prompt", "conversation", "cachedContent", "cached_content", "promptVariables")


def hosts_named(given: str | Iterable[str]) -> frozenset[Host]:
    """The hosts that ``live=`` names, each as a host, a host and a port, or a URL."""
    try:
        return frozenset(map(host_of, [given] if isinstance(given, str) else given))
    except (TypeError, ValueError):
        raise UsageError(
            f"What is to stay live is given as hosts, such as rag.internal or localhost:8000, not {brief(given)}."
        ) from None


def host_of(url: str) -> Host:
    parts = urlsplit(url if "://" in url else f"//{url}")
    if not parts.hostname:
        raise ValueError(url)
    name = "localhost" if parts.hostname in ("127.0.0.1", "::1") else parts.hostname
    return name, None if parts.port in (80, 443) else parts.port


def is_among(url: str, hosts: Collection[Host]) -> bool:
    name, port = host_of(url)
    return (name, port) in hosts or (name, None) in hosts


def doubt_about(request: ModelRequest, live: Collection[Host]) -> str | None:
    """Why no recorded reply may be reused for this request, if there is a reason."""
    prompt = request.prompt
    if live and is_among(request.host, live):
        return f"a call went to {request.host}, which is to stay live"
    if doubt := _names_something_hosted(*prompt.parts[:2]):
        return doubt
    bare = not prompt.tools and not any(message.role == "system" for message in prompt.messages)
    if bare and request.caller == "agent" and not is_providers_host(request.host):
        return f"a call to {request.host} had no tools and no system prompt, so a service of yours may answer it"
    return None


@lru_cache(maxsize=64)
def _names_something_hosted(settings_text: str, tools_text: str) -> str | None:
    settings = json.loads(settings_text)
    if any(settings.get(name) is not None for name in _HOSTED) or not all(
        map(_is_own, mappings(json.loads(tools_text)))
    ):
        return "a call offered a tool that the provider runs"
    if any(settings.get(name) for name in _STORED) or ":prompt/" in str(settings["model"]):
        return "a call named a prompt or a conversation that the provider has stored"
    return None


def _is_own(tool: dict[str, object]) -> bool:
    if tool.get("type") == "shell":
        return mapping(tool.get("environment")).get("type") in (None, "local")
    if tool.get("type") is None and "name" in tool:  # Anthropic's usual form
        return True
    kinds = [tool["type"]] if tool.get("type") else [kind for kind in tool if tool[kind] is not None]
    return tool.get("execution") == "client" or all(_OWN_TOOL.fullmatch(str(kind)) for kind in kinds)
