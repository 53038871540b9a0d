"""Try several fixes from the step at which a trial went wrong."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from entropy import Budget, Case, Dataset, EntropyWarning, Experiment, Results, Suite, Trial, UsageError
from entropy.sdk import TrialContext, brief, find_adapter, intercepted
from entropy.tools import Evidence, Keeper, Recording, first_wrong_call, fresh_seed

from ._recorded import checked_call, require_replayable
from ._running import suite_for

CHECK_COMMAND = "entropy check LOG AGENT CASES"
_NOTE = "These are forks of"


def try_fixes(
    variants: Mapping[str, Any],
    dataset: Iterable[Case],
    trial: Trial,
    at: int | None = None,
    trials: int = 100,
    suite: Suite | None = None,
    *,
    log: str | os.PathLike[str] | None = None,
    budget: Budget | None = None,
    progress: bool | None = None,
) -> Experiment:
    """Run several agents from one step of a failing trial, to see which gets past it.

    The trial's first replies are kept although a variant's prompt, model or tools differ, so only the rest is paid
    for. That screens fixes. It is no estimate of a success rate: ``check`` the fix that leads.

    Args:
        variants: Two or more agents, by name. The others are compared with the first, which is usually today's.
        dataset: Cases that include the trial's.
        trial: The recorded trial.
        at: How many of its replies to keep. By default, those before the call at which it leaves its case's
            ``expected_tools``, or the nearest passing trial of its run. With neither to go by, none is kept.
        trials: The trials of each variant.
        suite: How to run them.
        log: A folder to hold a run log for each variant.
        budget: A limit on what all the variants spend together.
        progress: Whether to show a progress bar. By default, one is shown in a terminal or a notebook.

    Returns:
        An ``Experiment``. Print it for a table. Only live calls count in its tokens, cost and latency.

    Raises:
        UsageError: The trial has no recorded replies or fewer than ``at``, the dataset lacks its case, or a variant
            speaks another API than the trial did.

    Example:
        >>> fixed = agent  # with your change
        >>> print(try_fixes({"now": agent, "fix": fixed}, cases, failed, trials=20))
    """
    if not isinstance(variants, Mapping):
        raise UsageError('The fixes to try are agents by name, such as {"now": agent, "fix": other}.')
    require_replayable([trial])
    cases = Dataset([dataset] if isinstance(dataset, Case) else dataset).select(ids=[trial.case_id])
    # Marked as chosen by a failure, so that no check or comparison takes these trials for a whole run.
    cases = Results([trial.replace(status="failed")]).failed_cases(cases)
    recording, runs, unguided = Recording(trial), suite_for([trial], suite, ()), False
    if at is None:
        at = first_wrong_call(trial, cases[0])
        unguided = at is None
    at = checked_call(recording, 0 if at is None else at)
    make = partial(_keeper, recording, Evidence([], runs.varies), at)
    review = partial(_note, trial, at, unguided)
    agents = {name: intercepted(find_adapter(agent)(), make, review=review) for name, agent in variants.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", re.escape(_NOTE), EntropyWarning)
        return runs.experiment(agents, cases, trials, log=log, budget=budget, progress=progress)


def _keeper(recording: Recording, evidence: Evidence, at: int, trial: TrialContext) -> Keeper:
    return Keeper(recording, trial, evidence, at, fresh_seed("try", trial.seed, recording.trial.seed))


def _note(trial: Trial, at: int, unguided: bool, _: object) -> list[str]:
    why = " (with no passing trial or expected_tools to show a later one)" * unguided
    return [
        f"{_NOTE} trial {trial.index} of {brief(trial.case_id)}, live from call {at}{why}, so their rates are not "
        f"success rates. To measure a fix: {CHECK_COMMAND}"
    ]
