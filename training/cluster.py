"""Spreads jobs over a Ray cluster. Every node needs the same Osprey installed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from common.errors import InputError
from sim.parallel import Spread

_RETRIES = 10  # of a job whose worker dies; a job depends on its arguments alone


@contextmanager
def ray_cluster(address: str) -> Iterator[Spread]:
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs an extra: pip install '.[cluster]' in a clone") from None
    try:
        ray.init(address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray {address}: {error}; start one with `ray start --head`") from None
    remote = ray.remote(max_retries=_RETRIES)(_call)

    def spread(work: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        shared, running = ray.put(work), deque[Any]()
        for job in jobs:
            running.append(remote.remote(shared, job))
            if len(running) > 4 * ray.cluster_resources().get("CPU", 1):
                yield ray.get(running.popleft())
        while running:
            yield ray.get(running.popleft())

    try:
        yield spread
    finally:
        ray.shutdown()


def _call(work: Callable[[Any], Any], job: Any) -> Any:
    return work(job)
