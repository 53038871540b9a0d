"""Where trials run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from .._errors import UsageError
from .._plugins.frameworks import not_installed
from .._plugins.manager import manager
from .._results.trial import Trial
from .runner import TrialRunner


@dataclass(frozen=True)
class Workers:
    """The suite keeps up to ``slots`` calls of ``await run(case, index)`` in flight."""

    slots: int
    run: Callable[[int, int], Awaitable[Trial]]


@runtime_checkable
class Executor(Protocol):
    """Runs trials elsewhere. The suite keeps the plan, the log, the gate, the budget and the rate limit."""

    name: str

    def start(self, runner: TrialRunner) -> AbstractAsyncContextManager[Workers]:
        """Get ready to run the trials of one run, and clean up after it. Do not block the loop."""


class LocalExecutor:
    name = "local"

    def start(self, runner: TrialRunner) -> AbstractAsyncContextManager[Workers]:
        return nullcontext(Workers(runner.concurrency, runner._run))


def find_executor(given: str | Executor | None) -> Executor:
    if given is None or given == LocalExecutor.name:
        return LocalExecutor()
    if isinstance(given, Executor):
        return given
    installed: dict[str, Executor] = {found.name: found for _, found in manager().collect("entropy_executors")}
    if isinstance(given, str) and given in installed:
        return installed[given]
    if given == "dask":
        raise not_installed("dask")
    raise UsageError(f"There is no executor {given!r} (installed: {', '.join([LocalExecutor.name, *installed])}).")
