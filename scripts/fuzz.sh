#!/usr/bin/env bash
# fuzz [SECONDS]: run each libFuzzer target in tests/fuzz, for a minute by default
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"

seconds=${1:-60}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "expected a number of seconds, not '$seconds'"
need "${BUILD_PACKAGES[@]}" clang libclang-rt-dev
read -ra libraries < <(pkg-config --cflags --libs libcjson gnutls)

for source in tests/fuzz/*_fuzz.c; do
    name=$(basename "$source" _fuzz.c)
    folder=build-fuzz/$name
    step "Fuzzing the $name for $seconds s"
    mkdir -p "$folder/corpus"
    clang -std=c17 -D_GNU_SOURCE -Iserver -g -O1 -fsanitize=fuzzer,address,undefined \
        -fno-sanitize-recover=all "$source" server/{base,stream}/*.c \
        server/settings/{cron_*,units}.c "${libraries[@]}" -lm -o "$folder/run"
    inputs=("$folder/corpus")
    [[ ! -d tests/fuzz/$name ]] || inputs+=("tests/fuzz/$name")
    [[ ! -f tests/fuzz/$name.dict ]] || inputs+=("-dict=tests/fuzz/$name.dict")
    if ! "$folder/run" -max_total_time="$seconds" -artifact_prefix="$folder/" "${inputs[@]}" \
        2>"$folder/log"; then
        tail -n 60 "$folder/log" >&2
        die "to repeat the failure, give $folder/run the input file named above"
    fi
    tail -n 1 "$folder/log"
done
