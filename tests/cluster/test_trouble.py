# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad credentials, a proxy, a shortage of memory and an outage."""
import json
import re
import time

import pytest

import kube
import servers
from host import cluster, wait_for
from kube import container, mounts, requesting, resource
from nodes import KUBECONFIG, NODES, add_hog, node1, node2

pytestmark = pytest.mark.disruptive

LEASE = 40


@pytest.fixture
def kubeconfig():
    """node2's, which is put back afterwards."""
    text = node2.run(f"cat {KUBECONFIG}")
    yield text
    if node2.run(f"cat {KUBECONFIG}") != text:
        node2.write(KUBECONFIG, text)
        node2.systemctl("restart")


@pytest.mark.full
def test_the_api_is_reached_through_a_proxy(ns, kubeconfig):
    server, port = re.search(r"server: https://127.0.0.1:(\d+)", kubeconfig).group(0, 1)
    # The guest cannot resolve this name, so there is no way around the proxy.
    with servers.proxy("kubernetes:6443", int(port)) as proxy_port:
        node2.guest("forward", proxy_port)
        node2.write(KUBECONFIG, kubeconfig.replace(
            server, f"server: https://kubernetes:6443\n    proxy-url: http://127.0.0.1:{proxy_port}"))
        node2.systemctl("restart")
        ns.add_pod("proxied", on=node2).wait_ready()


def refused_requests():
    metrics = kube.kubectl("get", "--raw", "/metrics")
    return sum(int(count) for count in re.findall(r'^authentication_attempts{result="error"} (\d+)', metrics, re.M))


@pytest.mark.keelet
@pytest.mark.parametrize("fault", ["wrong-token", pytest.param("expired-certificate", marks=pytest.mark.full)])
def test_a_bad_credential_gives_one_message_and_no_hot_loop(kubeconfig, fault):
    def state():
        return node2.keelctl("status")["cluster"]

    if fault == "wrong-token":
        node2.write(KUBECONFIG, re.sub(r"token: .*", "token: not-the-token", kubeconfig))
    else:
        node2.write(KUBECONFIG, cluster("kubeconfig", node2.name, fault))
    at_first = refused_requests()
    node2.systemctl("restart")
    invocation = node2.invocation()
    wait_for("the problem", lambda: KUBECONFIG in state()["problem"])

    # A rate needs a span of time. Retries that double from 0.2 s make about 6 requests in it for each loop.
    before, span = refused_requests(), 10
    time.sleep(span)
    refused = refused_requests()
    assert refused - before <= 3 * span
    # A client can tell by itself that its certificate has expired.
    assert refused > at_first or fault == "expired-certificate"

    entries = node2.run(f"journalctl --output=json --priority=warning _SYSTEMD_INVOCATION_ID={invocation}")
    messages = [json.loads(entry)["MESSAGE"] for entry in entries.splitlines()]
    assert len(messages) == 1 and KUBECONFIG in messages[0], messages
    assert not state().get("connected")

    renewed = node2.lease()["spec"]["renewTime"]
    node2.write(KUBECONFIG, kubeconfig)
    node2.systemctl("reload")
    wait_for("the cure", lambda: (now := state())["connected"] and now["registered"] and "problem" not in now)
    wait_for("the lease", lambda: node2.lease()["spec"]["renewTime"] > renewed)
    assert node2.invocation() == invocation


@pytest.mark.keelet
@pytest.mark.full
def test_another_node_s_credential_is_named_as_the_problem(kubeconfig):
    node2.write(KUBECONFIG, cluster("kubeconfig", "node3", "token"))
    node2.systemctl("restart")
    wait_for("the problem", lambda: "is for system:node:node2" in node2.keelctl("status")["cluster"]["problem"])


@pytest.mark.full
def test_a_memory_hog_is_evicted(ns):
    modest = ns.add_pod("modest", requesting(memory="32Mi"), on=node2)
    hog = add_hog(ns, node2)
    modest.wait_ready()
    node2.run(f"kill -USR1 {node2.pid(hog)}")

    wait_for("MemoryPressure", lambda: node2.condition("MemoryPressure")["status"] == "True")
    status = hog.wait_phase("Failed")
    assert status["reason"] == "Evicted"
    assert status["message"].startswith("The node was low on resource: memory.")
    assert hog.condition("DisruptionTarget")["reason"] == "TerminationByKubelet"
    event = hog.wait_event("Evicted")
    assert (event["type"], event["metadata"]["annotations"]["starved_resource"]) == ("Warning", "memory")
    wait_for("the node's event", lambda: "Attempting to reclaim memory" in kube.kubectl(
        "get", "events", "--field-selector=involvedObject.name=node2,reason=EvictionThresholdMet"))

    wait_for("the pressure to pass", lambda: node2.condition("MemoryPressure")["status"] == "False")
    node2.wait_schedulable()
    assert hog.status["phase"] == "Failed"
    assert modest.is_running()


