"""The entry point: adds ``entropy replay``, ``why``, ``try`` and ``check`` to the command line."""

from typing import Any

from entropy import hookimpl


@hookimpl
def entropy_commands() -> list[Any]:
    from ._change_commands import check, try_
    from ._commands import replay, why

    return [replay, why, try_, check]
