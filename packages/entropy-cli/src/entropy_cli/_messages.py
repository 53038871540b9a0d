"""Errors and warnings as plain lines, with their advice in the command line's words."""

import shlex
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from entropy import EntropyWarning, Redactor, printable

# The keywords whose flag has another name.
_FLAGS = {"success_rate": "--min-success", "prices": "--price", "tokens": "--budget-tokens", "usd": "--budget-usd"}


def as_flags(command: click.Command | None) -> Callable[[str, Sequence[str]], str | None]:
    """How a message is to name a setting: by the command's flag, if it has one."""
    flags = {flag for option in (command.params if command else ()) for flag in option.opts}

    def spell(keyword: str, values: Sequence[str]) -> str | None:
        flag = _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
        return (" ".join(f"{flag} {shlex.quote(value)}" for value in values) or flag) if flag in flags else None

    return spell


def tell(kind: str, message: str) -> None:
    """Print one line on standard error, such as ``Report: out.html``. No text in it can steer the terminal.

    Args:
        kind: The word before the colon.
        message: The rest. Its lines are joined, and its secrets masked.
    """
    line = " ".join(part.strip() for part in Redactor()(message).splitlines())
    print(f"{kind}: {printable(line)}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without a file and line that the user did not write."""
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell("Warning", str(message))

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


def drop_shown(held: dict[str, None], summary: str, early_end: str) -> None:
    """Take out of the held warnings those that a summary shows.

    Args:
        held: What ``held_warnings`` gave.
        summary: The text that the command prints.
        early_end: How the warning of an early end starts. A summary tells that in other words.
    """
    for message in list(held):
        if printable(message) in summary or message.startswith(early_end):
            del held[message]
