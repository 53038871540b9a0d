"""``entropy cases``."""

import json
import shlex
from pathlib import Path
from typing import Any

import click

import entropy_cli as cli
from entropy import Case, Results, UsageError, printable
from entropy.tools import count

from ._drafting import draft_cases, evidence


@click.command(short_help="Draft a dataset from traces.")
@click.argument("traces", type=cli.FILE)
@click.option("-o", "--output", type=cli.FILE, default="cases.jsonl", show_default=True, help="A new .jsonl file.")
@cli.import_options
def cases(traces: Path, output: Path, **reading: Any) -> int:
    """Write a case for each distinct input or conversation in TRACES, a file or a folder.

    Each expects the tool calls that all of its traces agree on. That is what the agent did, so review them.
    """
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise UsageError(f"The cases are written as JSON Lines, so the name of {output} must end in .jsonl.")
    results = Results.load(traces, **reading)
    drafts = draft_cases(results)
    text = "".join(json.dumps(_row(case), ensure_ascii=False) + "\n" for case in drafts)
    try:
        with output.open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{output} exists, and is never overwritten. Name a new file with -o.") from None
    trials = {case.id: results.cases[case.id].trials for case in drafts}
    cautions = {
        "Cases that rest on one trace, and so keep arguments that may vary": sum(
            case.graded and len(evidence(trials[case.id])) == 1 for case in drafts
        ),
        "Cases with no agreed call, which pass on any answer until you add a criterion": sum(
            not case.graded for case in drafts
        ),
        "Cases in whose input a secret was masked": sum("masked" in case.tags for case in drafts),
        "Cases left out, since their input was not recorded": len(results.cases) - len(drafts),
    }
    lines = [
        f"Wrote {count(len(drafts), 'draft case')} to {output}, from {count(sum(map(len, trials.values())), 'trial')}.",
        "Review them: they say what the agent did, which may not be what it should do.",
        *(f"{caution}: {number:,}." for caution, number in cautions.items() if number),
        *results.notes,
        f"Next: entropy run AGENT {shlex.quote(str(output))}",
    ]
    click.echo("\n".join(map(printable, lines)))
    return cli.FINE


def _row(case: Case) -> dict[str, Any]:
    turns = [turn.input if isinstance(turn.input, str) else {"input": turn.input} for turn in case.turns]
    tools = [t if isinstance(t, str) else {"name": t[0], "arguments": t[1]} for t in case.expected_tools or ()]
    sent = {"turns": turns} if turns else {"input": case.input}
    return {"id": case.id, **sent, **({"expected_tools": tools} if tools else {}), "tags": case.tags}
