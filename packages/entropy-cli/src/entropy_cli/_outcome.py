"""What the commands that judge results have in common: their reports and their exit code."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from entropy import Comparison, Experiment, Results, UsageError, Verdict
from entropy_report import check_report_path, write_report

from ._codes import FAILED, FINE, UNDECIDED
from ._messages import tell


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, also through links, and also if the file does not exist yet."""
    return os.path.realpath(one) == os.path.realpath(other) or (one.exists() and other.exists() and one.samefile(other))


def check_reports(paths: Sequence[Path], inputs: Mapping[str, Path | None]) -> None:
    """Before a run, refuse a report that cannot be written or would replace one of the command's own files.

    Args:
        paths: The reports.
        inputs: The command's own files, each under what a message should call it, such as ``"log"``.

    Raises:
        UsageError: A report is refused.
    """
    for path in paths:
        for role, other in inputs.items():
            if other is not None and same_file(path, other):
                raise UsageError(f"The report {path} would overwrite the {role}. Choose another path.")
        check_report_path(path)


def write_reports(
    paths: Sequence[Path],
    results: Results | Experiment,
    baseline: Results | None = None,
    verdict: Verdict | None = None,
    limits: Mapping[str, Any] | None = None,
) -> None:
    """Write a report to each path, as ``write_report`` does, and say so on standard error.

    Args:
        paths: The files, each in the format of its suffix.
        results: A run or an experiment.
        baseline: An earlier run to compare a run with.
        verdict: A gate's verdict to show.
        limits: The keywords for ``Comparison.verdict``.
    """
    for path in paths:
        write_report(results, path, baseline=baseline, verdict=verdict, limits=limits)
        tell("Report", str(path))


def comparison_text(comparison: Comparison, limits: Mapping[str, Any]) -> str:
    """A comparison's summary, and its verdict.

    Args:
        comparison: The comparison.
        limits: The keywords for ``Comparison.verdict``.
    """
    verdict = comparison.verdict(**limits)
    return f"{comparison}\n\nComparison {verdict.status.upper()}: {verdict.reason}"


def was_measured(results: Results) -> bool:
    """Whether a run is complete, and some trial of it is decided.

    Args:
        results: The run, or one variant of an experiment.
    """
    return results.complete and results["undecided"] < results["total"]


def exit_code(verdict: Verdict | None, comparison: Comparison | None, complete: bool, **limits: Any) -> int:
    """The exit code. A failure that is established stands, even if the run was cut short; a pass needs all of it.

    Args:
        verdict: That of a gate, if there was one.
        comparison: That with a baseline, if there was one.
        complete: Whether the run is complete.
        **limits: Those for ``Comparison.verdict``.
    """
    verdicts = [verdict, None if comparison is None else comparison.verdict(**limits)]
    statuses = {found.status for found in verdicts if found is not None}
    return FAILED if "fail" in statuses else FINE if complete and "inconclusive" not in statuses else UNDECIDED
