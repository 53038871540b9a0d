"""How a suite runs trials."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..records.run import AgentRun
from .executor import Executor


@dataclass(frozen=True)
class Settings:
    seed: int | None
    concurrency: int | None
    timeout: float | None
    retries: int
    trials_per_minute: float | None
    executor: Executor
    wire: bool
    prices: Any = None  # for the wire
    behavior: Callable[[AgentRun], Any] | None = None
