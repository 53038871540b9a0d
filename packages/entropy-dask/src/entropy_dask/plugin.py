"""The entry point. It does not import Dask."""

from entropy import Executor, hookimpl

from ._executor import DaskExecutor


@hookimpl
def entropy_executors() -> list[Executor]:
    return [DaskExecutor()]
