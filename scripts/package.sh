#!/usr/bin/env bash
# package [deb|clients [DIR]]: build the .deb, and the clients' wheel and npm tarball, in dist/
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

destination=${2:-$ROOT/dist}

# deliver FILE...
deliver() {
    local package
    for package; do
        install -D -m 644 -t "$destination" "$package"
        echo "$destination/${package##*/}"
    done
}

pack_deb() {
    local build=$ROOT/build-package
    need "${BUILD_PACKAGES[@]}" dpkg-dev file
    step "Building in build-package/"
    configure build-package -DCMAKE_INSTALL_PREFIX=/usr
    compile build-package
    step "Packing"
    rm -rf "$build/deb"
    quietly env -C "$ROOT" cpack --config "$build/CPackConfig.cmake" -B "$build/deb"
    deliver "$build"/deb/*.deb
}

pack_clients() {
    need "${CLIENT_PACKAGES[@]}"
    step "Packing the clients"
    # The builders write into their source folders.
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    cp -r "$ROOT/clients/." "$copy"
    quietly "$PYTHON" -m pip wheel --no-index --no-deps --no-build-isolation \
        --wheel-dir "$copy" "$copy/python"
    quietly env -C "$copy" npm pack --offline ./node
    deliver "$copy"/*.whl "$copy"/*.tgz
}

case $#:${1:-} in
0:)
    pack_deb
    pack_clients
    ;;
[12]:deb) pack_deb ;;
[12]:clients) pack_clients ;;
*) die "usage: ./dev package [deb|clients [DIR]]" ;;
esac
