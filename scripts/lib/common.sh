# shellcheck shell=bash
# Sourced first by every script. It leaves the working directory alone.
set -euo pipefail

ROOT=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
export PATH=$PATH:/usr/sbin:/sbin
export PYTHONPATH=$ROOT/tests/e2e:$ROOT/scripts

# The distribution's Python sees the distribution's modules; another one on PATH may not.
PYTHON=python3
[[ ! -f /etc/debian_version ]] || PYTHON=/usr/bin/python3

# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"

step() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf './dev: %s\n' "$*" >&2
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    CMAKE_GENERATOR=Ninja quietly cmake -S "$ROOT" -B "$ROOT/$1" "${@:2}"
}

# compile FOLDER [TARGET]
compile() {
    quietly cmake --build "$ROOT/$1" --parallel "$(nproc)" --target "${2:-all}"
}
