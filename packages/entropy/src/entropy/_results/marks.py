"""Digests by which one run can tell that another was made from it."""

from collections.abc import Iterable

from entropy_core.text.values import digest
from entropy_core.trials.trial import Trial


def mark_of(trial: Trial) -> str:
    """A digest that identifies this trial, also in a copy of its log, and no trial of another run."""
    return digest(repr((trial.case_id, trial.index, trial.latency_ms)))


def mark_of_case(trials: Iterable[Trial]) -> str:
    return digest(" ".join(map(mark_of, trials)))
