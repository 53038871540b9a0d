"""``entropy failures``."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from entropy import FailureMode, Results, Trial, printable
from entropy.tools import count, percent

from ._codes import FINE
from ._options import FILE, import_options
from ._streams import reserved_stdout

_MOST_CASES = 8


@click.command(short_help="List the ways in which a run fails, the costliest first.")
@click.argument("log", type=FILE)
@click.option("--baseline", type=FILE, metavar="LOG", help="Use its passing trials for cases that have none.")
@import_options
@click.option("--json", "as_json", is_flag=True, help="Print the modes as a JSON list.")
def failures(log: Path, baseline: Path | None, as_json: bool, **reading: Any) -> int:
    """List every failure mode of the run log LOG, with what it costs and an example."""
    with reserved_stdout() as stdout:
        results, earlier = Results.load(log, **reading), Results.load(baseline, **reading) if baseline else None
        modes = results.failure_modes(earlier)
        if as_json:
            click.echo(json.dumps([mode.to_dict() for mode in modes], indent=2), stdout)
            return FINE
        click.echo(results.summary(baseline=earlier).partition("\n\n")[0], stdout)
        for mode in modes:
            click.echo("\n".join(["", *_mode_lines(mode, results)]), stdout)
        click.echo(f"\n{_next_step(modes[0].example, log)}" if modes else "\nThere are no failure modes.", stdout)
        return FINE


def _next_step(example: Trial, log: Path) -> str:
    names = [str(log), example.case_id]
    if any(name.startswith("-") or name != printable(name) for name in names):  # it would not paste as it is shown
        names = ["LOG", "CASE"]
    return f"To read the first example: {shlex.join(['entropy', 'show', *names, '--trial', str(example.index)])}"


def _mode_lines(mode: FailureMode, results: Results) -> Iterator[str]:
    example, reference = mode.example, mode.reference
    cases = ", ".join(printable(name, 40) for name in mode.cases[:_MOST_CASES])
    yield str(mode)
    yield f"  cost       {percent(mode.points)} points of success, in {count(len(mode.trials), 'trial')}"
    yield f"  {count(len(mode.cases), 'case'):<9}  {cases}{', ...' * (len(mode.cases) > _MOST_CASES)}"
    yield f"  example    trial {example.index} of case {printable(example.case_id, 80)}{_place(mode)}"
    if mode.detail != mode.sentence:
        yield f"             {mode.detail}"
    if isinstance(reference, Trial):
        is_own = any(trial is reference for trial in results.cases[reference.case_id].trials)
        yield f"  reference  trial {reference.index}{'' if is_own else ' of the baseline'}, which passed"
    elif reference:
        yield f"  reference  the expected calls: {printable(', '.join(call.name for call in reference), 200)}"
    elif reference is not None:
        yield "  reference  its criteria, which expect no such call"


def _place(mode: FailureMode) -> str:
    step, path = mode.step, mode.example.path
    if step is None:
        return ""
    if step < len(path):
        return f", at step {step + 1} of {len(path)} ({printable(path[step], 60)})"
    return f", which ends after {count(step, 'step')}" if step else ", which calls no tool"
