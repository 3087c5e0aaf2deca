#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
set -eu
for tool in autoconf automake pkgconf; do
        if ! command -v "$tool" >/dev/null; then
                echo "autogen.sh: $tool is missing. On Debian: apt install $tool" >&2
                exit 1
        fi
done
exec autoreconf --install "$(dirname "$0")"
