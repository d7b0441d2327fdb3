#!/usr/bin/env bash
# bench [ROW...]: measure pgbaton beside etcd, NATS and nginx; --help lists the rows
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need "${HARNESS_PACKAGES[@]}" libcmocka-dev etcd-server etcd-client nats-server nginx-light wrk nodejs
step "Building"
configure build -DPGBATON_TESTS=ON -DPGBATON_SANITIZE=OFF
compile build pgbaton
compile build bench_load
# A thousand consumers need more descriptors than the usual soft limit.
ulimit -Sn "$(ulimit -Hn)"
PYTHONPATH=$PYTHONPATH:$ROOT/tests exec "$PYTHON" -m bench "$@"
