# The variables come from the Secret `warmgate`, which is not kept here. See docs/deploying.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: warmgate
data:
  warmgate.yaml: |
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
