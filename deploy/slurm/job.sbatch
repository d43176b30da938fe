#!/bin/bash
# From the root of a clone, with its environment active:
#   sbatch deploy/slurm/job.sbatch xmap maps.zarr --cause pre --effect npp --store result.zarr
#SBATCH --job-name=gccm-xr
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=01:00:00
set -euo pipefail

# On a shared disk, so that the kernels are compiled once for all workers.
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$HOME/.cache/gccm_xr}
python scripts/compile_kernels.py
exec python deploy/slurm/on_workers.py "$@"
