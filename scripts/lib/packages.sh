# shellcheck shell=bash
# Finds out which packages are missing and installs them, without leaving a service behind.

BUILD_PACKAGES=(build-essential cmake ninja-build pkg-config libpq-dev libmicrohttpd-dev
    libcjson-dev libuv1-dev libcurl4-openssl-dev libinih-dev libgnutls28-dev zlib1g-dev)
# shellcheck disable=SC2034 # used by the scripts that source this file
HARNESS_PACKAGES=("${BUILD_PACKAGES[@]}" postgresql python3)
# shellcheck disable=SC2034
CLIENT_PACKAGES=(nodejs npm python3-pip python3-setuptools python3-wheel)

has_command() {
    command -v "$1" >/dev/null
}

# has_package NAME: whether what that Debian package provides is here, however it was installed.
has_package() {
    case $1 in
    build-essential) has_command cc && has_command c++ && has_command make ;;
    chromium) has_command chromium || has_command chromium-browser ;;
    chromium-driver) has_command chromedriver ;;
    dpkg-dev) has_command dpkg-shlibdeps ;;
    etcd-client) has_command etcdctl ;;
    etcd-server) has_command etcd ;;
    libcjson-dev) pkg-config --exists libcjson ;;
    libclang-rt-dev) find "$(clang -print-resource-dir)/lib/" -name '*fuzzer*' | grep . ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libcurl4-openssl-dev) pkg-config --exists libcurl ;;
    libgnutls28-dev) pkg-config --exists gnutls ;;
    libinih-dev) pkg-config --exists inih ;;
    libmicrohttpd-dev) pkg-config --exists libmicrohttpd ;;
    libpq-dev) pkg-config --exists libpq ;;
    libuv1-dev) pkg-config --exists libuv ;;
    man-db) has_command man ;;
    nginx-light) has_command nginx ;;
    ninja-build) has_command ninja ;;
    nodejs) has_command node ;;
    postgresql)
        [[ -n ${PGBATON_TEST_PG_BIN:-} ]] || has_command initdb ||
            compgen -G '/usr/lib/postgresql/*/bin/initdb'
        ;;
    procps) has_command ps ;;
    prometheus) has_command promtool ;;
    python3) "$PYTHON" -c 'import asyncio' ;;
    python3-pytest-xdist) "$PYTHON" -c 'import xdist' ;;
    python3-venv) "$PYTHON" -c 'import ensurepip' ;;
    python3-*) "$PYTHON" -c "import ${1#python3-}" ;;
    zlib1g-dev) pkg-config --exists zlib ;;
    *) has_command "$1" ;;
    esac >/dev/null 2>&1
}

missing_packages() {
    local package
    for package; do
        has_package "$package" || echo "$package"
    done
}

# need PACKAGE...: by their Debian names. One that is no command needs a row in has_package.
need() {
    local missing sudo=()
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    has_command apt-get ||
        die "install your system's equivalents of these Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        has_command sudo || die "as root, install these packages: ${missing[*]}"
        sudo=(sudo)
    fi
    step "Installing ${missing[*]}"
    quietly "${sudo[@]}" bash "$ROOT/scripts/lib/apt-install.sh" "${missing[@]}" ||
        die "could not install ${missing[*]}"
    hash -r
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} == 0)) || die "still missing after the installation: ${missing[*]}"
}