@pytest.mark.keelet
def test_the_servers_list_of_pods_is_read_as_one_page(ns):
    pod = ns.add_pod("listed", on=node2).wait_ready()
    node2.systemctl("restart")
    ns.add_pod("later", on=node2).wait_ready()
    assert pod.is_running()
    assert "Listing /api/v1/pods" not in node2.run(f"journalctl _SYSTEMD_INVOCATION_ID={node2.invocation()}")


def give_up_on(node, pod):
    """Does what the node controller would, if it could reach the API server and the node could not."""
    def patch(status):
        return json.dumps({"status": {"conditions": [{"type": "Ready", "status": status}]}})

    kube.kubectl("patch", "node", node.name, "--subresource=status", "--patch", patch("Unknown"))
    pod.namespace.kubectl("patch", "pod", pod.name, "--subresource=status", "--patch", patch("False"))


def test_an_outage(ns, static_pods):
    def saying(word):
        return container(f"echo {word}; exec hog idle")

    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}))
    steady = {node: ns.add_pod(f"steady-{node.name}", requesting(memory="32Mi") | {"volumeMounts": mounts("config")},
                               on=node, volumes=[{"name": "config", "configMap": {"name": "settings"}}])
              for node in NODES}
    crasher = ns.add_pod("crasher", on=node1)
    finisher = ns.add_pod("finisher", on=node1, restartPolicy="Never")
    doomed = ns.add_pod("doomed", requesting(memory="32Mi"), on=node2)
    static = node1.add_static_pod(ns, "static", saying("old"))
    hog = add_hog(ns, node2)
    places = {crasher: node1, finisher: node1, doomed: node2, hog: node2, static: node1}
    places |= {pod: node for node, pod in steady.items()}
    pids = {pod: node.pid(pod.wait_ready()) for pod, node in places.items()}
    identities = {pod: pod.container_id for pod in steady.values()}

    cluster("stop-api")
    began = time.monotonic()
    try:
        node1.run(f"kill -KILL {pids[crasher]}; kill -TERM {pids[finisher]}")
        node2.run(f"kill -USR1 {pids[hog]}")
        node1.add_static_pod(ns, "static", saying("new"))

        # Pods are changed behind the nodes' backs, and the history of that is dropped.
        cluster("start-api", "--hidden")
        doomed.delete("--force", "--grace-period=0")
        newcomer = ns.add_pod("newcomer", on=node1)
        ns.patch("configmap/settings", data={"colour": "blue"})
        for node, pod in steady.items():
            give_up_on(node, pod)
        cluster("compact")
        cluster("stop-api")

        crasher.wait("a restart", lambda: "holding" in node1.log(crasher, attempt=1))
        static.wait("the new version", lambda: "new" in node1.log(static) and not node1.is_alive(pids[static]))
        hog.wait("its eviction", lambda: not node2.is_alive(pids[hog]))
        wait_for("the leases to run out", lambda: time.monotonic() - began > LEASE + 2)
    finally:
        cluster("stop-api")
        ended = time.time()
        cluster("start-api")

    for node, pod in steady.items():
        wait_for("the lease", lambda: kube.seconds(node.lease()["spec"]["renewTime"]) > ended - LEASE / 2)
        wait_for(f"{node.name} to be Ready", lambda: node.condition("Ready")["status"] == "True")
        pod.wait_ready().wait("the edit", lambda: node.exec(pod, "cat /config/colour") == "blue")
    newcomer.wait_ready()
    doomed.wait("its process to end", lambda: not node2.is_alive(pids[doomed]))
    finisher.wait_phase("Succeeded")
    assert hog.wait_phase("Failed")["reason"] == "Evicted"
    crasher.wait("its restart to show", lambda: crasher.container["restartCount"] == 1)
    assert crasher.wait_ready().container["lastState"]["terminated"]["exitCode"] == 137
    static.wait("the new mirror", lambda: "new" in static.get()["spec"]["containers"][0]["command"][2])
    static.wait_ready()

    for node, pod in steady.items():
        assert (pod.container_id, pod.container["restartCount"]) == (identities[pod], 0)
        assert node.is_alive(pids[pod])


@pytest.mark.full
def test_a_hung_runtime_makes_an_idle_node_not_ready(ns):
    pod = ns.add_pod("steady", on=node2).wait_ready()
    pid = node2.pid(pod)

    node2.run("systemctl kill --kill-who=main --signal=STOP containerd")
    try:
        wait_for("the Node to be NotReady", lambda: node2.condition("Ready")["status"] == "False", patience=100)
    finally:
        node2.run("systemctl kill --kill-who=main --signal=CONT containerd")

    wait_for("the Node to be Ready", lambda: node2.condition("Ready")["status"] == "True")
    node2.wait_schedulable()
    assert node2.is_alive(pid), "the pod was restarted"


@pytest.mark.last
def test_no_agent_has_crashed(joined):
    for node in NODES:
        journal = node.journal(f"--since=@{int(joined) - 3}")
        assert "Started" in journal
        endings = re.findall(r"(?:Main process exited,|Failed with result) (.*)", journal)
        assert set(endings) <= {"code=killed, status=9/KILL", "'signal'."}
        assert endings.count("code=killed, status=9/KILL") <= node.kills
