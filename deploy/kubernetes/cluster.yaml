# Needs the Dask operator. Replace the image with your build of deploy/Dockerfile.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: gccm-xr
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: registry.example.org/gccm-xr:latest
          args: [dask, scheduler, --no-dashboard]
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
          resources:
            requests: { cpu: "1", memory: 2Gi }
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: gccm-xr
        dask.org/component: scheduler
      ports: # the operator looks these names up
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: registry.example.org/gccm-xr:latest
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=1
            - --memory-limit=1.5GB
            - --no-dashboard
          envFrom:
            - secretRef: { name: gccm-xr-s3 }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
---
# Whoever reaches a scheduler or worker can run code on it, and by default every pod can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gccm-xr
spec:
  podSelector:
    matchLabels: { dask.org/cluster-name: gccm-xr }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { dask.org/cluster-name: gccm-xr }
        - podSelector:
            matchLabels: { app.kubernetes.io/name: gccm-xr-client }
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
          podSelector:
            matchLabels: { app.kubernetes.io/name: dask-kubernetes-operator }
