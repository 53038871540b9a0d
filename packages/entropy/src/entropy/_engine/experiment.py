"""One run of an experiment: a session for each variant, with one plan for them all."""

from __future__ import annotations

import asyncio
import random
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from .._adapters.base import BaseAdapter
from .._advice import setting
from .._checks import require_number
from .._dataset.choice import quarantined_tags
from .._doors import Experiment
from .._errors import LogError, UsageError
from .._identity.values import brief, printable
from .._log.folder import log_paths, read_folder_runs
from .._plugins.factory import find_adapter
from .._results.trial import Trial
from .._results.wording import listing
from .._runtime.loops import Heartbeat, block_on, run_on, running_loop
from .executor import LocalExecutor, Workers
from .interleaving import Interleaver, Lane
from .progress import someone_is_watching, watch
from .session import LoopBlocked, Session, default_concurrency
from .settings import RunOptions, SuiteSettings, Variant

MAX_VARIANTS = 100
_SECONDS_TO_NOTICE = 2.0  # each variant's runner notices a blocked loop at its own time


class ExperimentSession:
    """It is driven as a ``Session`` is. ``make_session`` checks the options, and gives the session of one agent."""

    results: Experiment

    def __init__(
        self,
        suite: SuiteSettings,
        variants: Mapping[str, Any],
        options: RunOptions,
        margin: float | None,
        quarantine: str | Iterable[str],
        make_session: Callable[[BaseAdapter, RunOptions], Session],
    ) -> None:
        names = _checked_names(variants)
        if margin is not None and (margin := require_number("margin", margin, above=0)) >= 1:
            raise UsageError(f"margin must be below 1, not {margin:g}: write 5 points as 0.05.")
        self._suite, self._options, self._margin, tags = suite, options, margin, quarantined_tags(quarantine)
        agents = {name: find_adapter(agent)() for name, agent in variants.items()}
        self.agent = agents[names[0]]
        paths = {} if options.log is None else log_paths(options.log, names)
        logged_seed = self._check_folder(paths) if paths else None
        seed = next(s for s in (suite.seed, logged_seed, random.SystemRandom().getrandbits(32)) if s is not None)
        # A variant that may keep state may share it with the others, as when it is wrapped to make them.
        self._concurrency = suite.concurrency or min(map(default_concurrency, agents.values()))
        self._sessions: dict[str, Session] = {}
        for name, agent in agents.items():
            variant = Variant(name, names, margin, tags, seed, self._concurrency)
            own = replace(options, log=paths.get(name), variant=variant)
            self._sessions[name] = make_session(agent, own)
        self._blocked_at: float | None = None

    def _check_folder(self, paths: Mapping[str, Path]) -> int | None:
        """Refuse a folder that holds another experiment, and give the seed of the one to resume."""
        folder = next(iter(paths.values())).parent
        if folder.exists() and not folder.is_dir():
            raise LogError(f"An experiment's log is a folder, and {folder} is a file. Choose another path.")
        runs = read_folder_runs(folder)
        for info in runs.values():
            if info.variants and info.variants != tuple(paths):
                raise LogError(
                    f"{folder} holds an experiment on {listing(info.variants)}, not {listing(list(paths))}. "
                    "To resume it, give the same variants in the same order; otherwise choose another folder."
                )
        seeds = {runs[path].seed for path in paths.values() if path in runs}
        if seeds and not self._options.resume:
            raise LogError(
                f"{folder} already holds logs of these variants, and a log is never overwritten. Pass "
                f"{setting('resume', True)} to continue the experiment, or choose another folder."
            )
        if len(seeds) > 1:
            raise LogError(f"The logs in {folder} have different seeds, so they are not of one experiment. Move them.")
        return seeds.pop() if seeds else None

    async def inspect_agent(self) -> None:
        for session in self._sessions.values():
            await run_on(session.agent._home.choose_loop(running_loop()), session.inspect_agent())

    def open_logs(self, stack: ExitStack) -> Iterator[Session]:
        for session in self._sessions.values():  # if one cannot be resumed, no log is changed
            yield from session.open_logs(stack)

    @contextmanager
    def running(self) -> Iterator[None]:
        """However the experiment ends, end its logs and leave what it found in ``results``."""
        sessions = self._sessions.values()
        try:
            with ExitStack() as stack:
                for session in sessions:
                    stack.enter_context(session.running())
                with self._progress():
                    yield
        except BaseException as error:
            if all(hasattr(session, "results") for session in sessions):
                error.results = self._gather()  # type: ignore[attr-defined]
                if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
                    print(f"\n{self.results}\n\n{self._how_to_resume()}", file=sys.stderr)
            raise
        self._gather()

    async def execute(self) -> None:
        options, sessions = self._options, self._sessions.values()
        interleaver = Interleaver(options.trials, self._margin, options.budget, self._suite.trials_per_minute)
        async with AsyncExitStack() as stack:
            lanes = []
            for session in sessions:
                workers = await stack.enter_async_context(session.start_workers(interleaver))
                lanes.append(Lane(session.collector, self._on_its_loop(session.agent, workers), session.judged))
            await interleaver.run(lanes)
        if interleaver.retired:
            raise LoopBlocked
        for session in sessions:
            await session.group_answers()

    def _on_its_loop(self, agent: BaseAdapter, workers: Workers) -> Workers:
        """A variant that was used before may have clients that are bound to another loop than the first one's."""
        if (
            not isinstance(self._suite._executor, LocalExecutor)
            or agent._home.choose_loop(running_loop()) is running_loop()
        ):
            return workers

        async def run(case: int, index: int) -> Trial:
            return await workers.run(case, index)

        return Workers(workers.slots, lambda case, index: run_on(agent._home.choose_loop(), run(case, index)))

    def block_on(self, step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Take a step from sync code. If an agent blocks the loop, take it again on a new one."""
        while True:
            loop, self._blocked_at = self.agent._home.choose_loop(), None
            heartbeats = [Heartbeat(loop) for _ in self._sessions]
            with suppress(LoopBlocked):
                return block_on(loop, step(), partial(self._watch_loop, heartbeats))

    def _watch_loop(self, heartbeats: list[Heartbeat]) -> None:
        """Leave a blocked loop once the variant that blocked it has had time to take the blame."""
        for session, heartbeat in zip(self._sessions.values(), heartbeats, strict=True):
            try:
                session.watch_loop(heartbeat)
            except LoopBlocked:
                self._blocked_at = self._blocked_at or monotonic()
        if self._blocked_at and monotonic() - self._blocked_at > _SECONDS_TO_NOTICE:
            raise LoopBlocked

    @contextmanager
    def _progress(self) -> Iterator[None]:
        options, collectors = self._options, [session.collector for session in self._sessions.values()]
        planned = options.trials * sum(len(collector.by_case) for collector in collectors)
        done = sum(collector.done(options.trials) for collector in collectors)
        shown = someone_is_watching() if options.progress is None else options.progress
        serial = [name for name, session in self._sessions.items() if not session.agent.isolated]
        with watch(done, planned, shown, serial[0] if serial and self._suite.concurrency is None else None) as on_trial:
            for collector in collectors:
                collector.on_trial = on_trial
            yield

    def _gather(self) -> Experiment:
        self.results = Experiment({name: session.results for name, session in self._sessions.items()})
        return self.results

    def warnings(self) -> list[str]:
        """What to warn of at the end. The adapters have warned of their own notes already."""
        sessions, experiment = self._sessions.values(), self.results
        notes = [note for session in sessions for note in session.results.notes if note not in session.agent._notes]
        stopped = [] if experiment.complete else [f"The experiment is incomplete: {experiment.stop_reason}."]
        return [*dict.fromkeys(notes), *stopped]

    def _how_to_resume(self) -> str:
        if self._options.log is None:
            return f"Pass {setting('log')} to make an experiment resumable."
        folder = printable(str(self._options.log))
        return f"To go on, run the same again with {setting('resume', True)}. The logs are in {folder}."


def _checked_names(variants: Mapping[str, Any]) -> tuple[str, ...]:
    if not isinstance(variants, Mapping) or len(variants) < 2:
        raise UsageError('An experiment takes two or more agents by name, such as {"old": agent, "new": other}.')
    if len(variants) > MAX_VARIANTS:
        raise UsageError(f"{len(variants):,} variants is over the limit of {MAX_VARIANTS} in one experiment.")
    for name in variants:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"A variant's name must be text that is not blank, not {brief(name)}.")
    return tuple(variants)
