#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# The half of tools/demo that runs in the guest, with docs/examples in /root/examples.
set -euo pipefail
[[ -f /opt/images/workload.tar ]] || {
        echo "This fills the machine's memory, and is only for the guest. Run tools/demo." >&2
        exit 2
}
cd /root/examples
manifests=/etc/kubernetes/manifests

chapter() {
        printf '\n== %s\n' "$1"
}

show() {
        echo "\$ $*"
        "$@"
}

# pod NAME JQ_FILTER
pod() {
        curl -sf --unix-socket /run/keelet/control.sock "http://localhost/v1/pods/default/$1/details" | jq -er "$2"
}

is_ready() {
        pod "$1" '.pod.status.containerStatuses | all(.ready)'
}

is_full() {
        [[ $(keelctl logs "$1") == holding ]]
}

# await COMMAND...
await() {
        local deadline=$((SECONDS + 300))
        until "$@" >/dev/null 2>&1; do
                if ((SECONDS > deadline)); then
                        echo "Gave up waiting for: $*" >&2
                        keelctl get pods >&2
                        exit 1
                fi
                sleep 0.5
        done
}

first_pid() {
        local id
        id=$(pod "$1" '.pod.status.containerStatuses[0].containerID | ltrimstr("containerd://")')
        head -n 1 "/sys/fs/cgroup$(pod "$1" .cgroupPath)"/*"$id"*/cgroup.procs
}

oom_kills() {
        sed -n 's/^oom_kill //p' /proc/vmstat
}

chapter "1. Drop in a manifest, get an enforced pod"
cp policy.yaml /etc/keelet/policy.d/
cp config.yaml /etc/keelet/
echo 'KEELET_ARGS=--config=/etc/keelet/config.yaml' >/etc/default/keelet
show systemctl --quiet enable --now keelet
show cp web.yaml "$manifests"
await is_ready web
cgroup=/sys/fs/cgroup$(pod web .cgroupPath)
echo "web has two containers, and its RuntimeClass adds an overhead. The kernel now holds it to:"
for file in memory.max cpu.max cpu.weight; do
        printf '  %-11s %-14s %s\n' "$file" "$(<"$cgroup/$file")" "$(pod web ".explanation.reasons[\"$file\"] | split(\",\")[0]")"
done

chapter "2. The kernel is told whom to spare"
show cp db.yaml idle.yaml "$manifests"
await is_ready idle
await is_full db
echo "If its OOM killer ever has to choose, it goes by oom_score_adj, and takes the highest first:"
for name in web db idle; do
        printf '  %-5s %-11s %5s  %s\n' "$name" "$(pod "$name" .pod.status.qosClass)" \
                "$(<"/proc/$(first_pid "$name")/oom_score_adj")" "$(pod "$name" '.explanation.containers[0].reasons.oomScoreAdj | split(",")[0]')"
done

chapter "3. A pod runs away with the memory, and keelet acts first"
echo "db is important and holds 1100Mi of this 2Gi node. batch is not, and grows as fast as it can."
kills_before=$(oom_kills)
db_pid=$(first_pid db)
show cp batch.yaml "$manifests"
await pod batch '.eviction and (.cgroupPath | not)'
echo "\$ keelctl get pods"
keelctl get pods 2>/dev/null
echo "\$ keelctl describe pod batch"
keelctl describe pod batch | grep -E '^(Message|Evicted):' | fmt -t -w 96 | sed -E 's/^ +/               /'

kills=$(($(oom_kills) - kills_before))
echo "The kernel's OOM killer ran $kills times."
((kills == 0))
[[ $(first_pid db) == "$db_pid" ]]
echo "db, the largest pod, was never touched."
