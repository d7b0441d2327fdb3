# PostgreSQL and three candidates for the group "orders", to try out on one machine:
#   docker compose -f docker/compose.yaml up --build
# The nodes have no token, so their one address is published on loopback only.
name: pgbaton

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  command: [serve, --group, orders, --key, seq, --journal, 24h, --listen, "0.0.0.0:7420", --no-auth]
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

  # The example's addresses are those of nodes on one host.
  nginx:
    image: nginx:1.27
    ports: ["127.0.0.1:7400:7400"]
    volumes:
      - ../examples/nginx.conf:/example.conf:ro
      - ../examples/stream.html:/var/www/html/stream.html:ro
    command:
      - sh
      - -c
      - >-
        sed 's/127.0.0.1:7421/a:7420/; s/127.0.0.1:7422/b:7420/; s/127.0.0.1:7423/c:7420/;
        s/127.0.0.1:7400/7400/' /example.conf > /etc/nginx/conf.d/default.conf &&
        exec nginx -g 'daemon off;'
    depends_on: [a, b, c]

  a:
    <<: *node
    environment:
      <<: *environment
      PGBATON_ID: a
      PGBATON_ADVERTISE: http://a:7420
  b:
    <<: *node
    environment:
      <<: *environment
      PGBATON_ID: b
      PGBATON_ADVERTISE: http://b:7420
  c:
    <<: *node
    environment:
      <<: *environment
      PGBATON_ID: c
      PGBATON_ADVERTISE: http://c:7420
