# More workers for the cluster in cluster.yaml, with one GPU each.
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: isn-dask-gpu
  namespace: isn-dask
spec:
  cluster: isn-dask
  worker:
    replicas: 2
    spec:
      containers:
        - name: worker
          image: registry.example.com/isn-dask:cuda
          command: [dask, worker, "tls://isn-dask-scheduler:8786", --name, $(DASK_WORKER_NAME),
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          resources:  # Dask reads its threads and memory limit from these
            limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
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
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
