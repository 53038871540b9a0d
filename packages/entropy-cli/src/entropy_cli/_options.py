"""Options that come in groups, and the objects that they stand for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from entropy import Dataset, Gate, Price, UsageError

_Command = TypeVar("_Command", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)  # the core has the better message for a file that it cannot read
COLUMNS = {
    "input": "what the agent is sent; repeat it to send a dict",
    "expected": "the expected answer",
    "id": "the case's id",
    "tags": "tags",
    "context": "one value of the context, under the column's name; repeatable",
    "turns": "a conversation's turns",
    "expected_tools": "the tools that must be called",
    "contains": "text that the answer must contain",
    "matches": "a regular expression for the answer",
    "close_to": "a number for the answer",
    "tolerance": "that number's tolerance",
    "json_subset": "JSON that the answer must include",
}


def _together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def add(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


gate_options = _together(
    click.option("--min-success", type=float, metavar="RATE", help="Gate on this success rate, such as 0.9."),
    click.option("--confidence", type=float, metavar="LEVEL", help="The gate's confidence.  [default: 0.95]"),
    click.option("--case-floor", type=float, metavar="RATE", help="A lower rate that the gate asks of every case."),
    click.option("--allow-ungraded", is_flag=True, help="Let the gate judge ungraded cases, by errors alone."),
)
dataset_options = _together(
    *(
        click.option(f"--{name.replace('_', '-')}", multiple=True, metavar="COLUMN", help=f"The column with {holds}.")
        for name, holds in COLUMNS.items()
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable."),
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="The encoding of CASES."),
    click.option("--delimiter", metavar="CHAR", help="A table's delimiter, if its header does not show it."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in CASES."),
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON alone on standard output, and the summary on standard error."
)


def make_gate(options: dict[str, Any]) -> Gate | None:
    rate, confidence, floor = options["min_success"], options["confidence"], options["case_floor"]
    if rate is None:
        if confidence is not None or floor is not None:
            raise UsageError("--confidence and --case-floor are settings of the gate. Add --min-success.")
        return None
    confidence = 0.95 if confidence is None else confidence
    return Gate(rate, confidence, case_floor=floor, allow_ungraded=options["allow_ungraded"])


def load_dataset(path: Path, options: dict[str, Any]) -> Dataset:
    chosen: dict[str, Any] = {name: options[name] for name in ("ignore", "encoding", "delimiter", "decimal")}
    for name in COLUMNS:
        if columns := options[name]:
            gathered = len(columns) > 1 or name == "context"  # each --context column is one key of the context
            chosen[name] = list(columns) if gathered else columns[0]
    return Dataset.load(path, **chosen)


def parse_prices(given: Sequence[str]) -> dict[str, Price]:
    prices = {}
    for text in given:
        model, _, amounts = text.rpartition("=")
        try:
            numbers = [float(amount) for amount in amounts.split(",")]
        except ValueError:
            numbers = []
        if not (model and 2 <= len(numbers) <= 4):
            raise UsageError(f"--price {text!r} is not MODEL=INPUT,OUTPUT in dollars a million tokens: gpt-4o=2.5,10.")
        prices[model] = Price(*numbers)
    return prices
