#!/usr/bin/env bash
# chaos [MINUTES]: throw random faults at real nodes and servers, and check the promises
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=scripts/lib/safeguards.sh
source "$ROOT/scripts/lib/safeguards.sh"

arguments=()
without=()
while (($#)); do
    case $1 in
    --without=*) set -- --without "${1#*=}" "${@:2}" ;;
    --without)
        (($# > 1)) || die "--without needs one of: $(safeguards | xargs)"
        without+=("$2")
        shift 2
        ;;
    --safeguards)
        mapfile -t without < <(safeguards)
        shift
        ;;
    -h | --help) exec "$PYTHON" -m chaos --help ;;
    *)
        arguments+=("$1")
        shift
        ;;
    esac
done

need "${HARNESS_PACKAGES[@]}" faketime curl
if ((${#without[@]} == 0)); then
    if [[ -z ${PGBATON_TEST_BINARY:-} ]]; then
        step "Building"
        configure build
        compile build pgbaton
    fi
    exec "$PYTHON" -m chaos "${arguments[@]}"
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
for safeguard in "${without[@]}"; do
    step "Building without the safeguard $safeguard"
    build_without "$safeguard" "$folder" pgbaton
    # Riding has safeguards of its own, which would cover for a basic one that is switched off.
    mode=(--until-overlap)
    [[ $safeguard == */* ]] || mode+=(--no-ride-out)
    PGBATON_TEST_BINARY=$folder/build/pgbaton "$PYTHON" -m chaos "${arguments[@]}" \
        "${mode[@]}" || die "the run without $safeguard found no overlap"
done
step "Caught: ${without[*]}"
