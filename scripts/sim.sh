#!/usr/bin/env bash
# sim [SEEDS [FIRST]]: simulate faults; --trace SEED replays one, --safeguards breaks each in turn
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=scripts/lib/safeguards.sh
source "$ROOT/scripts/lib/safeguards.sh"

SEEDS=100000
SAFEGUARD_SEEDS=300000 # some need tens of thousands

# Most safeguards are there to keep to one leader, so that is the promise that must break. This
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

# The rules of placement make rebalancing end, and end evenly.
find_unsettled_placement() {
    local verdict
    verdict=$(timeout 600 "$1" "$SEEDS" | grep '^seed ') || true
    [[ $verdict =~ 'placement: '|'recovery: ' ]] && echo "$verdict"
}

# break_safeguards [NAME...]
break_safeguards() {
    local names=("$@") folder safeguard find verdict
    if ((${#names[@]} == 0)); then
        for folder in '' ride-out/ placement/; do
            mapfile -t -O "${#names[@]}" names < <(safeguards "$folder" | sed "s,^,$folder,")
        done
    fi
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    for safeguard in "${names[@]}"; do
        find=find_second_leader
        [[ $safeguard != placement/* ]] || find=find_unsettled_placement
        build_without "$safeguard" "$scratch" pgbaton-sim
        verdict=$("$find" "$scratch/build/pgbaton-sim") ||
            die "without $safeguard, no seed broke the promise that it is there for"
        echo "without $safeguard: $verdict"
    done
}

need "${BUILD_PACKAGES[@]}" libcmocka-dev patch
if [[ ${1:-} == --safeguards ]]; then
    break_safeguards "${@:2}"
else
    configure build -DPGBATON_TESTS=ON
    compile build pgbaton-sim
    exec "$ROOT/build/pgbaton-sim" "${@:-$SEEDS}"
fi
