"""Run an agent many times."""

from __future__ import annotations

import asyncio
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._checks import require_number, require_whole
from .._dataset.case import Case
from .._dataset.dataset import Dataset
from .._errors import EntropyWarning, UsageError
from .._plugins.factory import find_adapter
from .._records.run import AgentRun
from .._records.values import printable
from .._results.gate import Gate
from .._results.results import Results
from .._runtime.loops import block_on, run_on
from .._runtime.threads import is_async
from .cost import Budget, Pricer
from .executor import Executor, find_executor
from .session import LoopBlocked, RunOptions, Session

MAX_TRIALS = 10_000_000


class Suite:
    """How to run trials. docs/running.md explains each setting.

    ``results`` holds those of the last run, also when it was interrupted.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        concurrency: int | None = None,
        timeout: float | None = 300,
        retries: int = 2,
        trials_per_minute: float | None = None,
        behavior: Callable[[AgentRun], Any] | None = None,
        equivalent: Callable[[Any, Any], Any] | None = None,
        prices: Mapping[str, Any] | None = None,
        executor: str | Executor | None = None,
    ) -> None:
        self.seed = None if seed is None else require_whole("seed", seed)
        self.concurrency = None if concurrency is None else require_whole("concurrency", concurrency, 1)
        self.timeout = None if timeout is None else require_number("timeout", timeout, above=0)
        self.retries = require_whole("retries", retries, 0)
        self.trials_per_minute = (
            None if trials_per_minute is None else require_number("trials_per_minute", trials_per_minute, above=0)
        )
        if behavior is not None and (not callable(behavior) or is_async(behavior)):
            raise UsageError("behavior= takes a plain function from a run to a key.")
        if equivalent is not None and not callable(equivalent):
            raise UsageError("equivalent= takes a function from two answers to a bool.")
        self.behavior, self.equivalent = behavior, equivalent
        self.results: Results | None = None
        self._pricer = Pricer(prices)
        self._executor = find_executor(executor)

    def run(
        self,
        agent: Any,
        dataset: Iterable[Case],
        trials: int = 10,
        *,
        log: str | os.PathLike[str] | None = None,
        resume: bool = False,
        allow_changed: bool = False,
        until: Gate | None = None,
        budget: Budget | None = None,
        progress: bool | None = None,
    ) -> Results:
        """Run each case ``trials`` times. This also works inside a running event loop."""
        session = self._session(agent, dataset, RunOptions(trials, log, resume, allow_changed, until, budget, progress))
        home = session.agent._home
        block_on(home.claim(), session.inspect_agent())
        with session.running():
            while True:
                with suppress(LoopBlocked):
                    block_on(home.claim(), session.execute(), session.watch_loop)
                    break
        return _announced(session)

    async def arun(
        self,
        agent: Any,
        dataset: Iterable[Case],
        trials: int = 10,
        *,
        log: str | os.PathLike[str] | None = None,
        resume: bool = False,
        allow_changed: bool = False,
        until: Gate | None = None,
        budget: Budget | None = None,
        progress: bool | None = None,
    ) -> Results:
        """The same as ``run``, for async code."""
        session = self._session(agent, dataset, RunOptions(trials, log, resume, allow_changed, until, budget, progress))
        loop = session.agent._home.claim(asyncio.get_running_loop())
        await run_on(loop, session.inspect_agent())
        with session.running():
            await run_on(loop, session.execute())
        return _announced(session)

    def _session(self, agent: Any, dataset: Iterable[Case], options: RunOptions) -> Session:
        bound = find_adapter(agent)()
        cases = (
            dataset if isinstance(dataset, Dataset) else Dataset([dataset] if isinstance(dataset, Case) else dataset)
        )
        if not cases:
            raise UsageError("The dataset has no cases. Add at least one, such as Case(input=..., expected=...).")
        options = replace(options, trials=require_whole("trials", options.trials, 1))
        if options.trials * len(cases) > MAX_TRIALS:
            raise UsageError(
                f"{options.trials:,} trials of {len(cases):,} cases is over the limit of {MAX_TRIALS:,} trials in one "
                "run. Ask for fewer: `trials` is for each case."
            )
        if options.resume and options.log is None:
            raise UsageError("resume=True (--resume) needs the log to resume: pass log= (--log).")
        if not isinstance(options.until, Gate | None):
            raise UsageError("until= takes a gate, such as Gate(success_rate=0.9).")
        if not isinstance(options.budget, Budget | None):
            raise UsageError("budget= takes a budget, such as Budget(usd=5) or Budget(tokens=1_000_000).")
        return Session(self, bound, cases, options)


def _announced(session: Session) -> Results:
    """Warn from the caller's own line, of what the adapter has not warned of already."""
    results = session.results
    messages = [note for note in results.notes if note not in session.agent._notes]
    if not results.complete:
        messages.append(f"The run stopped after {results['total']} of {results.planned} trials: {results.stop_reason}.")
    for message in messages:
        warnings.warn(printable(message), EntropyWarning, stacklevel=3)
    return results
