#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# usage: mock-halt.sh begin|end
# Has logind carry out a shutdown, towards a halt.target that stops nothing. /run/mock-halt/reached appears
# when logind has done waiting for its locks. After "end", logind announces that the shutdown is off.
set -eu

units=/run/systemd/system
logind="org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager"

[ -e /opt/images/workload.tar ] || { echo "This is only for a guest of tools/guest." >&2 && exit 2; }

# shellcheck disable=SC2086
case $1 in
begin)
        mkdir /run/mock-halt
        cat >$units/halt.target <<'END'
[Unit]
DefaultDependencies=no
StopWhenUnneeded=yes
Wants=mock-halt.service
After=mock-halt.service
END
        cat >$units/mock-halt.service <<'END'
[Service]
Type=oneshot
ExecStart=sh -c 'touch /run/mock-halt/reached; while [ -d /run/mock-halt ]; do sleep 0.5; done'
END
        systemctl daemon-reload
        [ "$(systemctl show --value --property=FragmentPath halt.target)" = $units/halt.target ]
        busctl call $logind Halt b false
        ;;
end)
        [ -e $units/halt.target ] || exit 0
        rm -rf /run/mock-halt
        # Until then, logind might still start the real target.
        until [ "$(busctl get-property $logind PreparingForShutdown)" = "b false" ]; do sleep 0.5; done
        rm $units/halt.target $units/mock-halt.service
        systemctl daemon-reload
        ;;
esac
