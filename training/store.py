"""A run's folder. A file appears whole or not at all, so a killed run resumes where it was."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from common.cli import progress
from common.durable import write_whole
from common.records import Array
from sim.parallel import Spread

Arrays = dict[str, Array]
Job = TypeVar("Job")


def save(path: Path, arrays: Arrays) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_whole(path, buffer.getvalue())


def load(path: Path) -> Arrays:
    with np.load(path) as arrays:
        return dict(arrays)


def fill_shards(
    folder: Path, work: Callable[[Job], Arrays], jobs: list[Job], spread: Spread, label: str
) -> list[Path]:
    """Do each job whose file is missing, and return every job's file."""
    paths = [folder / f"{number:05}.npz" for number in range(len(jobs))]
    missing = [(path, job) for path, job in zip(paths, jobs, strict=True) if not path.exists()]
    if missing:
        results = progress(spread(work, [job for _, job in missing]), len(missing), label)
        for arrays, (path, _) in zip(results, missing, strict=True):
            save(path, arrays)
    return paths


def joined(parts: Iterable[Arrays]) -> Arrays:
    filled = [part for part in parts if part]
    return {name: np.concatenate([part[name] for part in filled]) for name in filled[0]}


def stacked(rows: list[dict[str, Any]]) -> Arrays:
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
