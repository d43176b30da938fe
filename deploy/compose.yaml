# A scheduler, workers and S3 on one machine. No port is published: the client runs inside.
name: gccm-xr

x-gccm-xr: &gccm-xr
  image: gccm-xr
  pull_policy: never
  init: true
  environment:
    AWS_ACCESS_KEY_ID: gccm-xr
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a password for S3}
    AWS_EC2_METADATA_DISABLED: "true"
    FSSPEC_S3_ENDPOINT_URL: http://s3:8333
  volumes:
    - ${DATA:?name the folder of your maps}:/data:ro

services:
  scheduler:
    <<: *gccm-xr
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *gccm-xr
    command:
      [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, 1.5GB, --no-dashboard]
    depends_on: [scheduler]
    deploy:
      replicas: 2

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -volume.max=0, -master.volumeSizeLimitMB=256]
    environment:
      AWS_ACCESS_KEY_ID: gccm-xr
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a password for S3}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8333/status"]
      interval: 2s
      retries: 30
    volumes:
      - s3:/data

  client:
    <<: *gccm-xr
    profiles: [client]
    entrypoint: [gccm-xr]
    command: [--help]
    depends_on:
      worker: { condition: service_started }
      s3: { condition: service_healthy }
    working_dir: /output
    volumes:
      - ${DATA:?name the folder of your maps}:/data:ro
      - ${OUTPUT:?name a folder for tables and reports}:/output

networks:
  default:
    internal: true

volumes:
  s3:
