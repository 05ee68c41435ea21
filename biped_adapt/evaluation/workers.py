"""Spreads batches of rollouts over processes, or over a cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import TypeVar

from biped_adapt.evaluation.cluster import Cluster

Job = TypeVar("Job")
Result = TypeVar("Result")
Item = TypeVar("Item")


def cores() -> int:
    """That this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_batches(items: Sequence[Item], size: int) -> list[list[Item]]:
    """In order. The last batch may be smaller."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports an interrupt
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """A parent that is killed cannot shut its pool down, and the workers would wait for their next job for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class Pool:
    """Processes that outlast one set of jobs. Several threads may use them at once."""

    def __init__(self, size: int) -> None:
        self._processes = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _start_worker)

    def run(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        return self._processes.map(function, jobs)

    def close(self) -> None:
        self._processes.shutdown(cancel_futures=True)


Workers = int | Pool | Cluster
"""A number of processes to start for one set of jobs, or those that are running already."""


def run_jobs(function: Callable[[Job], Result], jobs: Sequence[Job], workers: Workers) -> Generator[Result, None, None]:
    """Results in the order of the jobs. They do not depend on the number of workers."""
    if not isinstance(workers, int):
        yield from workers.run(function, jobs)
    elif min(workers, len(jobs)) <= 1:
        yield from map(function, jobs)
    else:
        with closing(Pool(min(workers, len(jobs)))) as pool:
            yield from pool.run(function, jobs)
