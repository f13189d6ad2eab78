# Two gateways that act as one, on ports 4141 and 4142. See docs/deploying.md.
name: warmgate

x-gateway: &gateway
  build: ../..
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 140s # longer than timeouts.shutdown
  volumes:
    - ./warmgate.yaml:/etc/warmgate/warmgate.yaml:ro
  environment:
    WARMGATE_ADMIN_KEY: ${WARMGATE_ADMIN_KEY:?set it to a long random text}
    WARMGATE_KEY: ${WARMGATE_KEY:?set it to the key that callers will send}
    UPSTREAM_URL: ${UPSTREAM_URL:?set it to the base URL of a model server}
    UPSTREAM_KEY: ${UPSTREAM_KEY:?set it to the key of that server}
    VALKEY_URL: redis://:${VALKEY_PASSWORD:?set it to letters and digits}@valkey:6379
    POSTGRES_URL: postgresql://warmgate:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres:5432/warmgate
  depends_on:
    valkey: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:4141:4141"]

  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:4142:4141"]

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # Only keys that expire are evicted. What must last is in PostgreSQL, so nothing is saved to disk.
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD:?set it to letters and digits}
      - --maxmemory
      - ${VALKEY_MEMORY:-1gb}
      - --maxmemory-policy
      - volatile-lru
      - --save
      - ""
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it to letters and digits}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 512mb
    environment:
      POSTGRES_USER: warmgate
      POSTGRES_DB: warmgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, warmgate]
      interval: 5s
      start_period: 60s

volumes:
  postgres:
