"""Keep a collected client from hanging another's request.

When the garbage collector takes a connection, asyncio closes its socket but does not mark it closed. An SDK client
collected with it (``from_factory`` drops one for each trial) then closes it again, by a descriptor that a new
connection has been given by then. The loop stops reading that one, and an innocent trial times out.
"""

import asyncio
from functools import cache, partial
from typing import Any


@cache
def guard_transports() -> None:
    """Patch asyncio for good: a client that one run drops may be collected after it, and close during the next."""
    transport: Any = getattr(getattr(asyncio, "selector_events", None), "_SelectorTransport", None)
    collect = getattr(transport, "__del__", None)
    if collect is None:
        return

    def __del__(self: Any) -> None:
        self._closing, self._conn_lost = True, 1
        collect(self)

    transport.__del__ = __del__


def guard_transports_on_first_use(loop: Any) -> None:
    """Patch asyncio only once our own loop makes a connection, which most plain functions never do."""

    def guarded(connect: Any, /, *args: Any, **kwargs: Any) -> Any:
        guard_transports()
        return connect(*args, **kwargs)

    loop.create_connection = partial(guarded, loop.create_connection)
    loop.create_unix_connection = partial(guarded, loop.create_unix_connection)
