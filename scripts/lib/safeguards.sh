# shellcheck shell=bash
# Builds with one safeguard switched off by a patch from tests/safeguards. Source common.sh first.

# safeguards [FOLDER/]: prints the names of those in the C code, or in that folder, one a line.
safeguards() {
    basename -s .patch "$ROOT"/tests/safeguards/"${1:-}"*.patch
}

# build_without SAFEGUARD FOLDER TARGET...: builds them in FOLDER/build from a patched copy of the
# sources. FOLDER is the caller's to remove; using it again recompiles only what differs.
build_without() {
    local patch=$ROOT/tests/safeguards/$1.patch copy=$2/source
    [[ -f $patch ]] || die "no safeguard '$1'; there are: $(safeguards "${1%"${1#*/}"}" | xargs)"
    if [[ -f $2/applied.patch ]]; then
        quietly patch -d "$copy" -p1 --reverse --force <"$2/applied.patch"
    else
        mkdir -p "$copy"
        cp -r "$ROOT"/{CMakeLists.txt,cmake,include,server,sql,tests,web} "$copy"
    fi
    quietly patch -d "$copy" -p1 --forward --force --fuzz=0 <"$patch" ||
        die "tests/safeguards/$1.patch no longer applies; bring it up to date"
    cp "$patch" "$2/applied.patch"
    CMAKE_GENERATOR=Ninja quietly cmake -S "$copy" -B "$2/build" -DPGBATON_TESTS=ON
    quietly cmake --build "$2/build" --parallel "$(nproc)" --target "${@:3}"
}
