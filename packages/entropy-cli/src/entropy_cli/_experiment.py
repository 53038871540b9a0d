"""``entropy run --variant``, and ``entropy report`` on the folder that it leaves."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from entropy import Experiment, UsageError

from ._codes import FAILED, FINE, UNDECIDED
from ._endpoints import is_url, require_a_url_for_its_flags
from ._loading import load_agent, load_cases
from ._messages import drop_shown, held_warnings
from ._options import make_budget, make_limits, make_suite, together
from ._outcome import check_reports, was_measured, write_reports
from ._streams import reserved_stdout

_FOR_ONE_RUN = ("baseline", "min_success", "confidence", "case_floor")

experiment_options = together(
    click.option(
        "--variant",
        "variants",
        multiple=True,
        metavar="NAME=AGENT",
        help="One agent of an experiment; the first is the baseline. --log is then a folder. Repeatable.",
    ),
)


def run_experiment(
    first: str | None, cases: Path, log: Path | None, reports: Sequence[Path], as_json: bool, options: Mapping[str, Any]
) -> int:
    """``first`` is the command's AGENT, if it had one."""
    with reserved_stdout() as stdout:
        _refuse_flags_for_one_run(options)
        reports = [path.absolute() for path in reports]
        check_reports(reports, {"folder of logs": log, "dataset": cases})
        targets, limits = variant_targets(options["variants"], first), make_limits(options)
        suite, budget = make_suite(options), make_budget(options)
        log = log and log.absolute()  # the user's modules may change the current folder
        dataset = load_cases(cases, options)
        require_a_url_for_its_flags(targets.values(), options)
        agents = {name: load_agent(target, options if is_url(target) else None) for name, target in targets.items()}
        chosen = {name: options[name] for name in ("margin", "quarantine", "resume", "allow_changed", "label")}

        interrupted = False
        with held_warnings() as held:
            try:
                experiment = suite.experiment(agents, dataset, options["trials"], log=log, budget=budget, **chosen)
            except KeyboardInterrupt as error:
                if not hasattr(error, "results"):
                    raise
                experiment, interrupted = error.results, True
            experiment = experiment.with_limits(**limits)
            summary = experiment.summary()
            drop_shown(held, summary, "The experiment is incomplete")

        if as_json:
            click.echo(json.dumps(experiment.to_dict(), indent=2), stdout)
        if not interrupted:  # the core has printed it
            click.echo(summary, sys.stderr if as_json else stdout)
        write_reports(reports, experiment, limits=limits)
        return UNDECIDED if interrupted else _exit_code(experiment)


def report_experiment(folder: Path, reports: Sequence[Path], options: Mapping[str, Any]) -> int:
    with reserved_stdout() as stdout:
        _refuse_flags_for_one_run(options)
        if options["margin"] is not None or options["quarantine"]:
            raise UsageError("An experiment keeps its own --margin and --quarantine. For others, use entropy compare.")
        check_reports(reports, {})
        experiment = Experiment.load(folder).with_limits(**(limits := make_limits(options)))
        click.echo(experiment.summary(), stdout)
        write_reports(reports, experiment, limits=limits)
        return FINE


def _refuse_flags_for_one_run(options: Mapping[str, Any]) -> None:
    for name in _FOR_ONE_RUN:
        if options.get(name) is not None:
            raise UsageError(
                f"--{name.replace('_', '-')} is for a single run, and this is an experiment, whose first variant is "
                "the baseline. To use it on one variant, give that variant's log to entropy report."
            )


def variant_targets(given: Sequence[str], first: str | None = None) -> dict[str, str]:
    """What ``load_agent`` takes for each of two or more variants, by name.

    Args:
        given: The values of ``--variant``, each as ``NAME=AGENT``.
        first: An agent with no name, to put before them.
    """
    # A URL may hold a key, so it is neither a name nor quoted.
    targets = {} if first is None else {load_agent(first).name if is_url(first) else first: first}
    for text in given:
        name, _, target = text.partition("=")
        if is_url(name):
            raise UsageError("A --variant that is a URL needs a name too, as in new=http://localhost:8000/ask.")
        if not (name.strip() and target):
            raise UsageError(f"--variant {text!r} is not NAME=AGENT, such as new=app.py:agent.")
        if name in targets:
            raise UsageError(f"Two variants are called {name!r}. Give each a name of its own.")
        targets[name] = target
    if len(targets) < 2:
        raise UsageError("An experiment needs two or more agents. Add another --variant NAME=AGENT.")
    return targets


def _exit_code(experiment: Experiment) -> int:
    """With no margin and no limit there is no verdict, and a variant that loses is no fault."""
    verdicts = experiment.verdicts.values()
    if "worse" in verdicts:
        return FAILED
    return FINE if all(map(was_measured, experiment.values())) and "inconclusive" not in verdicts else UNDECIDED
