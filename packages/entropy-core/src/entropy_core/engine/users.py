"""Ask a case's ``user`` for the next message of a conversation."""

import inspect
from collections.abc import Callable
from typing import Any

from ..records.error import describe
from ..runtime.loops import stops_us
from ..runtime.threads import call_any

TURNS_SPENT = "Some conversations reached max_turns before their user ended them, and were graded as they stood."


class UserFailed(Exception):
    """What plays the user broke, which says nothing of the agent."""


async def ask_user(user: Callable[..., Any], history: list[dict[str, str]], on_loop: bool) -> Any:
    """The next message, or ``None`` if the conversation is over."""
    try:
        said = user(history) if on_loop else await call_any(user, history)
        said = await said if inspect.isawaitable(said) else said
    except BaseException as error:
        if stops_us(error):
            raise
        raise UserFailed(f"the user raised {describe(error)}") from error
    if isinstance(said, bool) or (isinstance(said, str) and not said.strip()):
        raise UserFailed(f"the user returned {said!r}; return the next message, or None to end the conversation")
    return said
