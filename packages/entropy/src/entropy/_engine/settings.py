"""How to run trials: what holds for a whole suite, and what for one run."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from .._analysis.gate import Gate
from .._calls.prices import Pricer
from .._doors import Results
from .._records.run import AgentRun
from .cost import Budget
from .executor import Executor


class SuiteSettings:
    """The part of a ``Suite`` that its runs read."""

    seed: int | None
    concurrency: int | None
    timeout: float | None
    retries: int
    wire: bool
    varies: tuple[str, ...]
    trials_per_minute: float | None
    behavior: Callable[[AgentRun], Any] | None
    equivalent: Callable[[Any, Any], Any] | None
    results: Results | None
    _pricer: Pricer
    _executor: Executor


@dataclass(frozen=True)
class Variant:
    """A run's place in an experiment, and what it shares with the other runs there."""

    name: str
    names: tuple[str, ...]
    margin: float | None
    quarantine: tuple[str, ...]
    seed: int
    concurrency: int


@dataclass(frozen=True)
class RunOptions:
    trials: int
    log: str | os.PathLike[str] | None
    resume: bool
    allow_changed: bool
    until: Gate | None
    budget: Budget | None
    progress: bool | None
    label: str | None = None
    variant: Variant | None = None
    only: Collection[tuple[str, int]] | None = None  # the case id and index of each trial to run, if not all
