"""``entropy run``."""

import json
import sys
from pathlib import Path
from typing import Any

import click

import entropy
from entropy import Budget, Executor, Results, Suite, UsageError, printable

from ._main import UNDECIDED
from ._messages import held_warnings, in_cli_words
from ._options import FILE, dataset_options, gate_options, json_option, load_dataset, make_gate, parse_prices
from ._outcome import check_reports, exit_code, same_file, write_reports
from ._streams import reserved_stdout


@click.command(short_help="Run an agent many times on a file of cases.")
@click.argument("agent")
@click.argument("cases", type=FILE)
@click.option("--trials", default=10, show_default=True, help="Trials of each case; with a gate, the most.")
@click.option("--seed", type=int, help="Fixes each trial's seed.")
@click.option("--concurrency", type=int, help="Trials at once.  [default: 16, or 1 if the agent may keep state]")
@click.option("--timeout", default=300.0, show_default=True, metavar="SECONDS", help="The limit for one attempt.")
@click.option("--retries", default=2, show_default=True, help="Retries after a provider's fault.")
@click.option("--trials-per-minute", type=float, metavar="N", help="Start no more trials than this.")
@click.option("--log", type=FILE, help="Append each trial to this run log.")
@click.option("--resume", is_flag=True, help="Run only what the log lacks.")
@click.option("--allow-changed", is_flag=True, help="Resume although the agent, cases or seed have changed.")
@gate_options
@click.option("--report", "reports", type=FILE, multiple=True, help="Write .html, .md, .csv or .json. Repeatable.")
@click.option("--baseline", type=FILE, metavar="LOG", help="Compare with this run log, and fail if worse.")
@json_option
@click.option("--budget-tokens", type=int, metavar="N", help="Stop once this many tokens are spent.")
@click.option("--budget-usd", type=float, metavar="N", help="Stop once this many dollars are spent.")
@click.option("--price", "prices", multiple=True, metavar="MODEL=IN,OUT", help="Dollars a million tokens. Repeatable.")
@click.option("--executor", metavar="NAME", help="Where trials run, such as dask.  [default: local]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster that has this scheduler.")
@dataset_options
def run(agent: str, cases: Path, log: Path | None, reports: tuple[Path, ...], as_json: bool, **options: Any) -> int:
    """Run AGENT (module:name or file.py:name) on each case in the file CASES, many times."""
    with reserved_stdout() as stdout:
        check_reports(reports, {"run log": log, "dataset": cases, "baseline": options["baseline"]})
        for role, path in {"dataset": cases, "baseline": options["baseline"]}.items():
            if log and path and same_file(log, path):
                raise UsageError(f"The run log {log} is also the {role}. Choose another path.")
        baseline = Results.load(options["baseline"]) if options["baseline"] else None
        suite, gate, budget = _suite(options), make_gate(options), _budget(options)
        dataset = load_dataset(cases, options)
        if baseline is not None and not any(case.id in baseline.case_info for case in dataset):
            raise UsageError(f"The baseline {options['baseline']} has none of the cases in {cases}. Name another log.")
        # The agent may change the current folder.
        log, reports = log and log.absolute(), tuple(path.absolute() for path in reports)
        bound = entropy.from_import(agent)

        interrupted = False
        with held_warnings() as held:
            try:
                results = suite.run(
                    bound,
                    dataset,
                    options["trials"],
                    log=log,
                    resume=options["resume"],
                    allow_changed=options["allow_changed"],
                    until=gate,
                    budget=budget,
                )
            except KeyboardInterrupt:
                if suite.results is None:
                    raise
                results, interrupted = suite.results, True
            summary = results.summary()
            for message in list(held):
                if printable(message) in summary or message.startswith("The run stopped after"):
                    del held[message]

        if as_json:
            click.echo(json.dumps(dict(results), indent=2), stdout)
        prose = sys.stderr if as_json else stdout
        if not interrupted:  # the core has printed it
            click.echo(_with_cli_advice(summary, results), prose)
        try:
            comparison = None if baseline is None or interrupted else entropy.compare(baseline, results)
        except UsageError:
            write_reports(reports, results, None)  # the run is paid for
            raise
        if comparison is not None:
            click.echo(f"\n{comparison}", prose)
        write_reports(reports, results, None if comparison is None else baseline)
        return UNDECIDED if interrupted else exit_code(results.verdict, comparison, results.complete)


def _with_cli_advice(summary: str, results: Results) -> str:
    """Reword only the reason for stopping: the rest quotes the agent."""
    reason = printable(results.stop_reason or "")
    return summary.replace(reason, in_cli_words(reason), 1)


def _suite(options: dict[str, Any]) -> Suite:
    return Suite(
        options["seed"],
        concurrency=options["concurrency"],
        timeout=options["timeout"],
        retries=options["retries"],
        trials_per_minute=options["trials_per_minute"],
        prices=parse_prices(options["prices"]),
        executor=_executor(options["executor"], options["scheduler"]),
    )


def _budget(options: dict[str, Any]) -> Budget | None:
    tokens, usd = options["budget_tokens"], options["budget_usd"]
    return None if tokens is None and usd is None else Budget(tokens=tokens, usd=usd)


def _executor(name: str | None, scheduler: str | None) -> str | Executor | None:
    if scheduler is None:
        return name
    if name not in (None, "dask"):
        raise UsageError(f"--scheduler names a Dask cluster, so it cannot go with --executor {name}. Drop one.")
    Suite(executor="dask")  # if the extra is missing, this says how to install it
    from entropy_dask import DaskExecutor

    return DaskExecutor(scheduler)
