"""The threads or the cluster that the islands run on."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from paratope.compilation import on_compiling
from paratope.discovery.outcome import Progress
from paratope.search.islands.archipelago import GROUP


@contextlib.contextmanager
def announcing_compilation(
    report: Callable[[Progress], None] | None,
) -> Iterator[Callable[[], None]]:
    """Reports it once: when it begins here, or when the function that this yields is called."""

    @cache
    def announce() -> None:
        if report:
            report(Progress(None, 0.0))

    with on_compiling(announce):
        yield announce


@contextlib.contextmanager
def ready(compile_kernels: Callable[..., None], n_jobs: int, executor: Any) -> Iterator[Any]:
    """The executor for the islands, if any, with the kernels compiled wherever it runs them."""
    with contextlib.ExitStack() as stack:
        if executor is not None:
            # Dask would run equal tasks only once, so each has a number of its own.
            numbers = range(GROUP + workers_of(executor, n_jobs))
            for future in [executor.submit(compile_kernels, "default", n) for n in numbers]:
                future.result()
        elif n_jobs > 1:
            executor = ThreadPoolExecutor(n_jobs)
            stack.callback(executor.shutdown, cancel_futures=True)
        yield executor


def one_blas_thread() -> contextlib.AbstractContextManager[Any]:
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes milliseconds, and a stream searches often."""
    return ThreadpoolController()


def workers_of(executor: Any, n_jobs: int) -> int:
    return sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else n_jobs
