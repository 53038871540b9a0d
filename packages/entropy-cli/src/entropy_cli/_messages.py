"""Errors and warnings as plain lines, with their advice in the command line's words."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from entropy import EntropyWarning, Redactor, printable
from entropy.sdk import Advice, Setting, message_of

# The keywords whose flag has another name.
_FLAGS = {"success_rate": "--min-success", "prices": "--price", "tokens": "--budget-tokens", "usd": "--budget-usd"}


def in_cli_words(message: str) -> str:
    """A message, with each setting in it as the flag of the running command, if that has one."""
    context = click.get_current_context(silent=True)
    if not isinstance(message, Advice) or context is None:
        return message
    options = {flag: option for option in context.command.params for flag in option.opts}

    def word(setting: Setting) -> str:
        flag = _FLAGS.get(setting.keyword, "--" + setting.keyword.replace("_", "-"))
        if flag not in options:
            return setting.python
        return " ".join(f"{flag} {shlex.quote(value)}" for value in setting.values) or flag

    return message.worded(word)


def with_cli_advice(summary: str, stop_reason: str | None) -> str:
    """Reword only the reason for stopping: the rest quotes the agent."""
    reason = stop_reason or ""
    return summary.replace(printable(reason), printable(in_cli_words(reason)), 1)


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
            tell("Warning", in_cli_words(_text(message)))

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
            held[_text(message)] = None
        else:
            show(message, category, *args, **kwargs)

    warnings.showwarning = hold
    try:
        yield held
    finally:
        warnings.showwarning = show
        for message in held:
            warnings.warn(message, EntropyWarning, stacklevel=1)


def _text(message: Warning | str) -> str:
    return message if isinstance(message, str) else message_of(message)
