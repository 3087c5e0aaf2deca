#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Prints the directory of Debian's prometheus and promtool. They are only unpacked, because installing them
# would start a server.
set -euo pipefail
# shellcheck source=tools/lib/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

tree=$cache/prometheus
if [[ ! -x $tree/usr/bin/promtool ]]; then
        mkdir -p "$tree"
        cd "$tree"
        quietly as_root apt-get update || true
        quietly apt-get download prometheus
        # Debian 12 has it in the same package.
        apt-get download promtool >/dev/null 2>&1 || true
        for package in ./*.deb; do
                dpkg-deb --extract "$package" .
        done
        rm ./*.deb
fi
echo "$tree/usr/bin"
