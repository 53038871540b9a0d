"""The entry point. The readers are imported only when a file is opened."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from entropy import hookimpl

if TYPE_CHECKING:
    from entropy.sdk import ImportedRun


@hookimpl
def entropy_result_formats() -> list[str]:
    results = ["tau-bench results", "tau2-bench results", "Inspect logs (.eval or .json)"]
    return [*results, "OTLP JSON with GenAI spans", "OpenInference spans", "Langfuse traces", "ATIF trajectories"]


@hookimpl
def entropy_commands() -> list[Any]:
    from ._commands import cases

    return [cases]


@hookimpl
def entropy_open_results(path: Path, scorer: str | None, pass_score: float | None) -> ImportedRun | None:
    from ._opening import open_results
    from ._scores import Grading

    return open_results(path, Grading(scorer, pass_score))
