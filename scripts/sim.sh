#!/usr/bin/env bash
# sim [SEEDS [FIRST]]: simulate faults; --trace SEED replays one, --safeguards breaks each in turn
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=scripts/lib/safeguards.sh
source "$ROOT/scripts/lib/safeguards.sh"

SEEDS=100000
SAFEGUARD_SEEDS=300000 # some need tens of thousands

# Every safeguard is there to keep to one leader, so that is the promise that must break. This
# prints the first seed that breaks it, and passes over those that break only another.
find_second_leader() {
    local first=1 verdict
    while verdict=$("$1" $((SAFEGUARD_SEEDS - first + 1)) "$first" | grep '^seed ' || true) &&
        [[ $verdict =~ ^seed\ ([0-9]+) ]]; do
        first=$((BASH_REMATCH[1] + 1))
        if [[ $verdict =~ 'one leader: '|'rising epochs: ' ]]; then
            echo "$verdict"
            return
        fi
    done
    return 1
}

break_safeguards() {
    local safeguard verdict
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    # These are there to keep to one leader, so that is the promise that must break.
    for safeguard in $(safeguards) $(safeguards ride-out/ | sed 's,^,ride-out/,'); do
        build_without "$safeguard" "$scratch" pgbaton-sim
        verdict=$(find_second_leader "$scratch/build/pgbaton-sim") ||
            die "without the $safeguard, the simulator saw no second leader"
        echo "without the $safeguard: $verdict"
    done
    # These rules of the model make rebalancing end, and end evenly.
    for safeguard in $(safeguards placement/); do
        build_without "placement/$safeguard" "$scratch" pgbaton-sim
        verdict=$(timeout 600 "$scratch/build/pgbaton-sim" "$SEEDS" | grep '^seed ') || true
        [[ $verdict =~ 'placement: '|'recovery: ' ]] ||
            die "without the $safeguard, placement still settled. $verdict"
        echo "without the $safeguard: $verdict"
    done
}

need "${BUILD_PACKAGES[@]}" libcmocka-dev patch
if [[ $* == --safeguards ]]; then
    break_safeguards
else
    configure build -DPGBATON_TESTS=ON
    compile build pgbaton-sim
    exec "$ROOT/build/pgbaton-sim" "${@:-$SEEDS}"
fi
