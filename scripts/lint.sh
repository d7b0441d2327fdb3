#!/usr/bin/env bash
# lint [FILE...]: check formatting, warnings and types, of all files by default
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

BUILD=build-lint
failed=()

# check NAME COMMAND...: goes on after a failure, so that one run shows everything.
check() {
    step "$1"
    "${@:2}" || failed+=("$1")
}

# matching PATTERN [EXCEPT]: sets `files` to the chosen files that match, and fails if none do.
matching() {
    mapfile -t files < <(printf '%s\n' "${chosen[@]}" | grep -E "$1" | grep -vE "${2:-^$}")
    ((${#files[@]}))
}

compile_files() {
    local file targets=()
    for file; do
        if grep -qF "\"$ROOT/$file\"" "$BUILD/compile_commands.json"; then
            targets+=("$ROOT/$file^")
        fi
    done
    ((${#targets[@]} == 0)) || quietly ninja -C "$BUILD" -k 0 "${targets[@]}"
}

tidy() {
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$BUILD" --quiet 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

lint_c() {
    matching '\.[ch]$' || return 0
    need clang-format
    check clang-format clang-format --dry-run --Werror "${files[@]}"
    matching '\.c$' || return 0
    need "${BUILD_PACKAGES[@]}" libcmocka-dev clang-tidy
    configure "$BUILD" -DPGBATON_TESTS=ON -DPGBATON_WERROR=ON
    check "compiler warnings" compile_files "${files[@]}"
    check clang-tidy tidy "${files[@]}"
}

lint_shell() {
    matching '\.sh$|^dev$|^packaging/debian/p|^\.ci/run$' || return 0
    need shellcheck
    check shellcheck shellcheck --external-sources "${files[@]}"
}

lint_python() {
    matching '\.py$' || return 0
    need black flake8 mypy
    check black black --quiet --diff --check "${files[@]}"
    check flake8 flake8 "${files[@]}"
    matching '\.py$' '/(test_[^/]*|conftest)\.py$' || return 0
    check mypy mypy --no-error-summary "${files[@]}"
}

lint_web() {
    local tools=scripts/web-lint
    matching '\.m?js$' "^$tools/" || return 0
    need npm
    if [[ $tools/package-lock.json -nt $tools/node_modules/.package-lock.json ]]; then
        quietly npm ci --prefix "$tools" --ignore-scripts --no-audit --no-fund
    fi
    check eslint "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.js" "${files[@]}"
    matching '^web/' || return 0
    check tsc "$tools/node_modules/.bin/tsc" --project "$tools"
}

if (($#)); then
    listed=$(find "$@" -type f -exec realpath --relative-to="$ROOT" {} +)
    cd "$ROOT"
else
    need git
    cd "$ROOT"
    listed=$(git ls-files --cached --others --exclude-standard |
        grep -vxFf <(git ls-files --deleted))
fi
mapfile -t chosen <<<"$listed"

lint_shell
lint_python
lint_web
lint_c
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
step "Lint passed"
