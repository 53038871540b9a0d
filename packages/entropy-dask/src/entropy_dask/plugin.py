"""The entry point. It does not import Dask."""

from __future__ import annotations

from typing import TYPE_CHECKING

from entropy import hookimpl

from ._executor import DaskExecutor

if TYPE_CHECKING:
    from entropy import Executor


@hookimpl
def entropy_executors() -> list[Executor]:
    return [DaskExecutor()]
