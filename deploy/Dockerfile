# From the root of a clone: docker build -f deploy/Dockerfile -t gccm-xr .
FROM python:3.14-slim-trixie

# rasterio's wheels load libexpat from the system.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/gccm_xr
RUN pip install --no-cache-dir "/opt/gccm_xr[all]" \
    && useradd --create-home --uid 1000 gccm

# numba only reads a cache that it can write to, and compiles again for another kind of processor.
ENV NUMBA_CACHE_DIR=/home/gccm/numba-cache
USER 1000
WORKDIR /home/gccm
RUN python /opt/gccm_xr/scripts/compile_kernels.py

CMD ["gccm-xr", "--help"]
