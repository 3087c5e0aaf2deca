# SPDX-License-Identifier: GPL-2.0-or-later
"""Without a cluster: keelctl exec, metrics on the control socket, and the ports, which are shut unless asked for."""
import os
import pty
import re
import subprocess
import termios

import pytest

import node
from node import container, run, wait_for


def ports():
    listening = run("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes").stdout.splitlines()
    return sorted(line.split()[3] for line in listening if '"keelet"' in line)


def status_of(url):
    return run("curl", "--silent", "--insecure", "--output", "/dev/null", "--write-out", "%{http_code}", url).stdout


def test_it_listens_only_when_told_to():
    assert ports() == []

    node.configure(enableServer=True, address="127.0.0.1", healthzPort=10248)
    assert ports() == ["127.0.0.1:10248", "127.0.0.1:10250"]
    assert status_of("https://127.0.0.1:10250/pods") == "401"
    assert [status_of(f"http://127.0.0.1:10248/{route}") for route in ("healthz", "pods")] == ["200", "404"]
    assert "clientCAFile" in node.keelctl("status")

    node.configure(enableServer=True, address="127.0.0.1", authentication={"anonymous": {"enabled": True}})
    assert status_of("https://127.0.0.1:10250/pods") == "403"
    node.configure(enableServer=True, address="127.0.0.1", port=10251, authorization={"mode": "AlwaysAllow"},
                   authentication={"anonymous": {"enabled": True}})
    assert ports() == ["127.0.0.1:10251"]
    assert status_of("https://127.0.0.1:10251/pods") == "200"
    os.truncate("/var/lib/kubelet/pki/kubelet.key", 0)
    node.run("systemctl", "restart", "keelet")
    assert status_of("https://127.0.0.1:10251/pods") == "200"

    node.configure()
    assert ports() == []


def test_exec_and_metrics_through_the_control_socket():
    pod = node.add_pod("shell", container(script="echo early; exec hog idle >/dev/null")).wait_ready()

    data = bytes(range(256)) * 2000
    result = subprocess.run(["keelctl", "exec", "-i", "shell", "--", "sh", "-c", 'cat; echo "$0" >&2; exit 3', "-a &é"],
                            input=data, capture_output=True, timeout=node.PATIENCE)
    assert (result.returncode, result.stderr.decode()) == (3, "-a &é\n")
    assert result.stdout == data

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (31, 97))
    script = 'until [ "$(stty size)" = "31 97" ]; do sleep 1; done; tty'
    subprocess.run(["keelctl", "exec", "-it", "shell", "--", "sh", "-c", script], stdin=theirs, stdout=theirs,
                   check=True, timeout=node.PATIENCE)
    assert b"/dev/pts/" in os.read(ours, 1000)

    assert "not found" in run("keelctl", "exec", "shell", "--", "nonesuch", check=False).stderr
    member = run("setpriv", "--reuid=nobody", "--regid=keelet", "--clear-groups", "keelctl", "exec", "shell", "--",
                 "true", check=False)
    assert member.returncode == 1 and "root" in member.stderr

    assert node.keelctl("logs", "shell", "--since=1h") == "early\n"
    wait_for("the line to be old", lambda: node.keelctl("logs", "shell", "--since=1s") == "")

    # A pod can name its interfaces, and is the only one here who is not trusted.
    run("nsenter", "--target", pod.pid(), "--net", "sh", "-c",
        r"""ip link set eth0 down; ip link set eth0 name "$(printf '"}\\\033\377')" up""")
    assert r'interface="\"}\\\\x1b\\xff"}' in node.request("/v1/metrics/cadvisor")[1]
    assert node.get("/v1/stats/summary")["pods"][0]["network"]["interfaces"][0]["name"].startswith('"}')


@pytest.mark.full
def test_kills_and_evictions_are_counted():
    def value(route, pattern):
        return sum(map(float, re.findall(rf"^{pattern} (\S+)", node.request(route)[1], re.M)))

    evictions = 'kubelet_evictions{eviction_signal="[a-zA-Z]*[mM]emory.available"}'
    before = value("/v1/metrics", evictions), value("/v1/metrics", "keelet_eviction_reaction_seconds_count")
    node.add_pod("capped", container(script="hog hold 99", resources={"limits": {"memory": "30Mi"}}))
    wait_for("the kill", lambda: value("/v1/metrics/cadvisor",
                                       'container_oom_events_total{container="",.*pod="capped-node1"}') >= 1)

    runaway = node.add_pod("runaway", container(script="exec hog hold 4000"), priority=0)
    runaway.wait("its eviction", lambda: runaway.status["reason"] == "Evicted")
    assert (value("/v1/metrics", evictions), value("/v1/metrics", "keelet_eviction_reaction_seconds_count")) == \
        (before[0] + 1, before[1] + 1)
