"""Runs cells on the workers of a Dask cluster.

Dask places one task for each cell. That task only holds a thread of the worker and starts `cell_process`;
the client then drives it by calls to that worker, so no file or secret is ever part of a task.
"""
