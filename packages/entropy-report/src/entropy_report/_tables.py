"""Reports for programs and spreadsheets."""

import csv
import io
import json
import re
from dataclasses import asdict
from typing import Any

from entropy import Redactor, Results, UsageError, Verdict

from ._story import Story
from ._text import visible

_COLUMNS = (
    *("case_id", "trial", "status", "passed", "graded", "provider_error", "reason", "behavior", "path", "input"),
    *("output", "error", "latency_ms", "input_tokens", "output_tokens", "cost", "retries"),
)
# How a file is known to be an earlier report, which may be replaced.
CSV_START = ",".join(_COLUMNS[:6])
JSON_START = '{\n  "total": '
_FORMULA = re.compile(r"\t|\s*[=+@＝＋－＠-]")


def to_csv(results: Results) -> str:
    """A row for each trial. An unknown figure is an empty cell, and text that starts like a formula gets a ``'``."""
    if not isinstance(results, Results):
        raise UsageError("A report takes Results. Read a log with Results.load(path).")
    out, redact = io.StringIO(), Redactor().shown
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    behaviors = {
        trial: number
        for name in results.case_info
        for number, behavior in enumerate(results.behaviors(name), 1)
        for trial in behavior.trials
    }
    for trial in results.trials:
        run, graded = trial.run, results.case_info[trial.case_id].graded
        row = (
            *(trial.case_id, trial.index, trial.status, trial.passed, graded, trial.provider_error),
            *(redact(trial.reason), behaviors.get(trial), " > ".join(trial.path), redact(run.input_text)),
            *(redact(run.output_text), run.error and str(run.error), trial.latency_ms, trial.input_tokens),
            *(trial.output_tokens, trial.cost, trial.retries),
        )
        writer.writerow(map(_cell, row))
    return out.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = visible(value)
    return "'" + text if _FORMULA.match(text) else text


def to_json(results: Results, *, baseline: Results | None = None, verdict: Verdict | None = None) -> str:
    """The results mapping, with the same figures for each case, the verdict, divergences and any comparison."""
    story = Story(results, baseline, verdict)
    document = {
        **results,
        "entropy_at_ceiling": results.entropy_at_ceiling,
        "agent": results.agent_name,
        "seed": results.seed,
        "planned": results.planned,
        "stop_reason": results.stop_reason,
        "notes": results.notes,
        "verdict": None if story.verdict is None else asdict(story.verdict),
        "comparison": story.comparison and story.comparison.to_dict(),
        "divergences": [
            found.to_dict() | {key: story.redact(getattr(found, key)) for key in ("good_step", "bad_step", "sentence")}
            for found in story.divergences
        ],
        "cases": {
            name: {**case, "entropy_at_ceiling": case.entropy_at_ceiling} for name, case in results.cases.items()
        },
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
