"""What the commands share: their flags, and the trials that their arguments name."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from entropy import Results, Trial, UsageError
from entropy.sdk import brief

from ._recorded import require_replayable, was_cut_short


def unlisted(*names: str) -> Callable[[click.Command], click.Command]:
    """Keep out of a command's help those flags of a suite that it ignores or refuses."""

    def hide(command: click.Command) -> click.Command:
        for option in command.params:
            if isinstance(option, click.Option) and option.name in names:
                option.hidden = True
        return command

    return hide


def logged_trials(results: Results, log: Path, case_ids: Sequence[str], index: int | None) -> list[Trial]:
    if not results.trials:
        raise UsageError(f"{log} holds no trials.")
    for case_id in case_ids:
        if case_id not in results.cases:
            known = ", ".join(map(brief, list(results.cases)[:5])) + (", ..." if len(results.cases) > 5 else "")
            raise UsageError(f"{log} has no trial of case {brief(case_id)}. Its cases are {known}.")
    trials = [trial for trial in results.trials if not case_ids or trial.case_id in case_ids]
    chosen = [trial for trial in trials if index in (None, trial.index)]
    if not chosen:
        raise UsageError(f"That case has no trial {index} in {log}. Its last is {trials[-1].index}.")
    return chosen


def chosen_trial(log: Path, case_id: str, index: int | None) -> Trial:
    logged = logged_trials(Results.load(log), log, [case_id], index)
    trial = _typical_failure(logged) if index is None else logged[0]
    require_replayable([trial])
    return trial


def _typical_failure(trials: Sequence[Trial]) -> Trial:
    """A trial that failed the commonest criterion by the commonest path. Timeouts are chosen last."""
    failed = [trial for trial in trials if not (trial.passed or trial.undecided)]
    if not failed:
        raise UsageError(f"No trial of case {brief(trials[0].case_id)} failed, so there is nothing to explain or fix.")
    criteria = Counter(trial.criterion for trial in failed)
    paths = Counter((trial.criterion, trial.path) for trial in failed)
    return max(
        failed,
        key=lambda one: (
            bool(one.exchanges),
            not was_cut_short(one),
            criteria[one.criterion],
            paths[one.criterion, one.path],
        ),
    )
