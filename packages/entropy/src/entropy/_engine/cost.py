"""Limits on spending."""

from __future__ import annotations

from dataclasses import dataclass

from .._advice import setting
from .._calls.prices import has_price_data
from .._checks import require_number
from .._errors import UsageError
from .._install import install_command
from .._results.trial import Usage


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A limit on what a run spends. Once it is reached, no more trials start.

    Trials in flight finish, so the limit can be passed by that much. A resumed run counts what its log has spent.
    It counts every call that a trial causes: the agent's, its embeddings, and those of judges, simulated users and
    setups. If the usage or price of one is unknown, or no trial shows any call, it cannot be kept, and the run stops.

    Attributes:
        tokens: The most tokens, input and output together.
        usd: The most US dollars. This needs prices, from ``Suite(prices=...)`` or the ``cost`` extra.

    Raises:
        UsageError: Neither is given, or one is not above 0.

    Example:
        >>> results = Suite().run(agent, cases, trials=100, budget=Budget(tokens=1_000_000))
    """

    tokens: int | None = None
    usd: float | None = None

    def __post_init__(self) -> None:
        if self.tokens is None and self.usd is None:
            raise UsageError("A budget needs tokens=, usd= or both.")
        for name, value in vars(self).items():
            if value is not None:
                require_number(f"A budget's {name}", value, above=0)

    def _reason_to_stop(self, spent: Usage, enough_trials: bool) -> str | None:
        """``enough_trials`` says that so many have answered that some should have shown a model call."""
        if enough_trials and not spent.calls:
            return (
                "the budget cannot be kept, since no trial has shown a model call. Report calls with "
                "record(LLMCall(...)), or set no budget"
            )
        if spent.input_tokens is None or spent.output_tokens is None:
            return (
                "the budget cannot be kept, since a model call reported no token usage or was in no trial. For a chat "
                'stream, ask for stream_options={"include_usage": True}'
            )
        if self.tokens is not None and (used := spent.input_tokens + spent.output_tokens) >= self.tokens:
            return f"the budget of {self.tokens:,} tokens is spent ({used:,} used)"
        if self.usd is not None and spent.cost is None:
            advice = "" if has_price_data() else f", or install the price list: {install_command('cost')}"
            return (
                "the budget cannot be kept, since a model has no known price. Pass "
                f"{setting('prices', 'MODEL=INPUT,OUTPUT', python='Suite(prices=...)')}{advice}"
            )
        if self.usd is not None and (spent.cost or 0) >= self.usd:
            return f"the budget of ${self.usd:g} is spent (${spent.cost:.4g} used)"
        return None
