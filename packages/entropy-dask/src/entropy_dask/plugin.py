"""The entry point. It does not import Dask."""

from __future__ import annotations

from typing import TYPE_CHECKING

from entropy_core.sdk import hookimpl

from ._executor import DaskExecutor

if TYPE_CHECKING:
    from entropy_core import Executor


@hookimpl
def entropy_executors() -> list[Executor]:
    return [DaskExecutor()]
