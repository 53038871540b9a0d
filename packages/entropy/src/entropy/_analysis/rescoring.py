"""Grade finished trials by new criteria."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from entropy_core.adapters.recording import marked_tools
from entropy_core.cases import Case, forbidden_names
from entropy_core.errors import UsageError
from entropy_core.grading.criteria import as_checks, has_criteria
from entropy_core.grading.grade import Grade, Grading
from entropy_core.grading.matcher import Matcher
from entropy_core.grading.tools import bare_name
from entropy_core.records.run import one_turn
from entropy_core.runtime.current import TrialContext, active_trial
from entropy_core.runtime.loops import background_loop, block_on
from entropy_core.text.values import brief
from entropy_core.trials.trial import Trial
from entropy_core.trials.visibility import is_unseen, judged

from .._dataset.dataset import Dataset
from .._fingerprints.cases import case_infos
from .._results.case_changes import input_changed
from .._results.data import ResultsData

OLD_GRADES = (
    "Some trials are from a version 1 log, and grading has been mended since, so old and new trials may not be graded "
    "alike. Use results.rescore(dataset) to grade them all by today's rules."
)
_Results = TypeVar("_Results", bound=ResultsData)


def rescore(results: _Results, dataset: Iterable[Case]) -> _Results:
    cases = {case.id: case for case in Dataset(dataset)}
    described = {info.id: info for info in case_infos(cases.values())}
    infos = []
    for old in results.case_info.values():
        if old.id not in cases:
            raise UsageError(
                f"The dataset has no case {brief(old.id)}, so its trials cannot be graded. Keep each case's input, "
                "or its id, as it was."
            )
        infos.append(described[old.id])
        if input_changed(old, infos[-1]):
            raise UsageError(f"The input of case {brief(old.id)} has changed, so its answers are stale. Run it again.")
    for trial in results.trials:
        if trial.facts.error_kind is None:
            _require_evidence(cases[trial.case_id], trial)

    async def regrade() -> list[Trial]:
        trials, marked = [], set(map(bare_name, marked_tools()))
        for trial in results.trials:
            if trial.facts.error_kind is None and trial.status not in ("error", "timeout") and not is_unseen(trial):
                context = TrialContext(results.seed or 0, trial.case_id, trial.index)
                context.case = cases[trial.case_id]
                active_trial.set(context)
                names = forbidden_names(context.case)
                watched = names <= marked and trial.listened and trial.facts.forbids != "unknown"
                forbids = ("watched" if watched else "unknown") if names else None
                trial = trial.replace(**(await _grade(context.case, trial))._asdict(), forbids=forbids)
                trial = trial.replace(in_doubt=False) if trial.passed else trial
            trials.append(trial)
        return judged(trials)

    info = replace(results.run_info, rescored=True, notes=tuple(note for note in results.notes if note != OLD_GRADES))
    if never_run := len(cases) - len(infos):
        info = replace(
            info, notes=(*info.notes, f"{never_run} of the dataset's cases were never run, and are left out.")
        )
    return results.of(block_on(background_loop(), regrade()), infos, info)


def _require_evidence(case: Case, trial: Trial) -> None:
    """Refuse criteria that would look at something which is gone."""
    lossy = trial.facts.lossy
    for criteria in (case, *case.turns) if lossy or case.setup else ():
        checks = [*as_checks(criteria.check), *as_checks(criteria.check_run)]
        if case.setup and not all(isinstance(check, Matcher) for check in checks):
            raise UsageError(
                f"The checks of case {brief(case.id)} may read the state from its setup, which is gone. Run it again."
            )
        tools = (*(criteria.expected_tools or ()), *(criteria.forbidden_tools or ()))
        if tools and "tools" in lossy:
            raise UsageError(
                f"The trace of trial {trial.index} of case {brief(case.id)} holds no calls, so its tools cannot be "
                "graded. Export the traces with their spans or observations, or leave the case out."
            )
        needed = {
            "output": criteria.expected is not None or criteria.one_of or checks,
            "arguments": criteria.check_run or any(not isinstance(t, str) for t in tools),
            "other": criteria.check_run,
        }
        if lost := [part for part in lossy if needed.get(part)]:
            what = {"output": "the output", "arguments": "a tool's arguments", "other": "part of the trace"}[lost[0]]
            raise UsageError(
                f"In trial {trial.index} of case {brief(case.id)}, {what} was logged lossily (an object, an array or "
                "a redacted key), so new criteria would not see what the agent gave. Run the case again."
            )


async def _grade(case: Case, trial: Trial) -> Grade:
    run = trial.run
    if any(has_criteria(turn) for turn in case.turns) and len(run.turn_outputs) < len(case.turns):
        raise UsageError(f"The trials of case {brief(case.id)} hold no answers by turn, so its turns cannot be graded.")
    grading = Grading()
    for number, turn in enumerate(case.turns):
        if has_criteria(turn):
            await grading.apply(turn, one_turn(run, number), number)
    await grading.apply(case, run)
    return grading.grade()
