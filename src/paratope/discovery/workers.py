"""The threads or the cluster that the islands run on."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from paratope.compilation import on_compiling
from paratope.discovery.outcome import Progress
from paratope.problem.settings import Preset
from paratope.search.islands.archipelago import GROUP


@contextlib.contextmanager
def ready(
    compile_kernels: Callable[..., None],
    preset: Preset,
    n_jobs: int,
    executor: Any,
    report: Callable[[Progress], None] | None,
) -> Iterator[Any]:
    """The executor for the islands, if any, with the kernels compiled wherever it runs them."""
    with contextlib.ExitStack() as stack:
        if report:
            stack.enter_context(on_compiling(lambda: report(Progress(None, 0.0))))
        compile_kernels(preset)
        if executor is not None:
            # Dask would run equal tasks only once, so each has a number of its own.
            numbers = range(GROUP + workers_of(executor, n_jobs))
            for future in [executor.submit(compile_kernels, "default", n) for n in numbers]:
                future.result()
        elif n_jobs > 1:
            executor = ThreadPoolExecutor(n_jobs)
            stack.callback(executor.shutdown, cancel_futures=True)
        yield executor


def workers_of(executor: Any, n_jobs: int) -> int:
    return sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else n_jobs
