"""What model calls cost, and limits on spending."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

from .._checks import require_number
from .._errors import UsageError
from .._install import install_command
from .._records.events import LLMCall
from .._results.trial import Usage

_DATED = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8})$")


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Tokens read from or written to a cache cost ``input`` unless given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name in ("input", "output"):
                require_number(f"A price's {name}", value, least=0)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Start no more trials once this many ``tokens`` (in and out) or ``usd`` are spent."""

    tokens: int | None = None
    usd: float | None = None

    def __post_init__(self) -> None:
        if self.tokens is None and self.usd is None:
            raise UsageError("A budget needs tokens=, usd= or both.")
        for name, value in vars(self).items():
            if value is not None:
                require_number(f"A budget's {name}", value, above=0)

    def _reason_to_stop(self, spent: Usage) -> str | None:
        if spent.input_tokens is None or spent.output_tokens is None:
            return "the budget cannot be kept, since a model call reported no token usage"
        if self.tokens is not None and (used := spent.input_tokens + spent.output_tokens) >= self.tokens:
            return f"the budget of {self.tokens:,} tokens is spent ({used:,} used)"
        if self.usd is not None and spent.cost is None:
            advice = "" if has_price_data() else f", or install the price list: {install_command('cost')}"
            return f"the budget cannot be kept, since a model has no known price. Pass Suite(prices=...){advice}"
        if self.usd is not None and (spent.cost or 0) >= self.usd:
            return f"the budget of ${self.usd:g} is spent (${spent.cost:.4g} used)"
        return None


@cache
def has_price_data() -> bool:
    return find_spec("genai_prices") is not None


@cache
def load_price_data() -> None:
    if has_price_data():
        _listed_price("gpt-4o", 1, 1, 0, 0)


class Pricer:
    """Prices a call from the user's prices, or else from the data bundled with genai-prices."""

    def __init__(self, prices: Mapping[str, Any] | None) -> None:
        try:
            self.prices = {
                model: p if isinstance(p, Price) else Price(**p) if isinstance(p, Mapping) else Price(*p)
                for model, p in ({} if prices is None else prices).items()
            }
        except (TypeError, AttributeError):
            raise UsageError(
                'prices= takes {"model": Price(input=2.5, output=10)}, in dollars a million tokens.'
            ) from None
        self._listed: dict[tuple[Any, ...], float | None] = {}

    def __call__(self, call: LLMCall) -> float | None:
        if call.input_tokens is None or call.output_tokens is None:
            return None
        cached, written = call.cached_tokens or 0, call.cache_write_tokens or 0
        if cached + written > call.input_tokens:
            return None
        bare = call.model.rpartition("/")[2]
        names = (call.model, _DATED.sub("", call.model), bare, _DATED.sub("", bare))
        if price := next((self.prices[name] for name in names if name in self.prices), None):
            return (
                (call.input_tokens - cached - written) * price.input
                + cached * (price.input if price.cached is None else price.cached)
                + written * (price.input if price.cache_write is None else price.cache_write)
                + call.output_tokens * price.output
            ) / 1e6
        key = call.model, call.input_tokens, call.output_tokens, cached, written
        if key not in self._listed:
            if len(self._listed) > 10_000:
                self._listed.clear()
            self._listed[key] = _listed_price(*key) if has_price_data() else None
        return self._listed[key]


def _listed_price(model: str, tokens_in: int, tokens_out: int, cached: int, written: int) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens_in, output_tokens=tokens_out, cache_read_tokens=cached, cache_write_tokens=written
    )
    provider, _, name = model.removeprefix("models/").partition("/")
    try:
        found = genai_prices.calc_price(usage, name or provider, provider_id=provider if name else None)
    except (LookupError, ValueError):
        return None
    return float(found.total_price) or None  # the list also holds models that it has no price for
