"""The agent and the cases that a command's arguments name."""

import inspect
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

import entropy
from entropy import BaseAdapter, Case, Dataset, EntropyWarning, Results, UsageError
from entropy.tools import import_named, spelling_settings

from ._endpoints import bind_url, is_url, require_a_url_for_its_flags
from ._options import FILE, together

_IN_PYTHON = re.compile(r"(?:.+\.py|[\w.]+):[\w.]+")
COLUMNS = {
    "input": "what the agent is sent; repeat it to send a dict",
    "expected": "the expected answer",
    "one_of": "several right answers",
    "id": "the case's id",
    "tags": "tags",
    "context": "one value of the context, under the column's name; repeatable",
    "metadata": "one value of the metadata, under the column's name; repeatable",
    "turns": "a conversation's turns",
    "expected_tools": "the tools that must be called",
    "forbidden_tools": "the tools that must not be called",
    "contains": "text that the answer must contain",
    "excludes": "text that the answer must not contain",
    "matches": "a regular expression for the answer",
    "close_to": "a number for the answer",
    "tolerance": "that number's tolerance",
    "json_subset": "JSON that the answer must include",
}

cases_options = together(
    *(
        click.option(f"--{name.replace('_', '-')}", multiple=True, metavar="COLUMN", help=f"The column with {holds}.")
        for name, holds in COLUMNS.items()
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable."),
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="The encoding of CASES."),
    click.option("--delimiter", metavar="CHAR", help="A table's delimiter, if its header does not show it."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in CASES."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, if CASES is a workbook with several."),
)
selection_options = together(
    click.option("--case", "chosen_ids", multiple=True, metavar="ID", help="Run only this case. Repeatable."),
    click.option(
        "--tag", "chosen_tags", multiple=True, metavar="TAG", help="Run only cases with this tag. Repeatable."
    ),
    click.option("--failed", type=FILE, metavar="LOG", help="Run only cases that did not always pass in this run log."),
)


def load_agent(target: str, options: Mapping[str, Any] | None = None) -> BaseAdapter:
    """Bind the agent that an ``AGENT`` argument names.

    Args:
        target: ``module:name``, ``file.py:name`` or a URL.
        options: The command's keyword arguments. Those of ``endpoint_options`` say how a URL is called.

    Raises:
        UsageError: If it cannot be imported, no adapter knows it, or it does not fit the options.
    """
    require_a_url_for_its_flags([target], options or {})
    if is_url(target):
        return bind_url(target, options or {})
    with _users_code():
        return entropy.from_import(target)


def load_cases(source: str | os.PathLike[str], options: Mapping[str, Any]) -> Dataset:
    """Load the cases that a ``CASES`` argument names.

    Args:
        source: A file of cases, or ``module:name`` or ``file.py:name`` for cases, or a function that gives them.
        options: The command's keyword arguments. Those of ``cases_options`` say how a file is read, and those of
            ``selection_options`` choose among the cases. The command need have neither.

    Raises:
        UsageError: If the cases cannot be read, or a choice matches none of them.
    """
    source, reading = os.fspath(source), _reading(options)
    if source.endswith(".py"):
        raise UsageError(f"Name the cases in {source} after a colon, as in {source}:cases.")
    if os.path.exists(source) or not _IN_PYTHON.fullmatch(source):
        dataset = Dataset.load(source, **reading)
    elif reading:
        flag = "--" + next(iter(reading)).replace("_", "-")
        raise UsageError(f"{flag} says how to read a file of cases, and {source} is Python. Leave it out.")
    else:
        dataset = _import_cases(source)
    if options.get("chosen_ids") or options.get("chosen_tags"):
        dataset = dataset.select(options["chosen_ids"] or None, options["chosen_tags"] or None)
    return _failed_in(options["failed"], dataset) if options.get("failed") else dataset


def _reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for ``Dataset.load`` that the flags set."""
    plain = ("ignore", "delimiter", "decimal", "sheet")
    chosen = {name: options[name] for name in plain if options.get(name) not in (None, ())}
    if options.get("encoding", "utf-8") != "utf-8":
        chosen["encoding"] = options["encoding"]
    for name in COLUMNS:
        if columns := options.get(name):
            gathered = len(columns) > 1 or name in ("context", "metadata")  # each such column is one key
            chosen[name] = list(columns) if gathered else columns[0]
    return chosen


def _import_cases(target: str) -> Dataset:
    with _users_code():
        cases = import_named(target, "cases")
        try:
            cases = cases() if inspect.isfunction(cases) else cases
            cases = list(cases) if isinstance(cases, Iterator) else cases
        except Exception as error:
            raise UsageError(f"Calling {target} raised {type(error).__name__}: {error}") from error
        if not isinstance(cases, Case | Iterable) or isinstance(cases, str | Mapping):
            raise UsageError(f"{target} is a {type(cases).__name__}. Name a Dataset or a list of cases.")
        return Dataset([cases] if isinstance(cases, Case) else cases)


def _users_code() -> AbstractContextManager[None]:
    """Run the user's module inside. Errors from its own calls then name Python keywords, and not flags."""
    return spelling_settings(None)


def _failed_in(log: Path, dataset: Dataset) -> Dataset:
    results = Results.load(log)
    failed, chosen = {trial.case_id for trial in results.trials if not trial.passed}, results.failed_cases(dataset)
    if not chosen:
        cause = f"none of the cases that failed in {log} is among these" if failed else f"no trial failed in {log}"
        raise UsageError(f"--failed chooses nothing: {cause}.")
    if len(chosen) < len(failed):
        warnings.warn(
            f"Of the {len(failed):,} cases that failed in {log}, only {len(chosen):,} can be found among these.",
            EntropyWarning,
            stacklevel=2,
        )
    return chosen
