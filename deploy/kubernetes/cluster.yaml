# A scheduler and CPU workers, for the dask-kubernetes operator. See docs/clusters.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: isn-dask
  namespace: isn-dask
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: registry.example.com/isn-dask:cpu
          command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --protocol, tls,
                    --no-dashboard, --dashboard-address, "0.0.0.0:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          resources:
            limits: {cpu: "2", memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tls, secret: {secretName: tls, defaultMode: 288}}  # 0440
        - {name: tmp, emptyDir: {}}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: isn-dask
        dask.org/component: scheduler
      ports:  # the operator looks for these names
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 4
    spec:
      containers:
        - name: worker
          image: registry.example.com/isn-dask:cpu
          command: [dask, worker, "tls://isn-dask-scheduler:8786", --name, $(DASK_WORKER_NAME),
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          resources:  # Dask reads its threads and memory limit from these
            limits: {cpu: "4", memory: 8Gi}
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
