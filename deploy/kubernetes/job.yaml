# One run on the cluster in cluster.yaml: put your own command below.
apiVersion: batch/v1
kind: Job
metadata:
  name: networks
  namespace: isn-dask
spec:
  backoffLimit: 4  # each new attempt resumes the store
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: client
          image: registry.example.com/isn-dask:cpu
          command: [isn-dask, networks, /data/expression.tsv, --samples-in, columns,
                    -o, /data/networks.zarr, --scheduler, "tls://isn-dask-scheduler:8786"]
          env:
            - {name: DASK_ISN_DASK__WORKER_TIMEOUT, value: 30m}  # time for new nodes to come up
          resources:
            limits: {cpu: "2", memory: 8Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
          envFrom:
            - secretRef: {name: cloud, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tls, secret: {secretName: tls, defaultMode: 288}}  # 0440
        - {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
