"""Spreads independent jobs over this machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import joblib

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Job = TypeVar("Job")
Result = TypeVar("Result")


def spread(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int | None = None
) -> Iterator[Result]:
    """Yield each job's result, in order. Processes, as building a model holds the GIL."""
    parallel = joblib.Parallel(n_jobs=workers or -1, return_as="generator", batch_size=1)
    return parallel(joblib.delayed(work)(job) for job in jobs)
