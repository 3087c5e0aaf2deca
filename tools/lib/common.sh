# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-or-later
# What the scripts in tools/ share: paths, messages, package installation and the build.

top=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck disable=SC2034 # for the scripts that include this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/keelet

build_packages=(
        autoconf automake bpftool clang gcc libc6-dev lowdown make pkgconf protobuf-c-compiler
        libbpf-dev libcgroup-dev libcmocka-dev libcurl4-gnutls-dev libgnutls28-dev libjansson-dev libmicrohttpd-dev
        libnftables-dev libnghttp2-dev libnl-route-3-dev libprotobuf-c-dev libsystemd-dev libyaml-dev tzdata zlib1g-dev
)
# To build keelet and to run its guest.
# shellcheck disable=SC2034 # for the scripts that include this
packages=("${build_packages[@]}" e2fsprogs jq mmdebstrap openssh-client qemu-system-x86)

die() {
        printf '%s: %s\n' "${0##*/}" "$*" >&2
        exit 1
}

as_root() {
        if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
        local log status=0
        log=$(mktemp)
        "$@" >"$log" 2>&1 || status=$?
        ((status == 0)) || tail -n 60 "$log" >&2
        rm -f "$log"
        return "$status"
}

# install_packages PACKAGE...: installs the missing ones. None of ours starts a service.
install_packages() {
        local package missing=()
        command -v apt-get >/dev/null || die "this script needs Debian 12 or 13. Elsewhere, see docs/using/install.md."
        for package; do
                [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
                        missing+=("$package")
        done
        ((${#missing[@]} > 0)) || return 0
        echo "Installing ${missing[*]}"
        # One unreachable third-party source fails the update without affecting these packages.
        quietly as_root apt-get update || true
        quietly as_root env DEBIAN_FRONTEND=noninteractive \
                apt-get install -y --no-install-recommends "${missing[@]}"
}

# build NAME [CONFIGURE_OPTION...]: builds in build/NAME.
build() {
        local dir=$top/build/$1
        [[ -x $top/configure ]] || quietly "$top/autogen.sh"
        mkdir -p "$dir"
        [[ -f $dir/Makefile ]] || quietly env -C "$dir" ../../configure "${@:2}"
        quietly make -C "$dir" -j"$(nproc)"
}

# exclusively PATH COMMAND...: runs a command that makes PATH in the cache, after any other run that is making it.
exclusively() {
        mkdir -p "$cache"
        { flock 9 && "${@:2}"; } 9>"$1.lock"
}
