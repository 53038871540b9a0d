"""The entry point. The wire itself is imported only when a run needs it."""

from typing import Any

from entropy_core.hookspecs import hookimpl


@hookimpl
def entropy_watch_calls(listen: bool, prices: Any) -> Any:
    from .wire import HttpWire

    return HttpWire(listen, prices)
