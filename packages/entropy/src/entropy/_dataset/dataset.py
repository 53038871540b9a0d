"""An ordered collection of cases with distinct ids."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import overload

from .._errors import UsageError
from .case import Case

MAX_CASES = 1_000_000


class Dataset(Sequence[Case]):
    """A sequence of cases. Cases that repeat an input get a suffix on their default id."""

    def __init__(self, cases: Iterable[Case]) -> None:
        if isinstance(cases, str | os.PathLike):
            raise UsageError(f"A dataset takes cases, not a file's name. Use Dataset.load({os.fspath(cases)!r}).")
        if not isinstance(cases, Iterable):
            raise UsageError(f"A dataset takes a list of cases, not a {type(cases).__name__}.")
        given = list(islice(cases, MAX_CASES + 1))
        if len(given) > MAX_CASES:
            raise UsageError(f"A dataset holds at most {MAX_CASES:,} cases. Split it.")
        taken: set[str] = set()
        for position, case in enumerate(given):
            if not isinstance(case, Case):
                raise UsageError(f"Item {position} of the dataset is a {type(case).__name__}. Write Case(input=...).")
            if case._default_id is None:
                if case.id in taken:
                    raise UsageError(f"Two cases have the id {case.id!r}. Give each its own.")
                taken.add(case.id)
        repeats: dict[str, int] = {}
        for position, case in enumerate(given):
            if stem := case._default_id:
                name = case.id
                while name in taken:
                    repeats[stem] = repeats.get(stem, 1) + 1
                    name = f"{stem}-{repeats[stem]}"
                taken.add(name)
                if name != case.id:
                    given[position] = copy.copy(case)
                    object.__setattr__(given[position], "id", name)
        self._cases = tuple(given)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        input: str | Sequence[str] = "input",
        expected: str = "expected",
        *,
        id: str = "id",
        tags: str = "tags",
        context: str | Sequence[str] = "context",
        turns: str = "turns",
        expected_tools: str = "expected_tools",
        contains: str = "contains",
        matches: str = "matches",
        close_to: str = "close_to",
        tolerance: str = "tolerance",
        json_subset: str = "json_subset",
        ignore: Sequence[str] = (),
        encoding: str = "utf-8",
        delimiter: str | None = None,
        decimal: str | None = None,
    ) -> Dataset:
        """Read cases from a CSV, TSV, JSON, JSON Lines or YAML file.

        The keywords up to ``json_subset`` name its columns; a list of columns makes a dict. ``ignore`` names columns
        to leave out. A table's ``delimiter`` is found from its header. ``decimal`` is the file's decimal mark.
        """
        from .files import read_cases

        cases = read_cases(
            path,
            input=input,
            expected=expected,
            id=id,
            tags=tags,
            context=context,
            turns=turns,
            expected_tools=expected_tools,
            contains=contains,
            matches=matches,
            close_to=close_to,
            tolerance=tolerance,
            json_subset=json_subset,
            ignore=ignore,
            encoding=encoding,
            delimiter=delimiter,
            decimal=decimal,
        )
        return cls(cases)

    @overload
    def __getitem__(self, position: int) -> Case: ...
    @overload
    def __getitem__(self, position: slice) -> Dataset: ...
    def __getitem__(self, position: int | slice) -> Case | Dataset:
        return Dataset(self._cases[position]) if isinstance(position, slice) else self._cases[position]

    def __len__(self) -> int:
        return len(self._cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self._cases)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and self._cases == other._cases

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} cases>"
