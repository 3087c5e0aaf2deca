# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds for the guest's Debian release and architecture. If those are not the host's, the compiler runs in a
# cached chroot.
# shellcheck disable=SC2154 # common.sh sets top, cache and the lists of packages

host_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
release=${KEELET_GUEST_RELEASE:-$host_release}
architecture=${KEELET_GUEST_ARCH:-amd64}
builder_packages=("${build_packages[@]}")
case $architecture in
amd64) machine=x86_64 ;;
arm64)
        machine=aarch64
        builder_packages=("${builder_packages[@]/%-dev/-dev:arm64}" pkgconf:arm64 "gcc-$machine-linux-gnu")
        ;;
*) die "KEELET_GUEST_ARCH must be amd64 or arm64" ;;
esac

# apt_sources: the host's mirrors, with the guest's release and its backports. Empty if mmdebstrap is to use its own.
apt_sources() {
        local file=/etc/apt/sources.list.d/debian.sources
        [[ ! -f $file ]] || sed -E "/^Suites:/{s/$host_release/$release/g; s/ trixie( |$)/ trixie trixie-backports\1/}" "$file"
}

# make_builder DIR
make_builder() {
        local sources=()
        [[ ! -d $1 ]] || return 0
        echo "Setting up a compiler for Debian $release on $architecture (once; about two minutes)" >&2
        apt_sources >"$1.sources"
        [[ ! -s $1.sources ]] || sources=("$1.sources")
        as_root rm -rf --one-file-system "$1.new"
        quietly as_root mmdebstrap --variant=apt --architectures="$(printf '%s\n' amd64 "$architecture" | uniq | xargs)" \
                --include="${builder_packages[*]}" "$release" "$1.new" "${sources[@]}"
        as_root mv "$1.new" "$1"
        rm "$1.sources"
}

# in_release COMMAND...: runs it as this user, in this directory, which must be within the checkout.
in_release() {
        local root
        if [[ $release == "$host_release" && $architecture == amd64 ]]; then
                "$@"
                return
        fi
        root=$cache/builder-$release-$(sha256sum <<<"${builder_packages[*]}" | cut -c-12)
        exclusively "$root" make_builder "$root"
        # The mounts end with their namespace, so none is ever left in the cache. The root is moved to /, because
        # the kernel lets no process in a plain chroot create the user namespace that some unit tests need.
        # shellcheck disable=SC2016 # the inner shell expands these
        as_root unshare --mount sh -ec 'root=$1 top=$2 user=$3 && shift 3
                mount --bind "$root" "$root"
                mkdir -p "$root$top"
                mount --bind "$top" "$root$top"
                mount --rbind /proc "$root/proc"
                mount --rbind /dev "$root/dev"
                cd "$root"
                mount --no-mtab --move . /
                exec chroot --userspec="$user" . env -i -C "$OLDPWD" PATH=/usr/sbin:/usr/bin "$@"' \
                - "$root" "$top" "$(id -u):$(id -g)" "$@"
}
