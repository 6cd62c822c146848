# A scheduler and workers on one Docker host. See docs/clusters.md.
# No port is published, and the containers talk TLS with a key made on the first start.
name: isn-dask

x-container: &container
  image: isn-dask:cpu
  pull_policy: never
  user: ${ISN_USER:-1000:1000}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-with-data: &with-data
  <<: *container
  volumes:
    - tls:/tls:ro
    - ${ISN_DATA:?set ISN_DATA to the absolute path of your data folder}:/data
    - /tmp
  # Passed on from your shell where set.
  environment:
    - AWS_ACCESS_KEY_ID
    - AWS_SECRET_ACCESS_KEY
    - AWS_SESSION_TOKEN
    - AWS_DEFAULT_REGION
    - AWS_ENDPOINT_URL

services:
  keys:
    <<: *container
    command: [make-keys.sh, /tls]
    network_mode: none
    volumes: ["tls:/tls"]

  scheduler:
    <<: *container
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --protocol, tls,
              --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    volumes: ["tls:/tls:ro", /tmp]
    depends_on:
      keys: {condition: service_completed_successfully}

  worker:
    <<: *with-data
    # Dask reads its threads and memory limit from the container's.
    command: [dask, worker, "tls://scheduler:8786",
              --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    cpus: ${ISN_WORKER_CPUS:-2}
    mem_limit: ${ISN_WORKER_MEMORY:-4g}
    scale: ${ISN_WORKERS:-2}
    restart: on-failure
    depends_on: [scheduler]

  client:
    <<: *with-data
    profiles: [client]
    entrypoint: [isn-dask]
    command: [--help]
    depends_on: [worker]

volumes:
  tls:
