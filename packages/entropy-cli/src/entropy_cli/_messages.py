"""Errors and warnings as plain lines, with their advice in the command line's words."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from entropy import EntropyWarning, printable

from ._options import COLUMNS

_KEYWORDS = "|".join([*COLUMNS, "ignore", "encoding", "delimiter", "decimal"])
_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_ADVICE = re.compile(rf"\b({_KEYWORDS})=(?:{_QUOTED}|\[((?:{_QUOTED}(?:, )?)+)\]|(?= takes))")
_BOTH_SPELLINGS = re.compile(r"(?:\w+=(?:True)?|Suite\(\w+=\d+\)) \((--[\w -]+)\)")
_PHRASES = {
    "allow_ungraded=True": "--allow-ungraded",
    "Suite(prices=...)": "--price MODEL=INPUT,OUTPUT",
    "success_rate must": "--min-success must",
    "case_floor must": "--case-floor must",
    "trials_per_minute must": "--trials-per-minute must",
}


def _flags(found: re.Match[str]) -> str:
    flag = "--" + found[1].replace("_", "-")
    values = [found[2]] if found[2] is not None else re.findall(_QUOTED, found[3] or "")
    return " ".join(f"{flag} {shlex.quote(value)}" for value in values) or flag


def in_cli_words(message: str) -> str:
    """The core's advice names Python keywords, such as ``input="question"``. Name the options."""
    for python, option in _PHRASES.items():
        message = message.replace(python, option)
    return _ADVICE.sub(_flags, _BOTH_SPELLINGS.sub(r"\1", message))


def tell(kind: str, message: str) -> None:
    """One line on standard error."""
    line = " ".join(part.strip() for part in message.splitlines())
    print(f"{kind}: {printable(line)}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without a file and line that the user did not write."""
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell("Warning", in_cli_words(str(message)) if issubclass(category, EntropyWarning) else str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", EntropyWarning)
        warnings.showwarning = show
        yield


@contextmanager
def held_warnings() -> Iterator[dict[str, None]]:
    """Keep EntroPy's warnings until the end, and then show those that the caller has left in the dict."""
    held: dict[str, None] = {}
    show = warnings.showwarning

    def hold(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, EntropyWarning):
            held[str(message)] = None
        else:
            show(message, category, *args, **kwargs)

    warnings.showwarning = hold
    try:
        yield held
    finally:
        warnings.showwarning = show
        for message in held:
            warnings.warn(message, EntropyWarning, stacklevel=1)
