# The schema of `spec` for each of the operator's kinds, extracted from the CRDs of dask-kubernetes
# 2026.3.0 (BSD 3-Clause, the Dask developers), which is too large a dependency for two files.
# Unknown keys are refused. The pod and service specs are cut out: the tests check those against
# Kubernetes' own schemas.
kubernetes.dask.org/v1 DaskCluster:
  additionalProperties: false
  properties:
    idleTimeout: {type: integer}
    scheduler:
      additionalProperties: false
      properties:
        metadata:
          additionalProperties: false
          properties:
            annotations:
              additionalProperties: {type: string}
              type: object
            labels:
              additionalProperties: {type: string}
              type: object
          type: object
        service: {type: object}
        spec: {type: object}
      required: [spec, service]
      type: object
    worker:
      additionalProperties: false
      properties:
        metadata:
          additionalProperties: false
          properties:
            annotations:
              additionalProperties: {type: string}
              type: object
            labels:
              additionalProperties: {type: string}
              type: object
          type: object
        replicas: {type: integer}
        spec: {type: object}
      required: [spec]
      type: object
  required: [scheduler, worker]
  type: object
kubernetes.dask.org/v1 DaskWorkerGroup:
  additionalProperties: false
  properties:
    cluster: {type: string}
    worker:
      additionalProperties: false
      properties:
        metadata:
          additionalProperties: false
          properties:
            annotations:
              additionalProperties: {type: string}
              type: object
            labels:
              additionalProperties: {type: string}
              type: object
          type: object
        replicas: {type: integer}
        spec: {type: object}
      required: [spec]
      type: object
  required: [cluster, worker]
  type: object
