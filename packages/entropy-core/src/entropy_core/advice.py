"""Name a setting in a message: by its keyword in Python, and by its flag on the command line."""

import json
from collections.abc import Callable, Sequence
from contextvars import ContextVar

Spelling = Callable[[str, Sequence[str]], str | None]
spelling: ContextVar[Spelling | None] = ContextVar("entropy_spelling", default=None)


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
    spell = spelling.get()
    return (spell and spell(keyword, values)) or python or f"{keyword}={written}"
