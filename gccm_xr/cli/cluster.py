"""Where a command's tasks run: on threads, on local processes or on a scheduler."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from gccm_xr.checks import whole
from gccm_xr.io.sources import Source

log = logging.getLogger("gccm_xr")


def _leave_the_ending_to_the_command(dask_worker: Any) -> None:
    """A terminal sends Ctrl-C to local workers too, and one closed in mid-task logs tracebacks."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for handler in logging.getLogger("distributed").handlers:
        handler.addFilter(lambda _: dask_worker.status.name not in ("closing", "closed"))


@contextmanager
def cluster(
    scheduler: str | None = None, workers: int | None = None, connect_timeout: float = 10
) -> Iterator[None]:
    if scheduler is None and workers is None:
        yield
        return
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    if scheduler is None:
        client = Client(
            n_workers=whole(1)("workers", workers),
            threads_per_worker=1,
            host="127.0.0.1",
            # Even without a dashboard, the scheduler serves its health and metrics over HTTP.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
    else:
        address = Source(scheduler)
        with address.explaining(f"cannot reach the scheduler {address}"):
            client = Client(scheduler, timeout=connect_timeout)
    # A client that loses its scheduler logs tracebacks, and then raises a clear error anyway.
    quiet = silence_logging_cmgr(logging.CRITICAL) if scheduler else nullcontext()
    with quiet, client:
        if scheduler is None:
            client.run(_leave_the_ending_to_the_command)
        elif not client.nthreads():
            # Submit all the same: an adaptive cluster starts workers only once it has tasks.
            log.warning("waiting for the scheduler's first worker")
        log.info("workers: %d", len(client.nthreads()))
        yield
