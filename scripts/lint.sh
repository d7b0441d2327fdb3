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

# The build runs clang-tidy with the compiler, so a file is checked again only after a change.
# Sources outside the build, such as the fuzz targets, are checked every time.
analyse() {
    local file targets=() others=() status=0
    for file; do
        if grep -qF "\"$ROOT/$file\"" "$BUILD/compile_commands.json"; then
            targets+=("$ROOT/$file^")
        else
            others+=("$file")
        fi
    done
    if ((${#targets[@]})); then
        NINJA_STATUS='' ninja -C "$BUILD" -j "$(nproc)" -k 0 "${targets[@]}" |
            sed -uE '/^(Building C|Linking C|Re-checking|ninja: (Entering|no work)|\/.*__run_co_compile)/d' || status=1
    fi
    if ((${#others[@]})); then
        quietly clang-tidy -p "$BUILD" --quiet "${others[@]}" || status=1
    fi
    return "$status"
}

lint_c() {
    matching '\.[ch]$' || return 0
    need clang-format
    check clang-format clang-format --dry-run --Werror "${files[@]}"
    matching '\.c$' || return 0
    need "${BUILD_PACKAGES[@]}" libcmocka-dev clang-tidy
    # A change to the rules changes the command, which has every file checked again.
    local rules
    rules=$(cat .clang-tidy tests/.clang-tidy | cksum | tr ' ' _)
    configure "$BUILD" -DPGBATON_TESTS=ON -DPGBATON_WERROR=ON \
        "-DCMAKE_C_CLANG_TIDY=clang-tidy;--quiet;--extra-arg=-DRULES_$rules"
    check "compiler warnings and clang-tidy" analyse "${files[@]}"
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
    matching '\.(m?js|ts)$' "^$tools/" || return 0
    need npm
    if [[ $tools/package-lock.json -nt $tools/node_modules/.package-lock.json ]]; then
        quietly npm ci --prefix "$tools" --ignore-scripts --no-audit --no-fund
    fi
    if matching '\.m?js$' "^$tools/"; then
        check eslint "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.js" "${files[@]}"
    fi
    if matching '^web/'; then
        check tsc "$tools/node_modules/.bin/tsc" --project "$tools"
    fi
    if matching '^clients/node/'; then
        check "tsc of the client" "$tools/node_modules/.bin/tsc" --project clients/node
    fi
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
