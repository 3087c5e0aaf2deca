# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the guest's disk. By default the guest runs the host's Debian release, and so the host's binaries.

guest_packages=(
        systemd systemd-sysv udev dbus kmod initramfs-tools openssh-server
        e2fsprogs iproute2 iptables procps curl jq python3-pytest busybox-static vim-tiny
        containerd runc crun containernetworking-plugins docker-registry
        apparmor nfs-common nfs-kernel-server python3-grpcio nftables tzdata open-iscsi tgt multipath-tools
        libbpf1 libjansson4 libmicrohttpd12 libnghttp2-14 libnl-route-3-200
        libprotobuf-c1 libyaml-0-2
)

# pack_image NAME TREE OUTPUT: wraps TREE as localhost/NAME:1, in an archive for `ctr images import`.
pack_image() {
        local parts digest
        parts=$(mktemp -d)
        tar -C "$2" --owner=0 --group=0 -cf "$parts/layer.tar" .
        read -r digest _ < <(sha256sum "$parts/layer.tar")
        jq -n --arg layer "sha256:$digest" --arg architecture "$architecture" '{
                os: "linux", architecture: $architecture,
                config: {Cmd: ["hog", "idle"], Env: ["PATH=/bin"]},
                rootfs: {type: "layers", diff_ids: [$layer]}
        }' >"$parts/image.json"
        jq -n --arg name "localhost/$1:1" '[{RepoTags: [$name], Config: "image.json", Layers: ["layer.tar"]}]' \
                >"$parts/manifest.json"
        tar -C "$parts" -cf "$3" manifest.json image.json layer.tar
        rm -r "$parts"
}

# pack_images HOG BUSYBOX OUTPUT_DIR: the sandbox image, and a workload image that adds a shell to it.
pack_images() {
        local tree applet
        tree=$(mktemp -d)
        install -d -m 755 "$tree" "$tree/bin" "$3"
        install "$1" "$tree/bin/hog"
        pack_image sandbox "$tree" "$3/sandbox.tar"

        install -d -m 1777 "$tree/tmp"
        install "$2" "$tree/bin/busybox"
        for applet in $("$2" --list | grep -vx busybox); do
                ln -s busybox "$tree/bin/$applet"
        done
        pack_image workload "$tree" "$3/workload.tar"
        rm -r "$tree"
}

# build_disk TOP RELEASE PUBLIC_KEY DIR ARCHITECTURE COMPILER: leaves disk.img, kernels and initrds in DIR. Needs root.
# Packages come from DIR/debian.sources, unless that is empty.
build_disk() {
        local root=$4/root architecture=$5 packages=("${guest_packages[@]}" "linux-image-cloud-$5") sources=() options=()
        # For arm64's programs, under user-mode emulation. The default has pointer authentication, which is slow.
        local -x QEMU_CPU=cortex-a72

        case $2 in
        bookworm) packages+=(libcgroup2 libcurl3-gnutls "linux-image-6.12-cloud-$5") ;;
        # conmon and skopeo are for CRI-O.
        *) packages+=(libcgroup3 libcurl3t64-gnutls conmon skopeo) ;;
        esac
        [[ ! -s $4/debian.sources ]] || sources=("$4/debian.sources")
        # shellcheck disable=SC2016 # mmdebstrap's shell expands these
        [[ $5 != amd64 ]] || ! grep -q trixie-backports "$4/debian.sources" ||
                options=(--customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get --yes \
                        -o DPkg::Chroot-Directory="$1" -t trixie-backports install linux-image-cloud-amd64')
        mmdebstrap --variant=apt --architectures="$5" --include="${packages[*]}" "${options[@]}" "$2" "$root" "${sources[@]}"

        cp -r "$1/tools/guest-files/etc" "$root/"
        echo node1 >"$root/etc/hostname"
        echo '127.0.0.1 localhost node1' >"$root/etc/hosts"
        : >"$root/etc/resolv.conf"
        install -D -m 600 "$3" "$root/root/.ssh/authorized_keys"
        "$6" -O2 -static -o "$root/usr/local/bin/hog" "$1/tools/guest-files/hog.c"
        pack_images "$root/usr/local/bin/hog" "$root/bin/busybox" "$root/opt/images"
        chroot "$root" systemctl --root=/ enable systemd-networkd.service guest-images.service
        # The tests that need these start them.
        chroot "$root" systemctl --root=/ disable docker-registry.service apparmor.service \
                nfs-server.service nfs-blkmap.service nfs-client.target rpcbind.service rpcbind.socket \
                iscsid.service iscsid.socket open-iscsi.service tgt.service multipathd.service multipathd.socket
        chroot "$root" systemctl --root=/ mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
                e2scrub_all.timer fstrim.timer

        install -m 644 "$root"/boot/vmlinuz-* "$root"/boot/initrd.img-* "$4/"
        mke2fs -q -t ext4 -d "$root" "$4/disk.img" 8G
        chmod 644 "$4/disk.img"
        rm -rf --one-file-system "$root"
}
