"""``entropy report`` and ``entropy compare``."""

import json
import sys
from pathlib import Path
from typing import Any

import click

import entropy
from entropy import Results, printable

from ._main import FINE
from ._options import FILE, gate_options, json_option, make_gate
from ._outcome import check_reports, exit_code, write_reports
from ._streams import reserved_stdout

_output_option = click.option(
    "-o", "--output", "paths", type=FILE, multiple=True, help="Write .html, .md, .csv or .json. Repeatable."
)


@click.command(short_help="Summarize a run log, or write a report of it.")
@click.argument("log", type=FILE)
@_output_option
@click.option("--baseline", type=FILE, metavar="LOG", help="Show the comparison with this run log.")
@gate_options
def report(log: Path, paths: tuple[Path, ...], baseline: Path | None, **options: Any) -> int:
    """Print the summary of the run log LOG, and write any reports. Only --min-success can make this fail."""
    with reserved_stdout() as stdout:
        check_reports(paths, {"run log": log, "baseline": baseline})
        gate, results = make_gate(options), Results.load(log)
        earlier = Results.load(baseline) if baseline else None
        comparison = None if earlier is None else entropy.compare(earlier, results)
        verdict = gate.judge(results) if gate else None
        lines = results.summary().split("\n")
        if verdict is not None:  # it takes the place of the one that the run had
            if results.verdict is not None and results.trials:
                del lines[not results.complete]
            lines.insert(not results.complete, f"Gate {verdict.status.upper()}: {printable(verdict.reason)}")
        click.echo("\n".join(lines), stdout)
        if comparison is not None:
            click.echo(f"\n{comparison}", stdout)
        write_reports(paths, results, earlier, verdict)
        return FINE if verdict is None else exit_code(verdict, None, results.complete)


@click.command(short_help="Say whether one run is better or worse than another.")
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE)
@_output_option
@json_option
def compare(baseline: Path, candidate: Path, paths: tuple[Path, ...], as_json: bool) -> int:
    """Compare the run log CANDIDATE with the run log BASELINE. This fails if it is worse."""
    with reserved_stdout() as stdout:
        check_reports(paths, {"baseline": baseline, "candidate": candidate})
        before, after = Results.load(baseline), Results.load(candidate)
        comparison = entropy.compare(before, after)
        if as_json:
            click.echo(json.dumps(comparison.to_dict(), indent=2), stdout)
        click.echo(str(comparison), sys.stderr if as_json else stdout)
        write_reports(paths, after, before)
        return exit_code(None, comparison, before.complete and after.complete)
