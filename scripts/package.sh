#!/usr/bin/env bash
# package: build a .deb in dist/
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
cd "$ROOT"

(($# == 0)) || die "package takes no arguments"
need "${BUILD_PACKAGES[@]}" dpkg-dev file
step "Building in build-package/"
configure build-package -DCMAKE_INSTALL_PREFIX=/usr
compile build-package
step "Packing"
rm -rf build-package/deb
quietly cpack --config build-package/CPackConfig.cmake -B "$ROOT/build-package/deb"
for package in build-package/deb/*.deb; do
    install -D -m 644 -t dist "$package"
    echo "$ROOT/dist/${package##*/}"
done
