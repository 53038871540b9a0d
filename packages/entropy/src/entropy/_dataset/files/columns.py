"""Which column of a file holds which part of a case."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from ..._errors import UsageError
from .source import Problem, quote

CRITERIA = ("expected", "expected_tools", "contains", "matches", "close_to", "json_subset")
SETTINGS = {"tolerance": ("close_to",), "which_number": ("close_to",), "ignore_case": ("contains", "matches")}
FIELDS = ("input", "turns", "context", "id", "tags", *CRITERIA, *SETTINGS)
_GATHERED = ("input", "context")
_ALIASES = {"regex": "matches"}


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """A column's name without what spreadsheets vary: case, outer spaces, and the mark between words."""
    return re.sub(r"[\s_-]+", "_", name.replace("\ufeff", "").strip().casefold())


def listing(names: Iterable[str]) -> str:
    """Names for a message: the first twenty, with no control characters."""
    shown = [quote(name)[1:-1] for name in names]
    return ", ".join(shown[:20]) + (f" and {len(shown) - 20} more" if len(shown) > 20 else "")


def meant_criterion(name: str) -> str | None:
    """The criterion that an unknown column looks like an attempt at, if any."""
    close = get_close_matches(key(name), [*CRITERIA, *SETTINGS, *_ALIASES], n=1, cutoff=0.8)
    if close:
        return _ALIASES.get(close[0], close[0])
    return "expected" if key(name).startswith("expect") else None


class Columns:
    """The user's choice of columns, laid over the default, in which each field is in the column of its own name."""

    def __init__(self, chosen: Mapping[str, str | Sequence[str]], ignore: str | Collection[str] = ()) -> None:
        self.ignored = {key(name) for name in _names("ignore", ignore)}
        self.gathered: dict[str, list[str]] = {}
        self.required: list[tuple[str, str]] = []
        self._fields: dict[str, list[str]] = {}
        for field, choice in chosen.items():
            if choice == field:
                continue
            if not isinstance(choice, str):
                if field not in _GATHERED or not _names(field, choice):
                    raise UsageError(f"{field}= takes the name of a column, not {choice!r}.")
                self.gathered[field] = list(choice)
            for name in _names(field, choice):
                self.required.append((field, name))
                self._fields.setdefault(key(name), []).append(field)
        moved = {field for field, _ in self.required}
        for name in (*FIELDS, *_ALIASES):
            if (field := _ALIASES.get(name, name)) not in moved and name not in self.ignored:
                self._fields.setdefault(name, [field])

    def fields(self, name: str) -> list[str]:
        """The fields that a column feeds."""
        return self._fields.get(key(name), [])

    def is_input(self, name: str) -> bool:
        """Whether a column holds what the agent is sent."""
        return any(field in ("input", "turns") for field in self.fields(name))

    def is_unknown(self, name: str) -> bool:
        """Whether a column is neither read nor knowingly left out."""
        return not self.fields(name) and key(name) not in self.ignored

    def check(self, names: Sequence[str]) -> None:
        """Refuse a file's columns if one that is needed is missing."""
        found = {key(name) for name in names}
        missing = [(field, name) for field, name in self.required if key(name) not in found]
        if not missing and not any(map(self.is_input, names)):
            missing = [("input", "input")]
        for field, name in missing:
            guess = next(filter(self.is_unknown, [*get_close_matches(name, names), *names]), None)
            fix = f'Pass {field}="{listing([guess])}", or whichever column holds it.' if guess else "Add it."
            raise Problem(f'has no "{name}" column (found: {listing(names)}). {fix}')

    def split(self, row: Mapping[str, object]) -> dict[str, object]:
        """A row's values by field."""
        values: dict[str, object] = {}
        given_by: dict[str, str] = {}
        for name, value in row.items():
            for field in self.fields(name):
                if field in given_by and field not in self.gathered:
                    raise Problem(f"both {quote(given_by[field])} and {quote(name)} give {field}. Keep one.")
                values[field], given_by[field] = value, name
        for field, names in self.gathered.items():
            by_key = {key(name): value for name, value in row.items()}
            if absent := [name for name in names if key(name) not in by_key]:
                raise Problem(f"there is no {listing(absent)}, which {field}= names. Add it.")
            values[field] = {name: by_key[key(name)] for name in names}
        return values


def _names(option: str, choice: object) -> list[str]:
    names = [choice] if isinstance(choice, str) else choice
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"{option}= takes the name of a column, not {choice!r}.")
    return list(names)
