# PostgreSQL and three candidates for the group "orders", to try out on one machine:
#   docker compose -f docker/compose.yaml up --build
# The nodes have no token, so their ports are published on loopback only.
name: pgbaton

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  command: [serve, --group, orders, --listen, "0.0.0.0:7420", --no-auth]
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: [CMD, pgbaton, status, --url, "http://127.0.0.1:7420"]
    interval: 5s
  stop_grace_period: 30s

x-environment: &environment
  PGBATON_DB: postgresql://postgres:trial-only@postgres/postgres

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: trial-only
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      retries: 60

  # Each node advertises its published port, so that redirects work for clients on this machine.
  a:
    <<: *node
    ports: ["127.0.0.1:7421:7420"]
    environment:
      <<: *environment
      PGBATON_ID: a
      PGBATON_ADVERTISE: http://127.0.0.1:7421
  b:
    <<: *node
    ports: ["127.0.0.1:7422:7420"]
    environment:
      <<: *environment
      PGBATON_ID: b
      PGBATON_ADVERTISE: http://127.0.0.1:7422
  c:
    <<: *node
    ports: ["127.0.0.1:7423:7420"]
    environment:
      <<: *environment
      PGBATON_ID: c
      PGBATON_ADVERTISE: http://127.0.0.1:7423
