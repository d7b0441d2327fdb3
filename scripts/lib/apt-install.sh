#!/usr/bin/env bash
# Run as root: installs packages for their programs alone. Debian would also start each server,
# enable it at boot and create a PostgreSQL cluster; the tests start private ones instead.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

temporary=()
trap 'rm -f "${temporary[@]}"' EXIT

# for_now FILE TEXT: unless the administrator has a file of that name.
for_now() {
    [[ ! -e $1 && ! -L $1 ]] || return 0
    temporary+=("$1")
    install -D -m 755 /dev/stdin "$1" <<<"$2"
}

for_now /usr/sbin/policy-rc.d $'#!/bin/sh\nexit 101'
if [[ " $* " == *" postgresql "* ]]; then
    for_now /etc/postgresql-common/createcluster.d/pgbaton-dev.conf 'create_main_cluster = false'
fi

apt-get update -q
packages=()
for package; do
    # Older releases ship clang's runtime with clang itself.
    if [[ $package != libclang-rt-dev ]] || apt-cache show "$package" >/dev/null; then
        packages+=("$package")
    fi
done
apt-get install -qy --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 "${packages[@]}"

for package; do
    case $package in
    etcd-server) service=etcd ;;
    nginx-light) service=nginx ;;
    haproxy | nats-server | pgbouncer | prometheus) service=$package ;;
    *) continue ;;
    esac
    if [[ -x /etc/init.d/$service ]]; then
        update-rc.d "$service" disable
    elif command -v systemctl >/dev/null; then
        systemctl disable "$service"
    fi
done
