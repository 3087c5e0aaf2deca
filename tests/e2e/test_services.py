# SPDX-License-Identifier: GPL-2.0-or-later
"""Services without a cluster, through the kernel's nftables."""
import json
import socket
import subprocess
from pathlib import Path

import pytest

import node
from node import container, keelctl, run, wait_for

NETWORK = Path("/etc/cni/net.d/10-guest.conflist")
ADDRESS = "10.0.2.15"
SERVES = "hostname >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"
READY = {"periodSeconds": 1, "failureThreshold": 1, "httpGet": {"port": "http"}, "timeoutSeconds": 30}


@pytest.fixture(autouse=True)
def route_to_services(keelet):
    """The guest's pods have no default route."""
    before = NETWORK.read_text()
    changed = json.loads(before)
    changed["plugins"][0]["ipam"]["routes"].append({"dst": "10.96.0.0/16", "gw": "10.88.0.1"})
    NETWORK.write_text(json.dumps(changed))
    yield
    NETWORK.write_text(before)


def service(name, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]} | spec}


def web(replicas, kind="Deployment", **spec):
    main = container(script=SERVES, ports=[{"name": "http", "containerPort": 8080}], readinessProbe=READY)
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}},
                     "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [main]}}} | spec}


def apply(*objects):
    run("keelctl", "apply", "--wait", "-f", "-", input="\n".join(map(json.dumps, objects)))


def web_pods():
    return {pod["metadata"]["name"]: pod for pod in node.get("/v1/pods?labelSelector=app%3Dweb")["items"]}


def in_pod(name, script):
    return run("keelctl", "exec", name, "--", "sh", "-c", script).stdout.split()


def fetch(address, port=80):
    with socket.create_connection((address, port), timeout=node.PATIENCE) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.makefile().read().split()[-1]


def cluster_ip(name):
    return json.loads(run("keelctl", "get", "svc", name, "-o", "json").stdout)["spec"]["clusterIP"]


def wait_endpoints(name, count):
    def has_them():
        status = json.loads(run("keelctl", "get", "svc", name, "-o", "json").stdout)["status"]
        return len(status["endpoints"]) == count and status["synced"]
    wait_for(f"{count} endpoints", has_them)


def test_a_pod_and_the_node_reach_a_service():
    apply(web(1), service("web", type="NodePort", ports=[{"port": 80, "targetPort": "http", "nodePort": 30080}]))
    [name] = web_pods()
    assert fetch(cluster_ip("web")) == fetch(ADDRESS, 30080) == name
    hosts = ["web", "web.default.svc.cluster.local", "$WEB_SERVICE_HOST", f"{ADDRESS}:30080"]
    assert in_pod(name, "; ".join(f"wget -qO- {host}" for host in hosts)) == [name] * len(hosts)


@pytest.mark.full
def test_only_ready_pods_get_traffic():
    apply(web(2), service("web"), service("sticky", sessionAffinity="ClientIP"))
    first, second = web_pods()
    address, sticky = cluster_ip("web"), cluster_ip("sticky")
    assert {fetch(address) for _ in range(40)} == {first, second}
    assert len({fetch(sticky) for _ in range(20)}) == 1

    in_pod(first, "rm /tmp/index.html")
    wait_endpoints("web", 1)
    assert {fetch(address) for _ in range(20)} == {second}
    in_pod(second, "rm /tmp/index.html")
    wait_endpoints("web", 0)
    with pytest.raises(ConnectionRefusedError):
        fetch(address)


@pytest.mark.full
def test_names_reach_a_pod_that_already_runs():
    node.add_pod("client").wait_ready()
    apply(web(2, "StatefulSet", serviceName="webs"), service("webs", clusterIP="None"))
    wait_for("the names", lambda: "web-1.webs" in in_pod("client", "cat /etc/hosts"))
    assert in_pod("client", "wget -qO- web-0.webs:8080; wget -qO- web-1.webs.default.svc.cluster.local:8080") == \
        ["web-0", "web-1"]
    assert in_pod("client", "wget -qO- webs:8080")[0] in ("web-0", "web-1")


@pytest.fixture
def outside():
    """Runs a command on another machine, which is a network namespace. That sees the node as 192.0.2.1."""
    run("sh", "-ec", """ip netns add outside; ip link add outside type veth peer eth0 netns outside
        ip addr add 192.0.2.1/24 dev outside; ip link set outside up
        ip -n outside addr add 192.0.2.2/24 dev eth0; ip -n outside link set eth0 up""")
    yield lambda *argv: run("ip", "netns", "exec", "outside", *argv, check=False).stdout.strip()
    run("sh", "-c", "ip link delete outside; ip netns delete outside")


@pytest.mark.full
def test_a_load_balancer_is_a_port_of_the_node_unless_the_node_uses_it(outside):
    ports = [{"name": f"p{port}", "port": port, "targetPort": "http"} for port in (80, 22)]
    apply(web(1), service("web", type="LoadBalancer", ports=ports),
          service("private", type="LoadBalancer", loadBalancerSourceRanges=["198.51.100.0/24"],
                  ports=[{"port": 81, "targetPort": "http"}]))
    [name] = web_pods()
    run("nsenter", f"--net={node.Pod(name).details['networkNamespace']}", "ip", "route", "add", "default", "via",
        "10.88.0.1")

    assert outside("curl", "-s", "192.0.2.1") == name
    assert outside("curl", "-s", "192.0.2.1:81") == ""
    assert outside("bash", "-c", "head -n 1 </dev/tcp/192.0.2.1/22").startswith("SSH-")


@pytest.mark.full
def test_a_udp_flow_follows_the_pods():
    echo = web(1)
    echo["spec"]["template"]["spec"] = {"terminationGracePeriodSeconds": 1, "containers": [container()]}
    apply(echo, service("echo", ports=[{"port": 53, "protocol": "UDP", "targetPort": 5353}]))
    server = ("import socket, sys; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('', 5353)); print(flush=True)\n"
              "while True: s.sendto(sys.argv[1].encode(), s.recvfrom(9)[1])")

    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(node.PATIENCE)
        client.connect((cluster_ip("echo"), 53))
        for _ in range(2):
            [name] = web_pods()
            argv = ["nsenter", f"--net={node.Pod(name).details['networkNamespace']}", "python3", "-c", server, name]
            with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                client.send(b"?")
                answer = client.recv(99).decode()
                process.kill()
            assert answer == name
            keelctl("delete", "pod", name)
            wait_endpoints("echo", 1)


@pytest.mark.full
def test_rules_come_back_after_a_flush_and_touch_no_others():
    run("nft", "add table ip mine; add chain ip mine kept")
    apply(web(1), service("web"))
    [name], address = web_pods(), cluster_ip("web")
    with socket.create_connection((address, 80), timeout=node.PATIENCE) as connection:
        node.restart()
        wait_endpoints("web", 1)
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert name in connection.makefile().read()

    run("nft", "delete table ip keelet")
    wait_for("the table", lambda: "keelet" in run("nft", "list", "tables").stdout)
    assert fetch(address) == name

    keelctl("delete", "svc", "web")
    wait_for("the table to go", lambda: "keelet" not in run("nft", "list", "tables").stdout)
    run("nft", "delete chain ip mine kept; delete table ip mine")
