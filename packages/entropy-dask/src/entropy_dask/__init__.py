"""Run EntroPy trials on a Dask cluster."""
