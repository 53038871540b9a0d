"""Where trials run."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ..errors import UsageError
from ..plugins import manager
from ..trials.trial import Trial
from .runner import TrialRunner


@dataclass(frozen=True)
class Workers:
    """What an executor gives a suite to run trials with.

    Attributes:
        slots: How many trials the suite keeps in flight.
        run: An async function from a case's position and a trial's index to the ``Trial``.
    """

    slots: int
    run: Callable[[int, int], Awaitable[Trial]]


@runtime_checkable
class Executor(Protocol):
    """Runs trials elsewhere. The suite keeps the plan, the log, the gate, the budget and the rate limit.

    Attributes:
        name: What ``Suite(executor=...)`` finds it by, once the ``entropy_executors`` hook gives it.
    """

    name: str

    def start(self, runner: TrialRunner) -> AbstractAsyncContextManager[Workers]:
        """Get ready to run the trials of one run, and clean up after it. Do not block the loop.

        Args:
            runner: What runs one trial, here or in another process.

        Returns:
            An async context manager that gives the ``Workers``, and is left when the run ends.
        """


class LocalExecutor:
    name = "local"

    @asynccontextmanager
    async def start(self, runner: TrialRunner) -> AsyncIterator[Workers]:
        with runner._running_here():
            yield Workers(runner.concurrency, runner._run)


def find_executor(given: str | Executor | None) -> Executor:
    if given is None or given == LocalExecutor.name:
        return LocalExecutor()
    if isinstance(given, Executor):
        return given
    installed: dict[str, Executor] = {found.name: found for _, found in manager().collect("entropy_executors")}
    if isinstance(given, str) and given in installed:
        return installed[given]
    raise UsageError(f"There is no executor {given!r} (installed: {', '.join([LocalExecutor.name, *installed])}).")
