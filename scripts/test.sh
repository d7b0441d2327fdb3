#!/usr/bin/env bash
# test [PYTEST_ARG...]: run every test, or only the end-to-end tests that the arguments pick
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"

# The end-to-end tests mostly wait, so there are more workers than cores.
WORKERS=${PGBATON_TEST_WORKERS:-$(($(nproc) < 3 ? 4 * $(nproc) : 12))}
# The last release, with which this version must stay compatible.
RELEASE=53cfbe42410575e94d42c08ea30f3211fcdd9edb
failed=()

install_packages() {
    local browser=(chromium chromium-driver)
    # Ubuntu has Chromium only as a snap, which needs a system service.
    if grep -qi ubuntu /etc/os-release && [[ -n $(missing_packages "${browser[@]}") ]]; then
        step "Leaving out the browser tests: install Chromium to run them"
        browser=()
        export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} --ignore=tests/browser"
    fi
    need "${HARNESS_PACKAGES[@]}" libcmocka-dev python3-pytest python3-pytest-xdist \
        clang libclang-rt-dev pgbouncer faketime nginx-light haproxy prometheus curl openssl \
        git patch dpkg-dev file procps "${CLIENT_PACKAGES[@]}" python3-venv "${browser[@]}"
}

# build FOLDER SANITIZE
build() {
    step "Building in $1/"
    configure "$1" -DPGBATON_TESTS=ON -DPGBATON_SANITIZE="$2"
    compile "$1"
}

# Builds the release's program and shared library once, where tests/e2e/harness/release.py looks.
build_release() {
    local folder=build-release reason
    [[ ! -e $folder/built-$RELEASE ]] || return 0
    rm -rf "$folder"
    if ! reason=$(git cat-file -e "$RELEASE^{commit}" 2>&1); then
        step "Leaving out the tests against release ${RELEASE:0:7}: they need the git history ($reason)"
        return 0
    fi
    step "Building release ${RELEASE:0:7} in $folder/"
    mkdir -p "$folder/source"
    git archive "$RELEASE" | tar -x -C "$folder/source"
    quietly cmake -G Ninja -S "$folder/source" -B "$folder/build"
    compile "$folder/build" pgbaton_shared
    compile "$folder/build" pgbaton
    touch "$folder/built-$RELEASE"
}

unit_tests() {
    step "Unit tests in $1/"
    ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --timeout 600 || failed+=("unit tests in $1/")
}

# end_to_end FOLDER [PYTEST_ARG...]
end_to_end() {
    step "End-to-end tests of $1/pgbaton"
    PGBATON_TEST_BINARY=$ROOT/$1/pgbaton "$PYTHON" -m pytest -q -n "$WORKERS" "${@:2}" ||
        failed+=("end-to-end tests of $1/pgbaton")
}

install_packages
build_release
if [[ ${1:-} == --sanitize ]]; then
    build build-sanitize ON
    end_to_end build-sanitize -m 'not unsanitized' "${@:2}"
elif (($#)); then
    build build OFF
    end_to_end build "$@"
else
    build build OFF
    build build-sanitize ON
    unit_tests build
    unit_tests build-sanitize
    "$ROOT/dev" fuzz 10 || failed+=(fuzzing)
    end_to_end build
    # The browser's tests are costly, and reach no route that the others do not.
    end_to_end build-sanitize -m 'not unsanitized' --ignore=tests/browser
fi
((${#failed[@]} == 0)) || die "failed: $(printf '%s; ' "${failed[@]}")"
