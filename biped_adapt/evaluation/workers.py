"""Spreads batches of rollouts over processes, or over a cluster."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from biped_adapt.evaluation.cluster import Cluster

Workers = int | Cluster
Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run_jobs(function: Callable[[Job], Result], jobs: Sequence[Job], workers: Workers) -> Generator[Result, None, None]:
    """Results in the order of the jobs. They do not depend on the number of workers."""
    if isinstance(workers, Cluster):
        yield from workers.run(function, jobs)
        return
    if min(workers, len(jobs)) <= 1:
        yield from map(function, jobs)
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, _leave_interrupts_to_the_parent)
    try:
        yield from pool.map(function, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
