"""What a run is asked to do, beyond what the core's settings hold."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from entropy_core.advice import setting
from entropy_core.errors import UsageError

from .._analysis.gate import Gate
from .budget import Budget


@dataclass(frozen=True)
class RunOptions:
    equivalent: Callable[[Any, Any], Any] | None
    varies: tuple[str, ...]
    trials: int = 1
    log: str | os.PathLike[str] | None = None
    resume: bool = False
    allow_changed: bool = False
    until: Gate | None = None
    budget: Budget | None = None
    progress: bool | None = None
    label: str | None = None
    only: Collection[tuple[str, int]] | None = None  # the case id and index of each trial to run, if not all

    def __post_init__(self) -> None:
        if self.resume and self.log is None:
            raise UsageError(f"{setting('resume', True)} needs the log to resume: pass {setting('log')}.")
        if not isinstance(self.until, Gate | None):
            raise UsageError("until= takes a gate, such as Gate(success_rate=0.9).")
        if not isinstance(self.budget, Budget | None):
            raise UsageError("budget= takes a budget, such as Budget(usd=5) or Budget(tokens=1_000_000).")
        if not isinstance(self.label, str | None):
            raise UsageError('label= takes text, such as label="prompt v7".')
