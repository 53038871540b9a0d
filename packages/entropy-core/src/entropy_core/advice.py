"""Name a setting in a message: by its keyword in Python, and by its flag on the command line."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, Sequence[str]], str | None]
_spelling: ContextVar[Spelling | None] = ContextVar("entropy_spelling", default=None)


def setting(keyword: str, value: str | bool | Sequence[str] | None = None, *, python: str | None = None) -> str:
    """Name a setting in a message, so that Python shows its keyword and the command line its flag.

    Args:
        keyword: Its keyword in Python.
        value: The value to advise: text, a list of texts, or ``True`` for a switch. ``None`` only names it.
        python: How to put it in Python, if not as ``keyword=value``.

    Example:
        >>> f"Pass {setting('resume', True)} to continue it."
        'Pass resume=True to continue it.'
    """
    values = () if value is None or isinstance(value, bool) else [value] if isinstance(value, str) else list(value)
    written = json.dumps(value, ensure_ascii=not "".join(values).isprintable()) if values else value or ""
    spell = _spelling.get()
    return (spell and spell(keyword, values)) or python or f"{keyword}={written}"


@contextmanager
def spelling_settings(spell: Spelling | None) -> Iterator[None]:
    """Choose how the messages that are made within this block name their settings.

    Args:
        spell: Given a keyword and the advised values, gives their flags. ``None``, from it or in its place, stands
            for Python's words.
    """
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)
