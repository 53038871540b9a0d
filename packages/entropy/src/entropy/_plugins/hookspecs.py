"""The hooks that a module in the entry-point group ``entropy`` may implement with ``@entropy.hookimpl``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from .._engine.executor import Executor
    from .._results.results import Results
    from .._results.trial import Trial
    from .factory import Adapter

hookspec = pluggy.HookspecMarker("entropy")
hookimpl = pluggy.HookimplMarker("entropy")


@hookspec
def entropy_adapters() -> list[Adapter]:
    """Give adapters, each with a ``name``. Import no framework here."""
    raise NotImplementedError


@hookspec
def entropy_executors() -> list[Executor]:
    """Give executors, each with the ``name`` that ``Suite(executor=...)`` finds it by."""
    raise NotImplementedError


@hookspec
def entropy_trial_finished(trial: Trial, agent_name: str) -> None:
    """See each trial as it ends. This runs on the suite's event loop, so be quick."""


@hookspec
def entropy_results_html(results: Results) -> str | None:
    """Give the HTML that a notebook shows for results."""
