#!/usr/bin/env bash
# chaos [MINUTES]: throw random faults at real nodes and servers, and check the promises
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need "${HARNESS_PACKAGES[@]}" faketime
if [[ -z ${PGBATON_TEST_BINARY:-} ]]; then
    step "Building"
    configure build
    compile build pgbaton
fi
exec "$PYTHON" -m chaos "$@"
