# SPDX-License-Identifier: GPL-2.0-or-later
"""Who may use the kubelet API, and what the others can cost it."""
import contextlib
import json
import socket
import ssl
import time

import pytest

from host import AGENT, PATIENCE, cluster_file, run, wait_for
from kubelet_api import Client, admin, make_token, tls_context
from nodes import node1

READS = ["/pods", "/runningpods/", "/configz", "/healthz", "/stats/summary", "/metrics", "/metrics/cadvisor",
         "/metrics/resource"]
SESSIONS = ["/exec/default/p/c?command=true&output=1", "/attach/default/p/c?output=1", "/portForward/default/p"]
OTHERS = ["/containerLogs/default/p/c", "/", "/logs/", "/run/default/p/c", "/debug/pprof/", "/metrics/../pods",
          "/metrics%2f..%2fpods", "//pods"]
EVERYTHING = [("GET", route) for route in READS + SESSIONS + OTHERS] + [("POST", route) for route in SESSIONS]


def answers(client, requests=EVERYTHING):
    return {client.request(route, method)[0] for method, route in requests}


def certify(path, subject, *, signed, days=1, usage="clientAuth"):
    run("openssl", "req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj",
        subject, "-addext", f"extendedKeyUsage={usage}", "-keyout", f"{path}.key", "-out", f"{path}.csr")
    signer = ["-CA", cluster_file("ca.crt"), "-CAkey", cluster_file("ca.key")] if signed else ["-key", f"{path}.key"]
    run("openssl", "x509", "-req", "-in", f"{path}.csr", *signer, "-days", days, "-copy_extensions", "copy",
        "-set_serial", 7, "-out", f"{path}.crt")
    issued = int(time.time())
    wait_for("the guest's clock to reach the certificate's start", lambda: int(node1.run("date +%s")) >= issued)
    return path


def test_no_credential_is_refused():
    assert answers(Client(node1)) == {401}


def test_only_a_valid_certificate_of_the_cluster_counts(tmp_path):
    # The foreign one also claims the name of the cluster's authority.
    master = "/O=system:masters/CN=kubernetes"
    faulty = [certify(tmp_path / "foreign", master, signed=False),
              certify(tmp_path / "expired", master, signed=True, days=-1),
              certify(tmp_path / "serving", master, signed=True, usage="serverAuth")]
    assert Client(node1, certify(tmp_path / "good", master, signed=True)).request("/pods")[0] == 200
    for path in faulty:
        assert answers(Client(node1, path)) == {401}, path.name


def test_only_a_valid_token_counts():
    rights = ["get", "create"], ["proxy", "stats", "metrics", "log"]
    good, expired = make_token(*rights), make_token(*rights, expiry="2020-01-01T00:00:00Z")
    assert answers(Client(node1, token=good), [("GET", route) for route in READS]) == {200}
    assert answers(Client(node1, token=expired)) == {401}
    assert answers(Client(node1, token=good[:-1] + "x")) == {401}
    node1.assert_journal_lacks(good[7:-1], expired[7:])


def test_a_user_without_the_right_is_refused(tmp_path):
    assert answers(Client(node1, token=make_token())) == {403}
    assert answers(Client(node1, certify(tmp_path / "nobody", "/O=nothing/CN=nobody", signed=True))) == {403}


@pytest.mark.keelet
def test_a_right_opens_its_own_routes_only():
    scraper = Client(node1, token=make_token(["get"], ["metrics"]))
    assert {route for method, route in EVERYTHING if scraper.request(route, method)[0] == 200} == \
        {"/metrics", "/metrics/cadvisor", "/metrics/resource"}

    reader = Client(node1, token=make_token(["get"], ["proxy"]))
    assert reader.request("/pods")[0] == 200
    assert answers(reader, [(method, route) for method in ("GET", "POST") for route in SESSIONS]) == {403}


def test_the_node_describes_itself(ns):
    pod = ns.add_pod("listed", on=node1).wait_ready()
    [port] = node1.get()["status"]["daemonEndpoints"]["kubeletEndpoint"].values()
    assert port == 10250
    assert pod.uid in [item["metadata"]["uid"] for item in json.loads(admin(node1).get("/pods"))["items"]]
    config = json.loads(admin(node1).get("/configz"))["kubeletconfig"]
    assert config.items() >= {"maxPods": 40, "clusterDomain": "cluster.test", "cgroupDriver": "systemd"}.items()
    assert config["authentication"]["anonymous"] == {"enabled": False}
    if AGENT == "keelet":
        assert node1.get()["status"]["nodeInfo"]["kubeletVersion"] in admin(node1).get("/statusz")
        assert '\nkubeconfig="/' in admin(node1).get("/flagz")
    assert node1.run("curl --silent http://127.0.0.1:10248/healthz") == "ok"


@pytest.mark.full
@pytest.mark.keelet
def test_slow_and_many_strangers_keep_nobody_out(ns):
    def is_closed(peer):
        try:
            return peer.recv(1 << 16) == b""
        except (BlockingIOError, ssl.SSLWantReadError):
            return False
        except OSError:
            return True

    known = admin(node1)
    known.get("/healthz")
    with contextlib.ExitStack() as stack:
        def connect():
            return stack.enter_context(socket.create_connection(("127.0.0.1", node1.api_port), PATIENCE))

        crowd = [connect() for _ in range(600)]
        crowd.append(stack.enter_context(tls_context().wrap_socket(connect())))
        crowd[-1].sendall(b"GET /pods HTTP/1.1\r\nHost: a")

        # Half a handshake, which must not keep the agent awake.
        hello = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            tls_context().wrap_bio(ssl.MemoryBIO(), hello).do_handshake()
        crowd.append(connect())
        crowd[-1].sendall(hello.read())
        crowd[-1].recv(1 << 16)
        wakeups = "awk '/^voluntary/ {print $2}' /proc/$(pidof keelet)/status"
        before, after = map(int, node1.run(f"{wakeups}; sleep 3; {wakeups}").split())
        assert after - before < 300

        assert known.get("/healthz") == admin(node1).get("/healthz") == "ok"
        ns.add_pod("meanwhile", on=node1).wait_ready()

        for peer in crowd:
            peer.setblocking(False)
        wait_for("all of them to be sent away", lambda: all(map(is_closed, crowd)))
