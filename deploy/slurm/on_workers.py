"""Run a `gccm-xr` command on $WORKERS one-thread workers, each a SLURM job.

The queue, account and network interface come from dask-jobqueue's own configuration.
"""

import os
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

from gccm_xr.cli import main

cluster = SLURMCluster(
    n_workers=int(os.environ.get("WORKERS", "2")),
    cores=1,
    memory="1.5GB",
    walltime=os.environ.get("WORKER_TIME", "01:00:00"),
    # Other users share the network, so only holders of this run's TLS keys may connect.
    security=True,
    shared_temp_directory=os.getcwd(),
    scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
)
with cluster, Client(cluster):
    print("The work starts as soon as the first worker leaves the queue", file=sys.stderr)
    sys.exit(main())
