"""Run an agent many times."""

from __future__ import annotations

import asyncio
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from .._advice import setting
from .._analysis.gate import Gate
from .._calls.prices import Pricer
from .._checks import require_number, require_whole
from .._dataset.case import Case
from .._dataset.dataset import Dataset
from .._doors import Experiment, Results
from .._errors import EntropyWarning, UsageError
from .._identity.values import brief, printable
from .._plugins.factory import find_adapter
from .._records.run import AgentRun
from .._replaying.tokens import checked_patterns
from .._runtime.loops import run_on
from .._runtime.threads import is_async
from .cost import Budget
from .executor import Executor, find_executor
from .experiment import ExperimentSession
from .session import Session
from .settings import RunOptions, SuiteSettings

MAX_TRIALS = 10_000_000


class Suite(SuiteSettings):
    """The settings by which an agent is run many times. One suite can make any number of runs.

    Args:
        seed: Fixes ``current_trial().seed`` and ``.rng`` for every trial. Without it one is drawn, and kept as
            ``results.seed``. It is never passed to a model.
        concurrency: How many trials run at once. By default it is 16 for adapters that isolate trials and for
            ``from_factory``, and 1 for a plain function or an MCP session, whose state is unknown.
        timeout: The seconds that one attempt of the agent may take. The setup and the checks each get as long again.
            ``None`` sets no limit.
        retries: How often a trial may start again when the provider has failed its first model call, however often
            that was sent. With 0, no call is sent again either.
        trials_per_minute: Spaces the starts of trials evenly. Retries are not counted.
        behavior: A function from an ``AgentRun`` to a key, which replaces the usual definition of a behaviour.
        equivalent: A sync or async function that says whether two answers mean the same, such as
            ``same_meaning(judge)``. Such answers count as one outcome.
        prices: A ``Price`` for each model's name. These go before the list that the ``cost`` extra brings.
        executor: Where trials run: the name of an installed executor, such as ``"dask"``, or an ``Executor``. By
            default they run in this process.
        wire: Whether to watch the HTTP calls that the agent makes to models. Without that, nothing can be replayed, no
            single call is sent again, and a plain function's trace holds only what it records.
        varies: Regular expressions for text that differs from run to run in what the agent sends a model, and that
            does not matter. A replay or a resume takes no change in it for drift.

    Attributes:
        results: The ``Results`` of the last run, also when it was interrupted.

    Raises:
        UsageError: A setting makes no sense, or the executor is not installed.

    Example:
        >>> results = Suite(seed=42, concurrency=4).run(str.upper, [Case("hi", expected="HI")], trials=20)
        >>> results["success_rate"]
        1.0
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
        wire: bool = True,
        varies: str | Iterable[str] = (),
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
        if not isinstance(wire, bool):
            raise UsageError("wire= takes True or False.")
        self.wire, self.varies = wire, checked_patterns(varies)
        self.results = None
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
        label: str | None = None,
    ) -> Results:
        """Run each case many times, as independent trials. This also works inside a running event loop.

        Trials start in rounds over the cases, so a run that is cut short still covers them evenly. An agent's errors
        and timeouts are not raised: they are trials that did not pass.

        Args:
            agent: A framework's agent, a plain function, or an agent that a ``from_*`` helper has bound.
            dataset: The cases, as a ``Dataset`` or any iterable.
            trials: The trials of each case. With ``until``, the most. A run holds at most 10,000,000 in all,
                of at most 1,000,000 cases.
            log: A file to which each trial is added as it ends. It is never overwritten.
            resume: Whether to run only the trials that the log lacks, and mend those that an outage lost. A few
                logged trials are replayed first, tools and all, to show that the agent is unchanged.
                If there is no log, one is started.
            allow_changed: Whether to resume although the agent, the cases or the seed have changed.
            until: A gate that stops the run once it decides. Its decision is ``results.verdict``.
            budget: A limit on tokens or dollars, past which no more trials start.
            progress: Whether to show a progress bar. By default, one is shown in a terminal or a notebook.
            label: A name for the run, which its summary, log and reports show.

        Returns:
            The results. If a budget or a dead provider ended the run early, they are not ``complete``.

        Raises:
            UsageError: An argument makes no sense, or the agent cannot take the cases' inputs.
            AdapterNotFound: No installed adapter knows the agent.
            LogError: The log cannot be written, exists without ``resume``, or is of another agent or other cases.
            KeyboardInterrupt: The run was interrupted. The exception has the trials so far as ``results``.

        Example:
            >>> results = Suite().run(agent, cases, trials=100, until=Gate(0.8), log="run.jsonl", resume=True)
            >>> results.verdict.status
            'pass'
        """
        options = RunOptions(trials, log, resume, allow_changed, until, budget, progress, label)
        session = self._session(agent, dataset, options)
        _drive(session)
        return session.results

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
        label: str | None = None,
    ) -> Results:
        """The same as ``run``, for async code."""
        options = RunOptions(trials, log, resume, allow_changed, until, budget, progress, label)
        session = self._session(agent, dataset, options)
        await _adrive(session)
        return session.results

    def rerun(
        self, agent: Any, dataset: Iterable[Case], trials: Iterable[tuple[str, int]], *, progress: bool | None = None
    ) -> Results:
        """Run only some chosen trials. With the same suite seed, each has the seed that it has in a whole run.

        Args:
            agent: The agent, bound or not.
            dataset: The cases. Those with no chosen trial are left out of the results.
            trials: The case id and the index of each trial.
            progress: Whether to show a progress bar. By default, one is shown in a terminal or a notebook.

        Returns:
            The results of those trials, which keep their ids and indexes.

        Raises:
            UsageError: No trial is chosen, or the dataset lacks the case of one.

        Example:
            >>> Suite(seed=results.seed).rerun(agent, cases, [("refund", 3), ("refund", 17)])
        """
        session = self._rerun(agent, dataset, trials, progress)
        _drive(session)
        return session.results

    async def arerun(
        self, agent: Any, dataset: Iterable[Case], trials: Iterable[tuple[str, int]], *, progress: bool | None = None
    ) -> Results:
        """The same as ``rerun``, for async code."""
        session = self._rerun(agent, dataset, trials, progress)
        await _adrive(session)
        return session.results

    def experiment(
        self,
        variants: Mapping[str, Any],
        dataset: Iterable[Case],
        trials: int = 10,
        *,
        margin: float | None = None,
        quarantine: str | Iterable[str] = (),
        log: str | os.PathLike[str] | None = None,
        resume: bool = False,
        budget: Budget | None = None,
        progress: bool | None = None,
        allow_changed: bool = False,
        label: str | None = None,
    ) -> Experiment:
        """Run several agents on the same cases, in turn and with the same seeds, and compare them.

        Args:
            variants: Two or more agents, by name. The others are compared with the first.
            dataset: The cases.
            trials: The trials of each case for each variant. With a margin, the most.
            margin: The drop in success rate that is acceptable, such as 0.05. A variant then stops once it is shown
                to be worse than the first, or no worse by this much.
            quarantine: A tag, or several. Cases that have one are run and shown, and decide no verdict and no leader.
            log: A folder to hold a run log for each variant.
            resume: Whether to run only what those logs lack.
            budget: A limit on what all the variants spend together.
            progress: Whether to show a progress bar. By default, one is shown in a terminal or a notebook.
            allow_changed: Whether to resume although an agent, the cases or the seed have changed.
            label: A name for the experiment, which each variant's results keep.

        Returns:
            An ``Experiment``. Print it for a table. If it is interrupted, the exception has it as ``results``.

        Raises:
            UsageError: An argument makes no sense.
            LogError: The folder cannot be written, or holds logs that this experiment cannot continue.

        Example:
            >>> experiment = Suite().experiment({"old": agent, "new": other}, cases, trials=500, margin=0.05)
            >>> experiment.verdicts["new"]
            'no_worse'
        """
        options = RunOptions(trials, log, resume, allow_changed, None, budget, progress, label)
        session = self._experiment(variants, dataset, options, margin, quarantine)
        _drive(session)
        return session.results

    async def aexperiment(
        self,
        variants: Mapping[str, Any],
        dataset: Iterable[Case],
        trials: int = 10,
        *,
        margin: float | None = None,
        quarantine: str | Iterable[str] = (),
        log: str | os.PathLike[str] | None = None,
        resume: bool = False,
        budget: Budget | None = None,
        progress: bool | None = None,
        allow_changed: bool = False,
        label: str | None = None,
    ) -> Experiment:
        """The same as ``experiment``, for async code."""
        options = RunOptions(trials, log, resume, allow_changed, None, budget, progress, label)
        session = self._experiment(variants, dataset, options, margin, quarantine)
        await _adrive(session)
        return session.results

    def _rerun(
        self, agent: Any, dataset: Iterable[Case], trials: Iterable[tuple[str, int]], progress: bool | None
    ) -> Session:
        only: dict[tuple[str, int], None] = {}
        for chosen in trials:
            if not (isinstance(chosen, tuple | list) and len(chosen) == 2):
                raise UsageError(
                    f'rerun takes a case id and an index for each trial, as in [("refund", 3)], not {brief(chosen)}.'
                )
            only[chosen[0], require_whole("A trial's index", chosen[1], 0)] = None
        if not only:
            raise UsageError('No trial is chosen. Give a case id and an index for each, as in [("refund", 3)].')
        cases = _as_dataset(dataset).select(ids=list(dict.fromkeys(case_id for case_id, _ in only)))
        return self._session(agent, cases, RunOptions(1, None, False, False, None, None, progress, only=only))

    def _experiment(
        self,
        variants: Mapping[str, Any],
        dataset: Iterable[Case],
        options: RunOptions,
        margin: float | None,
        quarantine: str | Iterable[str],
    ) -> ExperimentSession:
        cases = _as_dataset(dataset)
        return ExperimentSession(
            self, variants, options, margin, quarantine, lambda agent, own: self._session(agent, cases, own)
        )

    def _session(self, agent: Any, dataset: Iterable[Case], options: RunOptions) -> Session:
        bound = find_adapter(agent)()
        cases = _as_dataset(dataset)
        if not cases:
            raise UsageError("The dataset has no cases. Add at least one, such as Case(input=..., expected=...).")
        options = replace(options, trials=require_whole("trials", options.trials, 1))
        if options.trials * len(cases) > MAX_TRIALS:
            raise UsageError(
                f"{options.trials:,} trials of {len(cases):,} cases is over the limit of {MAX_TRIALS:,} trials in one "
                "run. Ask for fewer: `trials` is for each case."
            )
        if options.resume and options.log is None:
            raise UsageError(f"{setting('resume', True)} needs the log to resume: pass {setting('log')}.")
        if not isinstance(options.until, Gate | None):
            raise UsageError("until= takes a gate, such as Gate(success_rate=0.9).")
        if not isinstance(options.budget, Budget | None):
            raise UsageError("budget= takes a budget, such as Budget(usd=5) or Budget(tokens=1_000_000).")
        if not isinstance(options.label, str | None):
            raise UsageError('label= takes text, such as label="prompt v7".')
        return Session(self, bound, cases, options)


def _as_dataset(cases: Iterable[Case]) -> Dataset:
    return cases if isinstance(cases, Dataset) else Dataset([cases] if isinstance(cases, Case) else cases)


def _drive(session: Session | ExperimentSession) -> None:
    session.block_on(session.inspect_agent)
    with ExitStack() as logs:
        for proof in session.open_logs(logs):
            with proof.proving():
                proof.block_on(proof.execute)
        with session.running():
            session.block_on(session.execute)
    _warn(session.warnings())


async def _adrive(session: Session | ExperimentSession) -> None:
    loop = session.agent._home.choose_loop(asyncio.get_running_loop())
    await run_on(loop, session.inspect_agent())
    with ExitStack() as logs:
        for proof in session.open_logs(logs):
            with proof.proving():
                await run_on(proof.agent._home.choose_loop(asyncio.get_running_loop()), proof.execute())
        with session.running():
            await run_on(loop, session.execute())
    _warn(session.warnings())


def _warn(messages: Iterable[str]) -> None:
    """Warn from the caller's own line."""
    for message in messages:
        warnings.warn(printable(message), EntropyWarning, stacklevel=4)
