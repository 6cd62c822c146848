# Build from the root of a checkout:
#   docker build -f deploy/Dockerfile -t isn-dask:cpu .
#   docker build -f deploy/Dockerfile -t isn-dask:cuda --target cuda .

FROM python:3.13-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
COPY pyproject.toml README.md /src/
COPY isn_dask /src/isn_dask
RUN pip install "/src[s3,gcs]"
COPY deploy/dask.yaml /etc/dask/isn-dask.yaml
COPY deploy/make-keys.sh /usr/local/bin/
# Containers may run as any user, on a read-only root: caches go to /tmp, and anyone may fill /tls.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
RUN useradd --uid 1000 --no-create-home isn && install -d -m 1777 /tls /data
WORKDIR /data
CMD ["isn-dask", "--help"]

# The CUDA libraries come as wheels; the host supplies only the driver.
FROM base AS cuda
ARG CUDA=12
RUN pip install "/src[cuda${CUDA}]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000

FROM base AS cpu
USER 1000:1000
