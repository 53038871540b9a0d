"""A table of plain text, which HTML and Markdown each draw in their way."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")


class Link(NamedTuple):
    """Where a cell leads in the page. Each field is a part of the address, and an empty one is left out."""

    variant: str = ""
    case: str = ""
    tag: str = ""
    mode: str = ""


class Estimate(NamedTuple):
    """A value and its interval."""

    value: float
    low: float
    high: float


class Cell(NamedTuple):
    """``quoted`` text is a user's or an agent's, and any other is a figure of ours. Only the page shows the rest."""

    text: str
    quoted: bool = False
    link: Link | None = None
    rate: Estimate | None = None
    tone: str = ""


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left_out: int = 0


def table(
    heads: Sequence[str], items: Sequence[_Item], row: Callable[[_Item], Sequence[Cell | str]], most: int
) -> Table:
    """A row for each of the first ``most`` items. A cell that is given as text is a figure."""
    rows = [[Cell(cell) if isinstance(cell, str) else cell for cell in row(item)] for item in items[:most]]
    return Table(heads, rows, len(items) - len(rows))
