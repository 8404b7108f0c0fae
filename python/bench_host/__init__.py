"""Runs bench-host and reads its results. `bench_host.kernels` declares kernels."""

from .program import RunError, run
from .results import Results, Row, load

__all__ = ["Results", "Row", "RunError", "load", "run"]
