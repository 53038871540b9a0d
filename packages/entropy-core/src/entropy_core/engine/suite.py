"""Run an agent many times."""

import os
from collections.abc import Iterable
from typing import Any

from ..adapters.finding import find_adapter
from ..cases import Case, distinct_cases
from ..checks import require_number, require_whole
from ..errors import UsageError
from ..trials.data import RunData
from .executor import Executor, find_executor
from .run import Run
from .session import Session
from .settings import Settings


class Suite:
    """Runs an agent as independent, graded trials. ``entropy.Suite`` adds statistics, resuming, gates and budgets.

    Args:
        seed: Fixes ``current_trial().seed`` and ``.rng`` for every trial.
        concurrency: How many trials run at once. By default it is 16 if the adapter isolates them, and otherwise 1.
        timeout: The seconds that one attempt of the agent may take. ``None`` sets no limit.
        retries: How often a trial may start again when the provider has failed its first model call.
        trials_per_minute: Spaces the starts of trials evenly.
        executor: Where trials run: an ``Executor``, or the name of an installed one. By default, in this process.
        wire: Whether to watch the agent's HTTP calls to models, if the plugin that does so is installed.

    Raises:
        UsageError: A setting makes no sense.

    Example:
        >>> [trial.status for trial in Suite().run(str.upper, [Case("hi", expected="HI")], trials=2).trials]
        ['passed', 'passed']
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        concurrency: int | None = None,
        timeout: float | None = 300,
        retries: int = 2,
        trials_per_minute: float | None = None,
        executor: str | Executor | None = None,
        wire: bool = True,
    ) -> None:
        self.seed = None if seed is None else require_whole("seed", seed)
        self.concurrency = None if concurrency is None else require_whole("concurrency", concurrency, 1)
        self.timeout = None if timeout is None else require_number("timeout", timeout, above=0)
        self.retries = require_whole("retries", retries, 0)
        self.trials_per_minute = (
            None if trials_per_minute is None else require_number("trials_per_minute", trials_per_minute, above=0)
        )
        if not isinstance(wire, bool):
            raise UsageError("wire= takes True or False.")
        self.wire, self._executor = wire, find_executor(executor)

    def run(
        self, agent: Any, dataset: Iterable[Case], trials: int = 10, *, log: str | os.PathLike[str] | None = None
    ) -> RunData:
        """Run each case many times. An agent's errors and timeouts are not raised: they are trials that did not pass.

        Args:
            agent: A framework's agent, a plain function, or a bound agent.
            dataset: The cases.
            trials: The trials of each case.
            log: A new file, to which each trial is added as it ends.

        Returns:
            An object with the graded ``trials``, and the ``notes`` on them.
        """
        session = Session([Run(self._settings(), find_adapter(agent)(), distinct_cases(dataset), trials, log)])
        session.drive()
        session.warn()
        return session.runs[0].results

    async def arun(
        self, agent: Any, dataset: Iterable[Case], trials: int = 10, *, log: str | os.PathLike[str] | None = None
    ) -> RunData:
        """The same as ``run``, for async code."""
        session = Session([Run(self._settings(), find_adapter(agent)(), distinct_cases(dataset), trials, log)])
        await session.adrive()
        session.warn()
        return session.runs[0].results

    def _settings(self) -> Settings:
        return Settings(
            self.seed, self.concurrency, self.timeout, self.retries, self.trials_per_minute, self._executor, self.wire
        )
