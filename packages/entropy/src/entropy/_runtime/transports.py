"""Keep a collected client from hanging another's request.

When the garbage collector takes a connection, asyncio closes its socket but does not mark it closed. An SDK client
collected with it (``from_factory`` drops one for each trial) then closes it again, by a descriptor that a new
connection has been given by then. The loop stops reading that one, and an innocent trial times out.
"""

import asyncio
from functools import cache
from typing import Any, cast


@cache
def _marking_itself_closed(transport_class: Any) -> Any:
    def __del__(self: Any) -> None:
        self._closing = True
        self._conn_lost += 1
        transport_class.__del__(self)

    return type(transport_class.__name__, (transport_class,), {"__del__": __del__, "__slots__": ()})


def guard_transports(loop: asyncio.AbstractEventLoop) -> None:
    """For a loop of our own."""
    connect = loop.create_connection

    async def create_connection(*args: Any, **kwargs: Any) -> Any:
        transport, protocol = await connect(*args, **kwargs)
        if hasattr(transport, "_sock_fd"):
            transport.__class__ = _marking_itself_closed(cast(Any, type(transport)))
        return transport, protocol

    if isinstance(loop, asyncio.SelectorEventLoop):
        loop.create_connection = create_connection  # type: ignore[method-assign]
