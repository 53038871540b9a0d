"""Let the command line name a setting by its flag."""

from collections.abc import Iterator
from contextlib import contextmanager

from entropy_core.advice import Spelling, spelling


@contextmanager
def spelling_settings(spell: Spelling | None) -> Iterator[None]:
    """Choose how the messages that are made within this block name their settings.

    Args:
        spell: Given a keyword and the advised values, gives their flags. ``None``, from it or in its place, stands
            for Python's words.
    """
    token = spelling.set(spell)
    try:
        yield
    finally:
        spelling.reset(token)
