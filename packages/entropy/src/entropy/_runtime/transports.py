"""Keep a collected client from hanging another's request.

When the garbage collector takes a connection, asyncio closes its socket but does not mark it closed. An SDK client
collected with it (``from_factory`` drops one for each trial) then closes it again, by a descriptor that a new
connection has been given by then. The loop stops reading that one, and an innocent trial times out.
"""

from asyncio import selector_events
from functools import cache
from typing import Any


@cache
def guard_transports() -> None:
    """For the whole process: the loop may be the caller's, and the connection older than the run."""
    transport: Any = selector_events._SelectorTransport  # type: ignore[attr-defined]
    collect = transport.__del__

    def __del__(self: Any) -> None:
        self._closing, self._conn_lost = True, 1
        collect(self)

    transport.__del__ = __del__
