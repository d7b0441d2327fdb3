#!/usr/bin/env bash
# demo [FILE] [--keep]: feed three nodes, kill the leader, count the tuples lost and repeated
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need "${HARNESS_PACKAGES[@]}"
if [[ -z ${PGBATON_TEST_BINARY:-} ]]; then
    step "Building"
    configure build
    compile build pgbaton
fi
exec "$PYTHON" -m demo "$@"
