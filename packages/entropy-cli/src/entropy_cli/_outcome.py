"""What the commands that judge results have in common: their reports and their exit code."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from entropy import Comparison, Results, UsageError, Verdict
from entropy_report import check_report_path, write_report

from ._main import FAILED, FINE, UNDECIDED
from ._messages import tell


def same_file(one: Path, other: Path) -> bool:
    """Also through links, and for a file that is yet to be made."""
    return os.path.realpath(one) == os.path.realpath(other) or (one.exists() and other.exists() and one.samefile(other))


def check_reports(paths: Sequence[Path], inputs: Mapping[str, Path | None]) -> None:
    """Refuse a report that cannot be written, or that would replace one of the command's own ``inputs``."""
    for path in paths:
        for role, other in inputs.items():
            if other is not None and same_file(path, other):
                raise UsageError(f"The report {path} would overwrite the {role}. Choose another path.")
        check_report_path(path)


def write_reports(
    paths: Sequence[Path], results: Results, baseline: Results | None, verdict: Verdict | None = None
) -> None:
    for path in paths:
        write_report(results, path, baseline=baseline, verdict=verdict)
        tell("Report", str(path))


def exit_code(verdict: Verdict | None, comparison: Comparison | None, complete: bool) -> int:
    """A failure that is established stands, even if the run was cut short. A pass needs a complete run."""
    if (verdict is not None and verdict.status == "fail") or (comparison is not None and comparison.status == "worse"):
        return FAILED
    return FINE if complete and (verdict is None or verdict) else UNDECIDED
