#!/usr/bin/env bash
# safeguards [NAME...]: break each safeguard of the SQL in turn, and see its test fail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=scripts/lib/safeguards.sh
source "$ROOT/scripts/lib/safeguards.sh"
cd "$ROOT"

need "${HARNESS_PACKAGES[@]}" libcmocka-dev python3-pytest patch
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
names=("$@")
(($#)) || mapfile -t names < <(safeguards sql/)
for safeguard in "${names[@]}"; do
    build_without "sql/$safeguard" "$folder" pgbaton pgbaton-mirror later_release
    test=$(sed -n 's/^Caught by: //p' "tests/safeguards/sql/$safeguard.patch")
    report=$(PGBATON_TEST_BINARY=$folder/build/pgbaton "$PYTHON" -m pytest -qx "$test") || true
    # Any other exception would show only that the test could not run.
    verdict=$(grep -m 1 -E '^E +(assert|AssertionError|Failed: DID NOT RAISE)' <<<"$report") ||
        die "without $safeguard, no assertion of $test failed: $report"
    echo "without $safeguard: ${verdict:0:100}"
done
