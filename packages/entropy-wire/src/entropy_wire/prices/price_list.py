"""Look prices up in the list that comes with genai-prices. It is slow to import, so nothing here does until asked."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..dialects import Completion
from ..dialects.anthropic import compactions
from ..dialects.loose import count, mapping, string

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, PriceCalculation, Provider

# Anyone can serve an open model for nothing, so behind an unknown host only these names tell who is paid.
_HOSTED_ONLY = re.compile(
    r"(?:^|[/.])(?:(?:chat)?gpt-(?!oss)|o\d|codex-|claude|gemini|grok|nova-|sonar|deepseek-(?:chat|reasoner))|-latest$"
    r"|^(?:azure|bedrock|cerebras|fireworks|groq|openrouter|together)\w*/",
    re.IGNORECASE,
)
_OLLAMA_TAG = re.compile(r":(?:latest|\d+(?:\.\d+)?[bm]\b|\d+x\d+b)|\.gguf$", re.IGNORECASE)
# For each dialect, the provider whose API it is, and genai-prices' name for its usage there and at other providers.
USAGE_FORMS = {
    "chat": ("openai", "chat", "chat"),
    "responses": ("openai", "responses", "responses"),
    "anthropic": ("anthropic", "default", "anthropic"),
    "gemini": ("google", "default", "gemini"),
    "bedrock": ("aws", "default", "bedrock"),
}
_Context = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class Listing:
    provider: Provider
    model: ModelInfo


def minute() -> int:
    """The current minute, as part of a cache's key: some prices depend on the date or the hour."""
    return int(time.time() // 60)


def price_of_reply(listing: Listing, dialect: str, reply: Completion) -> float | None:
    asked = ("service_tier", reply.service_tier or ""), ("speed", string(reply.usage.get("speed")))
    context = tuple(pair for pair in asked if pair[1])
    try:
        if not all(_has_price(listing, context, unit) for unit, n in reply.searches.items() if n):
            return None
        usages = (reply.usage, *compactions(reply.usage))
        counts = [_extract(dialect, listing, json.dumps(usage)) for usage in usages]
        counts[0] = counts[0] | reply.searches | (_chat_counts(reply) if dialect == "chat" else {})
        used = (tuple(pair for pair in one.items() if pair[1]) for one in counts)
        total = float(sum(_calculate(listing, context, one, minute()).total_price for one in used))
    except (LookupError, ValueError, TypeError, ArithmeticError):  # counts that are missing or contradict each other
        return None
    return total or None  # the list also holds models that it has no price for


def _has_price(listing: Listing, context: _Context, searches: str) -> bool:
    """Whether the list prices these searches, or has a fee for each request. Otherwise it would take them as free."""
    prices = _calculate(listing, context, (("input_tokens", 1),), minute()).model_price
    return any(getattr(prices, f"{unit}_kcount", None) for unit in (searches, "requests"))


def _chat_counts(reply: Completion) -> dict[str, int | None]:
    """The tokens of a chat reply as we read them. Hosts count differently, and a gateway hides which host it is."""
    writes = mapping(mapping(reply.usage.get("prompt_tokens_details")).get("cache_creation_token_details"))
    return {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cache_read_tokens": reply.cached_tokens,
        "cache_write_tokens": reply.cache_write_tokens,
        "cache_write_1h_tokens": count(writes.get("ephemeral_1h_input_tokens")),
    }


@lru_cache(maxsize=4096)  # this is half of the wire's work for a call, and the trials of a case repeat their counts
def _calculate(
    listing: Listing, context: _Context, counts: tuple[tuple[str, int], ...], minute: int
) -> PriceCalculation:
    from genai_prices import Usage

    return listing.model.calc_price(Usage(**dict(counts)), listing.provider, price_context=dict(context))


@lru_cache(maxsize=4096)
def _extract(dialect: str, listing: Listing, usage_json: str) -> dict[str, Any]:
    """The counts in a reply's usage, read as this provider reports them, or else as the one whose API it imitates."""
    from genai_prices.data_snapshot import get_snapshot

    provider, usage = listing.provider, json.loads(usage_json)
    home, flavor, guest_flavor = USAGE_FORMS[dialect]
    if (provider.id, dialect) == ("perplexity", "chat"):
        guest_flavor = "default"
    if provider.id != home and any(extractor.api_flavor == guest_flavor for extractor in provider.extractors or ()):
        flavor = guest_flavor
    else:
        provider = get_snapshot().find_provider(None, home, None)
    return vars(provider.extract_usage({"usage": usage, "usageMetadata": usage}, api_flavor=flavor)[1])


@lru_cache(maxsize=256)
def find_listing(dialect: str, url: str, answered: str, asked: str) -> Listing | None:
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    host = next((provider for provider in snapshot.providers if re.match(provider.api_pattern, url)), None)
    on_bedrock = dialect == "bedrock" or "/invoke" in url
    if host is None and on_bedrock:
        host = snapshot.find_provider(None, "aws", None)
    if host is None and asked.endswith(f"/{answered}"):  # a gateway's route, such as groq/..., names the provider
        answered = asked
    # Bedrock lists a model by the id that was asked for, whose region sets the price. Anywhere else the name that was
    # asked for may be a deployment's or an alias, and counts only if the reply gives none.
    for name in filter(None, (asked, answered) if on_bedrock else (answered or asked,)):
        name = name.rpartition("/")[2] if name.startswith(("arn:", "models/")) else name
        with suppress(LookupError):
            if host is not None:
                return Listing(*snapshot.find_provider_model(name, host, None, None))
            if _HOSTED_ONLY.search(name) and not _OLLAMA_TAG.search(name):
                return Listing(*_find_by_name(name))
    return None


def _find_by_name(model: str) -> tuple[Provider, ModelInfo]:
    from genai_prices.data_snapshot import get_snapshot

    provider, _, name = model.removeprefix("models/").partition("/")
    return get_snapshot().find_provider_model(name or provider, None, provider if name else None, None)


@lru_cache(maxsize=4096)
def price_by_name(name: str, tokens_in: int, tokens_out: int, cached: int, written: int, minute: int) -> float | None:
    from genai_prices import Usage

    if _OLLAMA_TAG.search(name):
        return None
    usage = Usage(
        input_tokens=tokens_in, output_tokens=tokens_out, cache_read_tokens=cached, cache_write_tokens=written
    )
    try:
        provider, model = _find_by_name(name)
        return float(model.calc_price(usage, provider).total_price) or None
    except (LookupError, ValueError):
        return None
