"""Runs jobs on a Dask cluster. The driver is the process that the user started."""
