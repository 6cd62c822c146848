# What the cluster and its jobs share. See docs/clusters.md.
apiVersion: v1
kind: Namespace
metadata:
  name: isn-dask
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: private
  namespace: isn-dask
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    # The operator calls the scheduler's HTTP port before it removes a worker.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
      ports:
        - port: 8787
---
# Mounted at /data by the workers and the job.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: isn-dask
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 500Gi
