# Add to compose.yaml for a GPU host: docker compose -f compose.yaml -f compose.gpu.yaml up -d
# A worker uses one GPU. For each further card, copy the service under a new name, with
# `extends: {file: compose.yaml, service: worker}` and that card's id.
services:
  worker:
    image: isn-dask:cuda
    scale: 1
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${ISN_GPU:-0}"]
              capabilities: [gpu]
