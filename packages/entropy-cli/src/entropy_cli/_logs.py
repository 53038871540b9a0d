"""``entropy report`` and ``entropy compare``."""

import json
import sys
from pathlib import Path
from typing import Any

import click

import entropy
from entropy import Results, printable
from entropy.tools import holds_experiment

from ._codes import FINE
from ._experiment import report_experiment
from ._options import (
    FILE,
    gate_options,
    import_options,
    json_option,
    make_gate,
    make_rules,
    verdict_options,
)
from ._outcome import check_reports, comparison_text, exit_code, write_reports
from ._streams import reserved_stdout

_output_option = click.option(
    "-o", "--output", "paths", type=FILE, multiple=True, help="Write .html, .md, .csv or .json. Repeatable."
)


@click.command(short_help="Summarize a run log, or write a report of it.")
@click.argument("log", type=FILE)
@_output_option
@click.option("--baseline", type=FILE, metavar="LOG", help="Show the comparison with this run log.")
@gate_options
@verdict_options
@import_options
def report(log: Path, paths: tuple[Path, ...], baseline: Path | None, **options: Any) -> int:
    """Print the summary of LOG, a run log, an experiment's folder or traces, and write any reports.

    Only --min-success can make this fail.
    """
    if holds_experiment(log):
        return report_experiment(log, paths, options | {"baseline": baseline})
    with reserved_stdout() as stdout:
        check_reports(paths, {"run log": log, "baseline": baseline})
        results, earlier = _load(log, options), _load(baseline, options) if baseline else None
        gate, limits = make_gate(options, earlier), make_rules(options)
        comparison = None if earlier is None else entropy.compare(earlier, results)
        verdict = gate.judge(results) if gate else None
        lines = results.summary(baseline=earlier, log=str(log)).split("\n")
        if verdict is not None:  # it takes the place of the one that the run had
            if results.verdict is not None and results.trials:
                del lines[not results.complete]
            lines.insert(not results.complete, f"Gate {verdict.status.upper()}: {printable(verdict.reason)}")
        click.echo("\n".join(lines), stdout)
        if comparison is not None:
            click.echo(f"\n{comparison_text(comparison, limits)}", stdout)
        write_reports(paths, results, earlier, verdict, limits)
        return FINE if verdict is None else exit_code(verdict, None, results.complete)


@click.command(short_help="Say whether one run is better or worse than another.")
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE)
@_output_option
@click.option("--case", "ids", multiple=True, metavar="ID", help="Compare only this case. Repeatable.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Compare only cases with this tag. Repeatable.")
@verdict_options
@import_options
@json_option
def compare(baseline: Path, candidate: Path, paths: tuple[Path, ...], as_json: bool, **options: Any) -> int:
    """Compare the run log CANDIDATE with the run log BASELINE. This passes only if it is shown no worse."""
    with reserved_stdout() as stdout:
        check_reports(paths, {"baseline": baseline, "candidate": candidate})
        limits = make_rules(options)
        before, after = _load(baseline, options), _load(candidate, options)
        if options["ids"] or options["tags"]:
            after = after.select(options["ids"] or None, options["tags"] or None)
        comparison = entropy.compare(before, after)
        if as_json:
            click.echo(json.dumps(comparison.to_dict(), indent=2), stdout)
        click.echo(comparison_text(comparison, limits), sys.stderr if as_json else stdout)
        write_reports(paths, after, before, limits=limits)
        return exit_code(None, comparison, comparison.complete, **limits)


def _load(path: Path, options: dict[str, Any]) -> Results:
    return Results.load(path, scorer=options["scorer"], pass_score=options["pass_score"])
