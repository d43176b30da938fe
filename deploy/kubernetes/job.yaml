# One analysis on the cluster of cluster.yaml. A retry resumes the store.
apiVersion: batch/v1
kind: Job
metadata:
  name: gccm-xr-xmap
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: { app.kubernetes.io/name: gccm-xr-client }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: client
          image: registry.example.org/gccm-xr:latest
          args:
            - gccm-xr
            - xmap
            - s3://your-bucket/maps.zarr
            - --cause=pre,tem
            - --effect=npp
            - --store=s3://your-bucket/result.zarr
            - --scheduler=tcp://gccm-xr-scheduler:8786
            - --connect-timeout=300
          envFrom:
            - secretRef: { name: gccm-xr-s3 }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
