# Dask's configuration inside the image. No scheduler or worker starts without the key in /tls.
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /tls/tls.crt
      scheduler: &key
        cert: /tls/tls.crt
        key: /tls/tls.key
      worker: *key
      client: *key
  # The HTTP ports ask for no key, so they only answer health checks.
  scheduler:
    http: &health
      routes: [distributed.http.health]
  worker:
    http: *health
