admin_key: ${WARMGATE_ADMIN_KEY}
keys:
  - {key: "${WARMGATE_KEY}", tenant: default}

upstreams:
  main: {url: "${UPSTREAM_URL}", api_key: "${UPSTREAM_KEY}"}
models:
  "*":
    targets: [{upstream: main}]

cluster:
  valkey: ${VALKEY_URL}
  postgres: ${POSTGRES_URL}

timeouts:
  shutdown: 2m
