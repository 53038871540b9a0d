"""Run EntroPy trials on a Dask cluster."""

from ._executor import DaskExecutor
from ._shipping import per_worker

__all__ = ["DaskExecutor", "per_worker"]
