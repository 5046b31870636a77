"""Running the jobs, on this machine's threads or on an executor, with a progress bar."""

import os
import sys
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from typing import Any

from tfr_helpers._support.reports import in_notebook
from tfr_helpers.writing.shard import Job, ShardResult, write_shard


def _progress_bar(total: int, wanted: bool) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # without ipywidgets, tqdm warns and draws its bar as text
        from tqdm.auto import tqdm
    hidden = not wanted or not (in_notebook() or sys.stderr.isatty()) or bool(os.environ.get("TQDM_DISABLE"))
    return tqdm(total=total, unit=" images", desc="Writing", leave=False, delay=1, disable=hidden)


def run(jobs: Sequence[Job], workers: int, executor: Executor | None, progress: bool) -> list[ShardResult]:
    stopping, lock = threading.Event(), threading.Lock()

    def tick(samples: int) -> None:
        if stopping.is_set():
            raise CancelledError
        with lock:
            bar.update(samples)

    # Each writer fills one shard. While there are fewer shards than workers, they share a pool that prepares images.
    at_once = min(workers, len(jobs))
    futures: dict[Future[ShardResult], Job] = {}
    with (
        _progress_bar(sum(len(job.samples) for job in jobs), progress) as bar,
        ThreadPoolExecutor(workers, "tfr-image") as pool,
        ThreadPoolExecutor(at_once, "tfr-shard") as writers,
    ):
        try:
            for job in jobs:
                if executor:
                    futures[executor.submit(write_shard, job)] = job
                else:
                    shared = pool if workers > 1 and job.settings.image.decodes else None
                    futures[writers.submit(write_shard, job, shared, 2 * workers // at_once + 1, tick)] = job
            for future in as_completed(futures):
                future.result()
                if executor:
                    tick(len(futures[future].samples))
        finally:
            stopping.set()
            for future in futures:
                future.cancel()
    return [future.result() for future in futures]
